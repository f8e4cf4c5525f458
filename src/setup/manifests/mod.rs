//! Renders objects from the embedded YAML and the user's options. No I/O.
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

use self::sources::{MANIFEST_FILES, ManifestFile};
pub use self::{
    agent::AgentOptions,
    apis::{AggregatedApi, ApiSelection},
    objects::{
        APP_NAME, QUOTA_CONFIG_ROLE, SERVER_SELECTOR, TRIGGER_SECRETS_ROLE, has_keep_policy,
        is_api_service, is_crd, kind_of,
    },
    options::InstallOptions,
    proportional::ProportionalOptions,
    server::server_flags,
    values::{ControllerList, Image, KeyValue, Namespace, ServerArg, flag_name, parse_flag_name},
};
use crate::model::Controller;

/// The objects of an install, in the order in which to apply them.
pub fn render(options: &InstallOptions) -> Result<Vec<DynamicObject>> {
    let wanted = MANIFEST_FILES
        .iter()
        .filter(|source| (source.is_included)(options));
    let mut objects = parse_files(wanted, &options.namespace)?;
    server::configure(&mut objects, options)?;
    if let Some(agent) = &options.agent {
        agent.configure(&mut objects, &options.image, &options.namespace)?;
    }
    if let Some(proportional) = &options.proportional {
        ensure!(
            options.enables(Controller::Proportional),
            "--proportional-target needs proportional among the --controllers"
        );
        proportional.add_rbac_rules(&mut objects);
    }
    Ok(objects)
}

pub fn all_possible_objects(namespace: &Namespace) -> Result<Vec<DynamicObject>> {
    parse_files(MANIFEST_FILES, namespace)
}

pub fn to_yaml(objects: &[DynamicObject]) -> Result<String> {
    let document = |object| Ok(format!("---\n{}", serde_saphyr::to_string(object)?));
    objects.iter().map(document).collect()
}

fn parse_files<'a>(
    sources: impl IntoIterator<Item = &'a ManifestFile>,
    namespace: &Namespace,
) -> Result<Vec<DynamicObject>> {
    let mut objects = Vec::new();
    for source in sources {
        let documents: Vec<Value> =
            serde_saphyr::from_str_multiple(source.yaml).context(source.path)?;
        for mut document in documents {
            set_namespace(&mut document, namespace);
            objects.push(serde_json::from_value(document).context(source.path)?);
        }
    }
    Ok(objects)
}

/// Moves an object, and its references to others, out of the default namespace.
fn set_namespace(value: &mut Value, namespace: &Namespace) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| set_namespace(it, namespace)),
        Value::Object(fields) => {
            for (key, field) in fields {
                if key == "namespace" && field == Namespace::DEFAULT {
                    *field = namespace.as_str().into();
                } else {
                    set_namespace(field, namespace);
                }
            }
        }
        _ => {}
    }
}
