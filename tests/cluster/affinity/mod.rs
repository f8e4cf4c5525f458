//! Node affinity during execution, against the real API server and scheduler.

mod agreement;
mod enforcement;

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, Server, eventually};
use serde_json::{Value, json};

use crate::support::*;

const ALWAYS: &str = "RequiredDuringExecution";
const MISMATCHED: &str = "plimsoll_affinity_mismatched_pods";

async fn start_server(lab: &Lab, interval: &str) -> Result<Server> {
    install_rights(lab, &["--controllers=affinity"]).await?;
    let interval = format!("--affinity-eviction-interval={interval}");
    let flags = ["--controllers=affinity", &interval];
    lab.server(PLIMSOLL).flags(flags).start().await
}

fn pod(namespace: &str, name: &str, enforcement: Option<&str>, mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "app", "image": "lab.local/app:1"}]);
    let annotations = enforcement.map(|it| json!({"plimsoll.dev/node-affinity": it}));
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"app": name}, "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

fn requiring(terms: &[Value]) -> Value {
    let required = json!({"nodeSelectorTerms": terms});
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}})
}

async fn pods_in(lab: &Lab, namespace: &str) -> Result<Value> {
    lab.get(&format!("/api/v1/namespaces/{namespace}/pods"))
        .await
}

/// Waits until these are the namespace's pods, in any order.
async fn await_only(lab: &Lab, namespace: &str, expected: &[&str]) -> Result<()> {
    let mut expected = expected.to_vec();
    expected.sort_unstable();
    eventually(&format!("{expected:?} are left"), PATIENCE, async || {
        let pods = pods_in(lab, namespace).await?;
        ensure!(names(&pods) == expected, "{:?}", names(&pods));
        Ok(())
    })
    .await
}
