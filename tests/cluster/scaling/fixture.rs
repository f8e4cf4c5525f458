//! The objects that the scaling tests set up, and the ways in which they watch them.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::support::*;

/// A custom resource with `/scale`, on which nothing acts.
pub const WIDGET: Kind = Kind::new("lab.example/v1", "Widget");

pub async fn define_widgets(lab: &Lab) -> Result<()> {
    let scale = json!({
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".spec.selector",
    });
    define(lab, WIDGET, "widgets", json!({"scale": scale})).await
}

pub fn widget(name: &str, app: &str, replicas: usize) -> Value {
    let spec = json!({"replicas": replicas, "selector": format!("app={app}")});
    WIDGET.object(name, &spec)
}

pub async fn backdate_pod(lab: &Lab, pod: &str) -> Result<()> {
    lab.backdate_pod(NAMESPACE, pod).await
}

/// Runs kubectl in [`NAMESPACE`].
pub async fn kubectl_in_ns(lab: &Lab, arguments: &str) -> Result<String> {
    kubectl(lab, &format!("-n {NAMESPACE} {arguments}")).await
}

pub fn has_reason(status: &Value, reason: &str) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["reason"] == reason)
}

/// Waits until an `Autoscaler` has a condition with this reason, and wants so many replicas.
pub async fn await_decision(lab: &Lab, name: &str, reason: &str, desired: u32) -> Result<Value> {
    let description = format!("{name} says {reason} and wants {desired}");
    eventually(&description, PATIENCE, async || {
        let status = AUTOSCALER.get(lab, name).await?["status"].take();
        ensure!(
            has_reason(&status, reason) && status["desiredReplicas"] == desired,
            "{status}"
        );
        Ok(status)
    })
    .await
}
