//! The objects that the scaling tests set up, and the ways in which they watch them.

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as core;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use plimsoll_lab::{Lab, PATIENCE, Server, eventually};
use serde_json::{Value, json};

use crate::support::*;

/// Of everything that the tests make, and of the server.
pub const NAMESPACE: &str = "kube-system";

/// The API's group and version, and the kind.
#[derive(Clone, Copy)]
pub struct Kind(pub &'static str, pub &'static str);

pub const AUTOSCALER: Kind = Kind("plimsoll.dev/v1", "Autoscaler");
pub const HPA: Kind = Kind("autoscaling/v2", "HorizontalPodAutoscaler");
pub const DEPLOYMENT: Kind = Kind("apps/v1", "Deployment");
pub const REPLICATION_CONTROLLER: Kind = Kind("v1", "ReplicationController");
/// A custom resource with `/scale`, on which nothing acts.
pub const WIDGET: Kind = Kind("lab.example/v1", "Widget");

impl Kind {
    pub fn object(self, name: &str, spec: &Value) -> Value {
        let metadata = json!({"name": name, "namespace": NAMESPACE});
        json!({"apiVersion": self.0, "kind": self.1, "metadata": metadata, "spec": spec})
    }

    pub fn reference(self, name: &str) -> Value {
        json!({"apiVersion": self.0, "kind": self.1, "name": name})
    }

    pub fn collection(self) -> String {
        let root = if self.0 == "v1" { "api" } else { "apis" };
        let plural = format!("{}s", self.1.to_lowercase());
        format!("/{root}/{}/namespaces/{NAMESPACE}/{plural}", self.0)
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

/// Applies the CRD and the roles that `plimsoll manifests` prints, bound to the lab's server.
/// Returns the flags that the Deployment would have.
pub async fn install(lab: &Lab, flags: &[&str]) -> Result<Vec<String>> {
    let mut manifests = lab.command(PLIMSOLL);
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

/// Defines a kind whose objects may hold anything.
pub async fn define(lab: &Lab, kind: Kind, plural: &str, subresources: Value) -> Result<()> {
    let (group, version) = kind.0.split_once('/').context("no group")?;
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
            "names": {"kind": kind.1, "plural": plural},
            "versions": [{
                "name": version, "served": true, "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "subresources": subresources,
            }],
        },
    }))
    .await?;
    await_served(lab, &format!("/apis/{}/{plural}", kind.0)).await
}

pub async fn define_widgets(lab: &Lab) -> Result<()> {
    let scale = json!({
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".spec.selector",
    });
    define(lab, WIDGET, "widgets", json!({"scale": scale})).await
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

pub fn widget(name: &str, app: &str, replicas: usize) -> Value {
    let spec = json!({"replicas": replicas, "selector": format!("app={app}")});
    WIDGET.object(name, &spec)
}

/// Its pods have the label `app=NAME`, and request 50m.
pub fn workload(kind: Kind, name: &str, replicas: u32) -> Value {
    let labels = json!({"app": name});
    let resources = json!({"requests": {"cpu": "50m"}});
    let container = json!({"name": "app", "image": "lab.local/app:1", "resources": resources});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let mut spec = json!({"replicas": replicas, "template": template});
    if kind.1 == DEPLOYMENT.1 {
        spec["selector"] = json!({"matchLabels": labels});
    }
    kind.object(name, &spec)
}

/// Makes a pod's status say that it has been running and Ready for an hour.
pub async fn age(lab: &Lab, pod: &str) -> Result<()> {
    let since = format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(1));
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": since});
    let status = json!({"status": {"phase": "Running", "startTime": since, "conditions": [ready]}});
    Api::<core::Pod>::namespaced(lab.client(), NAMESPACE)
        .patch_status(pod, &PatchParams::default(), &Patch::Merge(status))
        .await?;
    Ok(())
}

/// Runs kubectl in [`NAMESPACE`].
pub async fn here(lab: &Lab, arguments: &str) -> Result<String> {
    kubectl(lab, &format!("-n {NAMESPACE} {arguments}")).await
}

pub fn has_reason(status: &Value, reason: &str) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["reason"] == reason)
}

/// Waits until an `Autoscaler` has a condition with this reason, and wants so many replicas.
pub async fn await_verdict(lab: &Lab, name: &str, reason: &str, desired: u32) -> Result<Value> {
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
    let params = kube::api::PostParams::default();
    if api.get_opt(name).await?.is_some() {
        api.replace(name, &params, &config_map).await?;
    } else {
        api.create(&params, &config_map).await?;
    }
    Ok(())
}
