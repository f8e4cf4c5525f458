//! What the tests of every controller need: its rights, its ConfigMaps and its Events.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1 as core;
use kube::{Api, api::PostParams};
use plimsoll_lab::{Lab, PATIENCE, Server, eventually};
use serde_json::{Value, json};

use super::{AUTOSCALER, NAMESPACE, PLIMSOLL, await_served, items};

/// Applies the CRD and the roles that `plimsoll manifests` prints, bound to the lab's server.
/// Returns the flags that the Deployment would have.
pub async fn install_rights(lab: &Lab, flags: &[&str]) -> Result<Vec<String>> {
    install_rights_of(lab, Path::new(PLIMSOLL), flags).await
}

pub async fn install_rights_of(lab: &Lab, binary: &Path, flags: &[&str]) -> Result<Vec<String>> {
    let mut manifests = lab.command(binary);
    let printed = manifests.arg("manifests").args(flags).output().await?;
    ensure!(printed.status.success(), "{printed:?}");
    let mut objects: Vec<Value> =
        serde_saphyr::from_str_multiple(str::from_utf8(&printed.stdout)?)?;
    let deployment = objects.iter().find(|it| it["kind"] == "Deployment");
    let pod = &deployment.context("no Deployment")?["spec"]["template"]["spec"];
    let arguments = serde_json::from_value(pod["containers"][0]["args"].clone())?;

    objects.retain(|it| {
        it["kind"] == "CustomResourceDefinition"
            || it["apiVersion"] == "rbac.authorization.k8s.io/v1"
    });
    for subjects in objects.iter_mut().filter_map(|it| it.get_mut("subjects")) {
        *subjects = json!([{"kind": "User", "name": Server::USER}]);
    }
    lab.apply(&objects.into()).await?;
    await_served(lab, &AUTOSCALER.collection()).await?;
    Ok(arguments)
}

/// The messages of the Events about one object, oldest first.
pub async fn events(lab: &Lab, about: &str, reason: &str) -> Result<Vec<String>> {
    let selector = format!("involvedObject.name={about},reason={reason}");
    let list = (lab.get(&format!("/api/v1/events?fieldSelector={selector}"))).await?;
    let mut events = items(&list).to_vec();
    events.sort_by_key(|it| it["eventTime"].to_string());
    let messages = events.iter().filter_map(|it| it["message"].as_str());
    Ok(messages.map(String::from).collect())
}

pub async fn await_event(lab: &Lab, about: &str, reason: &str, text: &str) -> Result<()> {
    eventually(
        &format!("{about} has {reason}: {text}"),
        PATIENCE,
        async || {
            let messages = events(lab, about, reason).await?;
            ensure!(messages.iter().any(|it| it.contains(text)), "{messages:?}");
            Ok(())
        },
    )
    .await
}

pub async fn set_config_map(lab: &Lab, name: &str, data: Value) -> Result<()> {
    let config_map = json!({"metadata": {"name": name}, "data": data});
    let config_map: core::ConfigMap = serde_json::from_value(config_map)?;
    let api = Api::<core::ConfigMap>::namespaced(lab.client(), NAMESPACE);
    let params = PostParams::default();
    if api.get_opt(name).await?.is_some() {
        api.replace(name, &params, &config_map).await?;
    } else {
        api.create(&params, &config_map).await?;
    }
    Ok(())
}
