//! Configures the server's Deployment, and its RBAC for the quota ConfigMap.

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{
    AggregatedApi, InstallOptions, QUOTA_CONFIG_ROLE, ServerArg, kind_of,
    options::{HOST_NETWORK_PORT, POD_NETWORK_PORT},
};
use crate::model::quota::ConfigMapRef;

pub fn configure(objects: &mut [DynamicObject], options: &InstallOptions) -> Result<()> {
    configure_quota_config_rbac(objects, &options.quota_config()?);
    for deployment in objects.iter_mut().filter(|it| kind_of(it) == "Deployment") {
        configure_deployment(&mut deployment.data["spec"], options);
    }
    Ok(())
}

/// Puts the Role and its binding into the ConfigMap's namespace.
fn configure_quota_config_rbac(objects: &mut [DynamicObject], config: &ConfigMapRef) {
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

fn configure_deployment(deployment: &mut Value, options: &InstallOptions) {
    let mut port = POD_NETWORK_PORT;
    if options.host_network {
        port = HOST_NETWORK_PORT;
        deployment["template"]["spec"]["hostNetwork"] = true.into();
        // Two pods on one node cannot share the port, so an old pod may have to stop first.
        deployment["strategy"]["rollingUpdate"]["maxUnavailable"] = 1.into();
    }
    let proportional = options.proportional.iter();
    let proportional = proportional.flat_map(|it| it.server_args(&options.namespace));
    let mut extra: Vec<_> = proportional.map(Value::from).collect();
    for argument in &options.arguments {
        match argument {
            ServerArg::SecurePort(chosen) => port = chosen.get(),
            ServerArg::Other(text) => extra.push(json!(text)),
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
            &options.apis.contains(AggregatedApi::Custom).to_string(),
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
