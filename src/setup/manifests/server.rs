//! The server in an install: its Deployment, and its right to the ConfigMap for quotas.

use anyhow::Result;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::{Api, Argument, Options, kind};
use crate::model::quota::ConfigRef;

pub const POD_NETWORK_PORT: u16 = 10250;
/// On the node's own network, the kubelet holds 10250.
pub const HOST_NETWORK_PORT: u16 = 10280;

pub fn configure(objects: &mut [DynamicObject], options: &Options) -> Result<()> {
    if let Some(config) = options.quota_config()? {
        name_quota_config(objects, &config);
    }
    for deployment in objects.iter_mut().filter(|it| kind(it) == "Deployment") {
        configure_deployment(&mut deployment.data["spec"], options);
    }
    Ok(())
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

fn configure_deployment(deployment: &mut Value, options: &Options) {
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
            &options.apis.contains(Api::Custom).to_string(),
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
