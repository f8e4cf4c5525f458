//! The nodes for which the real DaemonSet controller makes an agent's pod. No kubelet runs them.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn the_agent_is_not_scheduled_onto_virtual_nodes() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    for (name, key, value) in [
        ("ec2", "eks.amazonaws.com/capacityType", "SPOT"),
        ("fargate", "eks.amazonaws.com/compute-type", "fargate"),
        ("hybrid", "eks.amazonaws.com/compute-type", "hybrid"),
        ("aci", "type", "virtual-kubelet"),
    ] {
        let metadata = json!({"name": name, "labels": {"kubernetes.io/os": "linux", key: value}});
        (lab.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata}))).await?;
    }
    let metadata = lab.metadata(plimsoll_lab::Cloud::Aws)?;
    let url = format!("--agent-arg=--metadata-url={}", metadata.url());
    let mut manifests = lab.command(PLIMSOLL);
    let printed = manifests.args(["manifests", "--agent=aws", &url]).output();
    let yaml = String::from_utf8(printed.await?.stdout)?;
    let mut objects: Vec<Value> = serde_saphyr::from_str_multiple(&yaml)?;
    objects.retain(|it| it["kind"] == "DaemonSet" || it["kind"] == "ServiceAccount");
    lab.apply(&objects.into()).await?;

    let path = "/apis/apps/v1/namespaces/kube-system/daemonsets/plimsoll-agent";
    let desired = eventually("the nodes are counted", PATIENCE, async || {
        let desired = lab.get(path).await?["status"]["desiredNumberScheduled"].take();
        ensure!(desired != 0);
        Ok(desired)
    });
    assert_eq!(desired.await?, 1);
    Ok(())
}
