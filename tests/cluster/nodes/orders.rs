//! When nodes are ordered, and when not.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use plimsoll_lab::{Boot, ClusterApiVersion, Group, GroupSpec, Lab, Provider, Server, Signal};
use serde_json::{Value, json};

use super::*;
use crate::support::*;

#[tokio::test]
async fn nodes_are_ordered_once_from_a_group_that_delivers_and_ahead_of_a_drain() -> Result<()> {
    let (lab, fleet) = cluster().await?;
    let mut server = server(&lab, &["--controllers=nodes"])
        .await?
        .start()
        .await?;
    in_order![without_cluster_api_it_says_so(&lab, &server)]?;

    let provider = fleet.provider(&lab, ClusterApiVersion::V1Beta2).await?;
    let workers = GroupSpec::new("workers", 4, 16);
    let workers = provider.add(workers, Boot::Held).await?;
    in_order![five_pods_get_three_nodes(&lab, &mut server, &workers)]?;

    let mut claimant = app("claimant", 1, "100m");
    claimant["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]);
    lab.apply(&json!([claimant, app("giant", 1, "64")])).await?;
    let node = a_failing_group_gives_way(&lab, &server, &provider, &workers).await?;
    in_order![a_notice_orders_room_and_keeps_it(&lab, &workers, &node)]?;

    await_note(
        &lab,
        "NotTriggerScaleUp",
        "a node of workers has too little cpu",
    )
    .await?;
    await_note(
        &lab,
        "NotTriggerScaleUp",
        "its PersistentVolumeClaim absent does not exist",
    )
    .await?;
    ensure!(
        workers.sizes().ends_with(&[3, 4, 5, 4]),
        "{:?}",
        workers.sizes()
    );
    Ok(())
}

async fn without_cluster_api_it_says_so(lab: &Lab, server: &Server) -> Result<()> {
    await_log(server, "Cluster API is not installed").await?;
    // `doctor` reads the flags from the Deployment.
    let mut deployment =
        objects::deployment("kube-system", "plimsoll", 0, &objects::template("plimsoll"));
    deployment["spec"]["template"]["spec"]["containers"][0]["args"] =
        json!(["--controllers=nodes"]);
    lab.apply(&deployment).await?;
    let mut doctor = lab.command(PLIMSOLL);
    let report = doctor.args(["doctor", "-o", "json"]).output().await?.stdout;
    let report: Value = serde_json::from_slice(&report)?;
    ensure!(
        report.to_string().contains("cluster-api-missing"),
        "{report}"
    );
    Ok(())
}

async fn five_pods_get_three_nodes(lab: &Lab, server: &mut Server, workers: &Group) -> Result<()> {
    await_plans(lab, server).await?;
    let applied = Instant::now();
    lab.apply(&app("web", 5, "1500m")).await?;
    await_size(workers, 3).await?;
    println!("three nodes were ordered after {:?}", applied.elapsed());
    await_note(lab, "TriggeredScaleUp", "grow default/workers").await?;
    await_plans(lab, server).await?;

    server.signal(Signal::TERM)?;
    server.exited().await?;
    server.restart().await?;
    let upcoming =
        r#"plimsoll_node_group_nodes{namespace="default",group="workers",state="upcoming"}"#;
    await_gauge(lab, server, upcoming, "3").await?;
    await_plans(lab, server).await?;

    workers.set_boot(Boot::Prompt);
    await_running(lab, "web", 5).await?;
    ensure!(
        workers.sizes().iter().max() == Some(&3),
        "{:?}",
        workers.sizes()
    );
    Ok(())
}

/// Returns the node that the pod gets in the end.
async fn a_failing_group_gives_way(
    lab: &Lab,
    server: &Server,
    provider: &Provider,
    workers: &Group,
) -> Result<String> {
    set_config_map(lab, "plimsoll", json!({"nodes": "dry-run"})).await?;
    let snug = (provider.add(GroupSpec::new("snug", 3, 16), Boot::Failing)).await?;
    await_log(server, "the nodes controller is dry-run").await?;
    lab.apply(&app("batch", 1, "3")).await?;
    await_note(lab, "DryRun", "would grow default/snug from 0 to 1").await?;
    ensure!(snug.sizes() == [0]);

    set_config_map(lab, "plimsoll", json!({"nodes": "on"})).await?;
    let pods = await_running(lab, "batch", 1).await?;
    await_note(
        lab,
        "GroupUnavailable",
        "the zone has no such machines left",
    )
    .await?;
    await_size(&snug, 0).await?;
    ensure!((snug.sizes(), workers.size()) == (vec![0, 1, 0], 4));
    Ok((pods[0]["spec"]["nodeName"].as_str().context("no node")?).to_owned())
}

async fn a_notice_orders_room_and_keeps_it(lab: &Lab, workers: &Group, node: &str) -> Result<()> {
    // The drain would start in 20 s. No drain controller runs here, so the pod never turns pending.
    let end = Timestamp::now() + SignedDuration::from_secs(3620);
    kubectl(
        lab,
        &format!("annotate node {node} plimsoll.dev/terminates-at={end}"),
    )
    .await?;
    await_size(workers, 5).await?;
    await_note(
        lab,
        "ScaledUpGroup",
        "pods pending: 0, on terminating nodes: 1",
    )
    .await?;

    set_unneeded_time(lab, "0s").await?;
    await_note(
        lab,
        "ScaleDownBlocked",
        "its free capacity is needed for pods",
    )
    .await?;
    ensure!(workers.size() == 5);
    kubectl(
        lab,
        &format!("annotate node {node} plimsoll.dev/terminates-at-"),
    )
    .await?;
    await_size(workers, 4).await
}
