//! From the embedded YAML and a user's options to objects. No I/O.
//!
//! Options go into parsed objects, never into YAML text, so a value cannot add structure.

mod agent;
mod apis;
mod objects;
mod options;
mod proportional;
mod server;
mod sources;
mod values;

use anyhow::{Context, Result, ensure};
use kube::api::DynamicObject;
use serde_json::Value;

use self::sources::{SOURCES, Source};
pub use self::{
    agent::AgentOptions,
    apis::{Api, Apis},
    objects::{NAME, QUOTA_CONFIG_ROLE, SELECTOR, is_api_service, is_crd, is_shared, kind},
    options::Options,
    proportional::ProportionalOptions,
    values::{Argument, ControllerList, Image, Namespace, flag_name, name_of_one_flag},
};
use crate::model::Controller;

/// The objects of an install, in the order in which to apply them.
pub fn render(options: &Options) -> Result<Vec<DynamicObject>> {
    let wanted = SOURCES.iter().filter(|source| (source.is_wanted)(options));
    let mut objects = load(wanted, &options.namespace)?;
    server::configure(&mut objects, options)?;
    if let Some(agent) = &options.agent {
        agent.configure(&mut objects, &options.image, &options.namespace);
    }
    if let Some(proportional) = &options.proportional {
        ensure!(
            options.runs(Controller::Proportional),
            "--proportional-target needs proportional among the --controllers"
        );
        proportional.grant(&mut objects);
    }
    Ok(objects)
}

/// Every object that an install in `namespace` could have, whatever its options.
pub fn catalog(namespace: &Namespace) -> Result<Vec<DynamicObject>> {
    load(SOURCES, namespace)
}

pub fn to_yaml(objects: &[DynamicObject]) -> Result<String> {
    let document = |object| Ok(format!("---\n{}", serde_saphyr::to_string(object)?));
    objects.iter().map(document).collect()
}

fn load<'a>(
    sources: impl IntoIterator<Item = &'a Source>,
    namespace: &Namespace,
) -> Result<Vec<DynamicObject>> {
    let mut objects = Vec::new();
    for source in sources {
        let documents: Vec<Value> =
            serde_saphyr::from_str_multiple(source.yaml).context(source.path)?;
        for mut document in documents {
            relocate(&mut document, namespace);
            objects.push(serde_json::from_value(document).context(source.path)?);
        }
    }
    Ok(objects)
}

/// Moves an object, and its references to others, out of the default namespace.
fn relocate(value: &mut Value, namespace: &Namespace) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| relocate(it, namespace)),
        Value::Object(fields) => {
            for (key, field) in fields {
                if key == "namespace" && field == Namespace::DEFAULT {
                    *field = namespace.as_str().into();
                } else {
                    relocate(field, namespace);
                }
            }
        }
        _ => {}
    }
}
