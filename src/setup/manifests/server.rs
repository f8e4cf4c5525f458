//! The server in an install: its Deployment, and its right to the ConfigMap for quotas.

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{
    Api, Argument, Options, QUOTA_CONFIG_ROLE, kind,
    options::{HOST_NETWORK_PORT, POD_NETWORK_PORT},
};
use crate::model::quota::ConfigRef;

pub fn configure(objects: &mut [DynamicObject], options: &Options) -> Result<()> {
    grant_quota_config(objects, &options.quota_config()?);
    for deployment in objects.iter_mut().filter(|it| kind(it) == "Deployment") {
        configure_deployment(&mut deployment.data["spec"], options);
    }
    Ok(())
}

/// Puts the Role and its binding into the ConfigMap's namespace.
fn grant_quota_config(objects: &mut [DynamicObject], config: &ConfigRef) {
    for object in objects
        .iter_mut()
        .filter(|it| it.name_any() == QUOTA_CONFIG_ROLE)
    {
        object.metadata.namespace = Some(config.namespace.clone());
        if let Some(names) = object.data.pointer_mut("/rules/0/resourceNames") {
            *names = json!([config.name]);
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
