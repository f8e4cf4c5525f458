//! Pods that fit nowhere get nodes, and the nodes go when the pods do.

use std::time::Instant;

use anyhow::{Result, ensure};
use plimsoll_lab::{Boot, Group, GroupSpec, PATIENCE, Provider, eventually, objects};
use serde_json::json;

use super::DemoContext;

/// Seconds, in place of the default ten minutes.
pub const FLAGS: [&str; 4] = [
    "--scan-interval=1s",
    "--scale-down-unneeded-time=2s",
    "--scale-down-delay-after-add=2s",
    "--node-delete-delay-after-taint=0s",
];
const APP: &str = "render";

pub async fn play(stage: &DemoContext<'_>, provider: &Provider) -> Result<()> {
    let DemoContext { lab, fleet, .. } = stage;
    let group = GroupSpec::new(APP, 4, 16).taint(APP);
    let group = provider.add(group, Boot::Prompt).await?;
    println!(
        "\nFive pods of 1500m need an empty group of 4-CPU nodes (the cloud is simulated)...\n"
    );
    let mut template = objects::template(APP);
    let spec = &mut template["spec"];
    spec["nodeSelector"] = json!({"group": APP});
    spec["tolerations"] = json!([{"key": APP, "operator": "Exists"}]);
    spec["containers"][0]["resources"] = json!({"requests": {"cpu": "1500m"}});

    let start = Instant::now();
    for (pods, nodes) in [(5, 3), (0, 0)] {
        (lab.apply(&objects::deployment("default", APP, pods, &template))).await?;
        let say = |what: &str| println!("{:6.1}s  {what}", start.elapsed().as_secs_f64());
        say(&format!("{APP} has {pods} replicas"));
        await_size(&group, nodes).await?;
        say(&format!("the group has the size {nodes}"));
        eventually("the pods run", PATIENCE, async || {
            ensure!(fleet.addresses_of("app", APP).len() == pods);
            Ok(())
        })
        .await?;
        say(&format!("{pods} pods run"));
    }
    (stage.show(&format!("events --for machinedeployment/{APP}"))).await
}

async fn await_size(group: &Group, size: usize) -> Result<()> {
    eventually("the group is resized", PATIENCE, async || {
        ensure!(group.size() == size);
        Ok(())
    })
    .await
}
