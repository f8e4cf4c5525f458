//! From the embedded YAML and a user's options to objects. No I/O.
//!
//! Options go into parsed objects, never into YAML text, so a value cannot add structure.

mod agent;
mod options;
mod proportional;
mod sources;

use anyhow::{Context, Result, ensure};
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

pub use self::agent::AgentOptions;
pub use self::options::{Apis, Argument, ControllerList, Image, Namespace, Options, flag_name};
pub use self::proportional::ProportionalOptions;
pub use self::sources::APIS;
use self::sources::{SOURCES, Source};
use crate::model::{Controller, quota::ConfigRef};

const POD_NETWORK_PORT: u16 = 10250;
/// On the node's own network, the kubelet holds 10250.
const HOST_NETWORK_PORT: u16 = 10280;

/// The objects of an install, in the order in which to apply them.
pub fn render(options: &Options) -> Result<Vec<DynamicObject>> {
    let wanted = SOURCES.iter().filter(|source| (source.is_wanted)(options));
    let mut objects = load(wanted, &options.namespace)?;
    for deployment in objects.iter_mut().filter(|it| kind(it) == "Deployment") {
        configure(&mut deployment.data["spec"], options);
    }
    if let Some(agent) = &options.agent {
        agent.configure(&mut objects, options);
    }
    if let Some(config) = options.quota_config()? {
        name_quota_config(&mut objects, &config);
    }
    if let Some(proportional) = &options.proportional {
        ensure!(
            options
                .controllers
                .enabled
                .contains(Controller::Proportional),
            "--proportional-target needs proportional among the --controllers"
        );
        let roles = objects
            .iter_mut()
            .filter(|it| it.name_any() == ProportionalOptions::ROLE);
        for rules in roles.filter_map(|it| it.data.get_mut("rules")?.as_array_mut()) {
            rules.extend(proportional.rules());
        }
    }
    Ok(objects)
}

/// Every object that an install in `namespace` could have, whatever its options.
pub fn catalog(namespace: &Namespace) -> Result<Vec<DynamicObject>> {
    load(SOURCES, namespace)
}

pub fn kind(object: &DynamicObject) -> &str {
    object.types.as_ref().map_or("", |types| &types.kind)
}

pub fn is_crd(object: &DynamicObject) -> bool {
    kind(object) == "CustomResourceDefinition"
}

/// Whether the cluster may have it from elsewhere, so that it is never replaced or deleted.
pub fn is_shared(object: &DynamicObject) -> bool {
    object.annotations().contains_key("helm.sh/resource-policy")
}

pub fn is_api_service(object: &DynamicObject) -> bool {
    kind(object) == "APIService"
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

/// Moves the right to read the default ConfigMap to the chosen one.
fn name_quota_config(objects: &mut [DynamicObject], config: &ConfigRef) {
    let rules = (objects.iter_mut()).filter_map(|it| it.data.get_mut("rules")?.as_array_mut());
    for rule in rules.flatten() {
        if rule["resourceNames"] == json!(["kotary-config"]) {
            rule["resourceNames"] = json!([config.name]);
        }
    }
}

fn configure(deployment: &mut Value, options: &Options) {
    let mut port = POD_NETWORK_PORT;
    if options.host_network {
        port = HOST_NETWORK_PORT;
        deployment["template"]["spec"]["hostNetwork"] = true.into();
        // A node has the port only once, so a new pod may have to wait for an old one's place.
        deployment["strategy"]["rollingUpdate"]["maxUnavailable"] = 1.into();
    }
    let proportional = options.proportional.iter();
    let proportional = proportional.flat_map(|it| it.arguments(&options.namespace));
    let mut extra: Vec<_> = proportional.map(Value::from).collect();
    for argument in &options.arguments {
        match argument {
            Argument::SecurePort(chosen) => port = chosen.get(),
            Argument::Other(text) => extra.push(json!(text)),
        }
    }

    let container = &mut deployment["template"]["spec"]["containers"][0];
    container["image"] = json!(options.image.0);
    container["ports"][0]["containerPort"] = port.into();
    if let Value::Array(arguments) = &mut container["args"] {
        set_flag(arguments, "--secure-port=", &port.to_string());
        set_flag(
            arguments,
            "--custom-metrics=",
            &options.apis.contains("custom").to_string(),
        );
        set_flag(arguments, "--controllers=", &options.controllers.text);
        arguments.extend(extra);
    }
}

fn set_flag(arguments: &mut [Value], prefix: &str, value: &str) {
    for argument in arguments {
        if argument.as_str().is_some_and(|it| it.starts_with(prefix)) {
            *argument = format!("{prefix}{value}").into();
        }
    }
}
