//! A node loses a label that a pod needs.

use anyhow::{Result, ensure};
use plimsoll_lab::{PATIENCE, eventually, objects};
use serde_json::json;

use super::DemoContext;

pub async fn play(stage: &DemoContext<'_>) -> Result<()> {
    let DemoContext { lab, fleet } = stage;
    let [old, new] = [0, 1].map(|at| fleet.node(at).name());
    println!(
        "\nA pod needs disk=ssd, and asks to be held to that while it runs. The label moves..."
    );
    lab.kubectl(["label", "node", old, "disk=ssd"]).await?;
    let mut template = objects::template("cache");
    template["metadata"]["annotations"] =
        json!({"plimsoll.dev/node-affinity": "RequiredDuringExecution"});
    template["spec"]["nodeSelector"] = json!({"disk": "ssd"});
    lab.apply(&objects::deployment("default", "cache", 1, &template))
        .await?;
    let runs_on = async |node: &str| {
        let pods = lab.get("/api/v1/pods?labelSelector=app=cache").await?;
        ensure!(pods["items"][0]["spec"]["nodeName"] == node);
        Ok(())
    };
    eventually("the pod is placed", PATIENCE, async || runs_on(old).await).await?;
    stage.show(&format!("label node {new} disk=ssd")).await?;
    stage.show(&format!("label node {old} disk-")).await?;
    eventually("the pod has moved", PATIENCE, async || runs_on(new).await).await?;
    stage
        .show("get events --field-selector reason=NodeAffinityEviction")
        .await
}
