//! A cloud takes a spot machine back.

use std::{collections::HashSet, path::Path, time::Instant};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Cloud, Notice, PATIENCE, PodSpec, Usage, eventually, objects};
use serde_json::json;

use super::DemoContext;

pub async fn play(stage: &DemoContext<'_>, binary: &Path) -> Result<()> {
    let DemoContext { lab, fleet } = stage;
    println!(
        "\nA one-replica Deployment asks for surge. Its node gets an agent, and a mock of AWS's metadata service..."
    );
    let mut template = objects::template("gateway");
    template["metadata"]["annotations"] = json!({"plimsoll.dev/surge": "true"});
    lab.apply(&objects::deployment("default", "gateway", 1, &template))
        .await?;
    let node = eventually("its pod is Ready", PATIENCE, async || {
        let pods = lab.get("/api/v1/pods?labelSelector=app=gateway").await?;
        let pod = &pods["items"][0];
        ensure!(pod["status"]["phase"] == "Running");
        let mut nodes = fleet.nodes().iter();
        nodes
            .find(|it| pod["spec"]["nodeName"] == it.name())
            .context("no node")
    })
    .await?;
    let shipper = PodSpec::new("kube-system", "log-shipper").container("app", Usage::new(5, 32));
    node.run(shipper).await?;
    let metadata = lab.metadata(Cloud::Aws)?;
    let _agent = lab
        .agent(binary, node.name(), &metadata)
        .quiet()
        .start()
        .await?;

    println!(
        "\n   0.0s  the mock gives {} two minutes' notice",
        node.name()
    );
    let (notice, mut told) = (Instant::now(), HashSet::new());
    metadata.give(Notice::Preemption);
    eventually("the node is drained", PATIENCE, async || {
        let list = lab.get("/api/v1/events").await?;
        let mut events: Vec<_> = list["items"].as_array().into_iter().flatten().collect();
        events.retain(|it| {
            it["reportingComponent"] == "plimsoll" && it["involvedObject"]["apiVersion"] == "v1"
        });
        events.sort_by_key(|it| it["eventTime"].as_str());
        for event in events
            .iter()
            .filter(|it| told.insert(it["metadata"]["uid"].to_string()))
        {
            let [name, message] = [&event["involvedObject"]["name"], &event["message"]]
                .map(|it| it.as_str().unwrap_or_default());
            // What comes before the semicolon is the same for every pod.
            let message = message.rsplit("; ").next().unwrap_or_default();
            println!("{:6.1}s  {name}: {message}", notice.elapsed().as_secs_f64());
        }
        ensure!(events.iter().any(|it| it["reason"] == "Drained"));
        Ok(())
    })
    .await?;
    stage.show("get nodes").await?;

    println!("\nThe mock withdraws its notice, and the node opens again.");
    metadata.withdraw(Notice::Preemption);
    eventually("the node is open", PATIENCE, async || {
        let object = lab.get(&format!("/api/v1/nodes/{}", node.name())).await?;
        ensure!(object["spec"].get("unschedulable").is_none());
        Ok(())
    })
    .await
}
