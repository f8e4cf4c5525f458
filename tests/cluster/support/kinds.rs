//! Objects of any kind, and the definitions of custom ones.

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use super::kubectl;

/// Of the server, and of every object that is made from a [`Kind`].
pub const NAMESPACE: &str = "kube-system";

#[derive(Clone, Copy)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
}

pub const AUTOSCALER: Kind = Kind::new("plimsoll.dev/v1", "Autoscaler");
pub const ACCELERATION: Kind = Kind::new("plimsoll.dev/v1", "HPAAcceleration");
pub const HPA: Kind = Kind::new("autoscaling/v2", "HorizontalPodAutoscaler");
pub const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
pub const REPLICATION_CONTROLLER: Kind = Kind::new("v1", "ReplicationController");

impl Kind {
    pub const fn new(api_version: &'static str, name: &'static str) -> Self {
        Self { api_version, name }
    }

    pub fn object(self, name: &str, spec: &Value) -> Value {
        let metadata = json!({"name": name, "namespace": NAMESPACE});
        json!({"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, "spec": spec})
    }

    pub fn reference(self, name: &str) -> Value {
        json!({"apiVersion": self.api_version, "kind": self.name, "name": name})
    }

    pub fn collection(self) -> String {
        let root = if self.api_version == "v1" {
            "api"
        } else {
            "apis"
        };
        let plural = format!("{}s", self.name.to_lowercase());
        format!(
            "/{root}/{}/namespaces/{NAMESPACE}/{plural}",
            self.api_version
        )
    }

    pub async fn get(self, lab: &Lab, name: &str) -> Result<Value> {
        lab.get(&format!("{}/{name}", self.collection())).await
    }

    pub async fn ensure_replicas(self, lab: &Lab, name: &str, expected: u32) -> Result<()> {
        let replicas = &self.get(lab, name).await?["spec"]["replicas"];
        ensure!(*replicas == expected, "{name} has {replicas} replicas");
        Ok(())
    }

    pub async fn await_replicas(self, lab: &Lab, name: &str, expected: u32) -> Result<()> {
        let description = format!("{name} has {expected} replicas");
        let check = async || self.ensure_replicas(lab, name, expected).await;
        eventually(&description, PATIENCE, check).await
    }
}

/// Defines a kind whose objects may hold anything.
pub async fn define(lab: &Lab, kind: Kind, plural: &str, subresources: Value) -> Result<()> {
    let (group, version) = kind.api_version.split_once('/').context("no group")?;
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    lab.apply(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{group}"),
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": plural},
            "versions": [{
                "name": version, "served": true, "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "subresources": subresources,
            }],
        },
    }))
    .await?;
    await_served(lab, &format!("/apis/{}/{plural}", kind.api_version)).await
}

/// kubectl needs the kind in discovery too, which can lag.
pub async fn await_served(lab: &Lab, collection: &str) -> Result<()> {
    let plural = collection.rsplit('/').next().unwrap_or_default();
    eventually("the kind is served", PATIENCE, async || {
        lab.get(collection).await?;
        kubectl(lab, &format!("get {plural}")).await.map(drop)
    })
    .await
}

/// Its pods have the label `app=NAME`, and request 50m.
pub fn workload(kind: Kind, name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let resources = json!({"requests": {"cpu": "50m"}});
    let container = json!({"name": "app", "image": "lab.local/app:1", "resources": resources});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let mut spec = json!({"replicas": replicas, "template": template});
    if kind.name == DEPLOYMENT.name {
        spec["selector"] = json!({"matchLabels": labels});
    }
    kind.object(name, &spec)
}
