//! Configures the server's Deployment, and the RBAC that follows from its flags.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use super::{
    APP_NAME, AggregatedApi, InstallOptions, KeyValue, Namespace, QUOTA_CONFIG_ROLE, ServerArg,
    TRIGGER_SECRETS_ROLE, kind_of,
    options::{HOST_NETWORK_PORT, POD_NETWORK_PORT},
};
use crate::model::{Controller, quota::ConfigMapRef};

pub fn configure(objects: &mut Vec<DynamicObject>, options: &InstallOptions) -> Result<()> {
    confine_trigger_secrets(objects, &options.scaled_object_namespaces()?);
    configure_quota_config_rbac(objects, &options.quota_config()?);
    for deployment in objects.iter_mut().filter(|it| kind_of(it) == "Deployment") {
        configure_deployment(&mut deployment.data["spec"], options);
    }
    let is_account =
        |it: &&mut DynamicObject| kind_of(it) == "ServiceAccount" && it.name_any() == APP_NAME;
    for account in objects.iter_mut().filter(is_account) {
        for KeyValue { key, value } in options.service_account_annotations.iter().cloned() {
            account.annotations_mut().insert(key, value);
        }
    }
    Ok(())
}

/// The arguments of the server's container, after `serve`.
pub fn server_flags(objects: &[DynamicObject]) -> Vec<&str> {
    let deployments = objects.iter().filter(|it| kind_of(it) == "Deployment");
    (deployments
        .filter_map(|it| it.data["spec"]["template"]["spec"]["containers"][0]["args"].as_array()))
    .flat_map(|arguments| arguments.iter().skip(1).filter_map(Value::as_str))
    .collect()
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

fn confine_trigger_secrets(objects: &mut Vec<DynamicObject>, namespaces: &BTreeSet<Namespace>) {
    let is_binding = |it: &DynamicObject| {
        kind_of(it) == "ClusterRoleBinding" && it.name_any() == TRIGGER_SECRETS_ROLE
    };
    let Some(at) = objects
        .iter()
        .position(is_binding)
        .filter(|_| !namespaces.is_empty())
    else {
        return;
    };
    let mut binding = objects[at].clone();
    binding
        .types
        .iter_mut()
        .for_each(|it| it.kind = "RoleBinding".into());
    objects.splice(
        at..=at,
        namespaces
            .iter()
            .map(|it| binding.clone().within(it.as_str())),
    );
}

fn configure_deployment(deployment: &mut Value, options: &InstallOptions) {
    let mut port = POD_NETWORK_PORT;
    if options.host_network {
        port = HOST_NETWORK_PORT;
        deployment["template"]["spec"]["hostNetwork"] = true.into();
        if options.enables(Controller::ScaledObject) {
            // Triggers name Services.
            deployment["template"]["spec"]["dnsPolicy"] = "ClusterFirstWithHostNet".into();
        }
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
    options.image.set_in(container);
    container["ports"][0]["containerPort"] = port.into();
    if let Value::Array(env) = &mut container["env"] {
        for KeyValue { key, value } in &options.env {
            env.retain(|it| it["name"] != **key);
            env.push(json!({"name": key, "value": value}));
        }
    }
    if let Value::Array(arguments) = &mut container["args"] {
        set_flag(arguments, "--secure-port=", &port.to_string());
        set_flag(
            arguments,
            "--custom-metrics=",
            &[AggregatedApi::Custom, AggregatedApi::External]
                .into_iter()
                .any(|it| options.apis.contains(it))
                .to_string(),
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
