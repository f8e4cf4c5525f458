//! The stand-in for cluster-proportional-autoscaler.

use std::time::Instant;

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

const CONFIG_MAP: &str = "dns-autoscaler";
const DEFAULTS: &str = r#"{"linear":{"coresPerReplica":256,"nodesPerReplica":16,"min":1}}"#;

#[tokio::test]
async fn targets_follow_the_nodes_and_the_config_map() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(33).start().await?;
    let targets = [
        workload(DEPLOYMENT, "dns", 1),
        workload(REPLICATION_CONTROLLER, "old", 1),
    ];
    lab.apply(&json!(targets)).await?;
    // Without the Autoscaler's rights, which would cover for any that are missing.
    let flags = [
        "--controllers=proportional",
        "--proportional-target=deployment/absent,Deployment/dns,replicationcontroller/old",
        &format!("--proportional-configmap={CONFIG_MAP}"),
        &format!("--proportional-params={DEFAULTS}"),
    ];
    let shipped = install_rights(&lab, &flags).await?;
    let from_controllers = shipped
        .iter()
        .skip_while(|it| !it.starts_with("--controllers"));
    // No poll comes within the test, so each change is one that was followed at once.
    let server = lab
        .server(PLIMSOLL)
        .flags(from_controllers)
        .flag("--poll-period-seconds=3600");
    // Nodes count whether or not they are scraped.
    let server = server.flag("--node-selector=kubernetes.io/hostname=node-0");
    let server = server.start().await?;

    await_both(&lab, 3).await?;
    await_event(
        &lab,
        CONFIG_MAP,
        "SuccessfulRescale",
        "Deployment/dns from 1 to 3",
    )
    .await?;
    await_event(&lab, CONFIG_MAP, "FailedRescale", "Deployment/absent").await?;

    let edited = Instant::now();
    edit(&lab, json!({"linear": r#"{"nodesPerReplica":4}"#})).await?;
    await_both(&lab, 9).await?;
    println!("the edit took effect in {:?}", edited.elapsed());

    kubectl_in_ns(&lab, "cordon node-32").await?;
    await_both(&lab, 8).await?;
    edit(
        &lab,
        json!({"ladder": r#"{"nodesToReplicas":[[1,1],[32,5],[33,6]]}"#}),
    )
    .await?;
    await_both(&lab, 5).await?;
    kubectl_in_ns(&lab, "uncordon node-32").await?;
    await_both(&lab, 6).await?;

    for (data, mistake) in [
        (
            json!({"ladder": r#"{"nodeToReplicas":[[1,1]]}"#}),
            "needs an entry",
        ),
        (json!({"linear": "{"}), "not JSON"),
        (json!({"linear": "{}", "ladder": "{}"}), "but has 2"),
        (json!({}), "but has 0"),
    ] {
        edit(&lab, data).await?;
        await_event(&lab, CONFIG_MAP, "InvalidParameters", mistake).await?;
        DEPLOYMENT.ensure_replicas(&lab, "dns", 6).await?;
    }

    set_config_map(&lab, "plimsoll", json!({"proportional": "dry-run"})).await?;
    await_log(&server, "the proportional controller is dry-run").await?;
    edit(&lab, json!({"linear": r#"{"nodesPerReplica":1}"#})).await?;
    await_event(&lab, CONFIG_MAP, "DryRun", "Deployment/dns from 6 to 33").await?;
    DEPLOYMENT.ensure_replicas(&lab, "dns", 6).await?;

    // A dry run writes nothing, not even the defaults.
    kubectl_in_ns(&lab, &format!("delete configmap {CONFIG_MAP}")).await?;
    await_scrapes(fleet.node(0), 2).await?;
    ensure!(
        kubectl_in_ns(&lab, &format!("get configmap {CONFIG_MAP}"))
            .await
            .is_err()
    );
    kubectl_in_ns(&lab, "delete configmap plimsoll").await?;
    await_both(&lab, 3).await?;

    // The switch alone is enough to end a dry run.
    set_config_map(&lab, "plimsoll", json!({"proportional": "dry-run"})).await?;
    eventually("the switch is seen", PATIENCE, async || {
        ensure!(server.log().matches("controller is dry-run").count() == 2);
        Ok(())
    })
    .await?;
    edit(&lab, json!({"linear": r#"{"nodesPerReplica":3}"#})).await?;
    await_event(
        &lab,
        CONFIG_MAP,
        "DryRun",
        "ReplicationController/old from 3 to 11",
    )
    .await?;
    kubectl_in_ns(&lab, "delete configmap plimsoll").await?;
    await_both(&lab, 11).await
}

async fn edit(lab: &Lab, data: Value) -> Result<()> {
    set_config_map(lab, CONFIG_MAP, data).await
}

async fn await_both(lab: &Lab, replicas: u32) -> Result<()> {
    DEPLOYMENT.await_replicas(lab, "dns", replicas).await?;
    REPLICATION_CONTROLLER
        .await_replicas(lab, "old", replicas)
        .await
}
