//! From load to pods, to nodes, to DNS, and back.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{Config, Event, watcher},
    },
};
use plimsoll_lab::{Boot, ClusterApiVersion, Cpu, Group, GroupSpec, Lab};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::*;

#[tokio::test]
async fn pods_nodes_and_dns_follow_the_load_and_no_budget_is_broken() -> Result<()> {
    let (lab, fleet) = cluster().await?;
    let provider = fleet.provider(&lab, ClusterApiVersion::V1Beta2).await?;
    let workers = GroupSpec::new("workers", 4, 16);
    let workers = provider.add(workers, Boot::Prompt).await?;
    let options = [
        "--controllers=autoscaler,proportional,nodes",
        "--proportional-target=deployment/dns",
        r#"--proportional-params={"linear":{"nodesPerReplica":1}}"#,
    ];
    let server = server(&lab, &options).await?;
    let server = server.flag("--skip-nodes-with-system-pods=false");
    let server = server.start().await?;
    let dns = workload(DEPLOYMENT, "dns", 1);
    (lab.apply(&json!([app("web", 2, "1200m"), autoscaler(), dns]))).await?;
    await_running(&lab, "dns", 2).await?;

    fleet.spread_load("app", "web", Cpu::millicores(12_000));
    await_running(&lab, "web", 8).await?;
    await_running(&lab, "dns", 4).await?;
    ensure!(workers.size() == 3, "{:?}", workers.sizes());
    what_a_crash_left_behind_is_undone(&lab, &workers).await?;

    lab.apply(&json!([quorum(), objects::budget("default", "quorum", 3)]))
        .await?;
    await_running(&lab, "quorum", 3).await?;
    let (fewest_ready, _watch) = watch_quorum(&lab);
    fleet.spread_load("app", "web", Cpu::millicores(100));
    await_running(&lab, "web", 2).await?;
    set_unneeded_time(&lab, "1s").await?;
    await_note(&lab, "ScaleDownBlocked", "PodDisruptionBudget quorum").await?;

    lab.apply(&objects::budget("default", "quorum", 2)).await?;
    await_size(&workers, 1).await?;
    for (app, pods) in [("dns", 2), ("web", 2), ("quorum", 3)] {
        await_running(&lab, app, pods).await?;
    }
    let finished = r#"plimsoll_node_removals_total{step="finished"}"#;
    await_gauge(&lab, &server, finished, "2").await?;
    let (sizes, stranded) = (workers.sizes(), workers.stranded_pods());
    ensure!(
        sizes.ends_with(&[3, 2, 1]) && stranded.is_empty(),
        "{sizes:?} {stranded:?}"
    );
    ensure!(fewest_ready.load(Relaxed) == 2, "{fewest_ready:?}");
    Ok(())
}

async fn what_a_crash_left_behind_is_undone(lab: &Lab, workers: &Group) -> Result<()> {
    let name = workers.nodes()[0].name().to_owned();
    for mark in [
        format!("taint node {name} ToBeDeletedByClusterAutoscaler=1:NoSchedule"),
        format!("annotate machine {name} cluster.x-k8s.io/delete-machine=plimsoll"),
    ] {
        kubectl(lab, &mark).await?;
    }
    await_note(lab, "ScaleDownFailed", "its removal was interrupted").await?;
    eventually("both marks are gone", PATIENCE, async || {
        let both = kubectl(lab, &format!("get node/{name} machine/{name} -o json")).await?;
        ensure!(
            !both.contains("ToBeDeleted") && !both.contains("delete-machine"),
            "{both}"
        );
        Ok(())
    })
    .await
}

pub fn autoscaler() -> Value {
    let mut autoscaler = objects::autoscaler("default", "web", &[objects::cpu_metric(50)]);
    let at_once = json!({
        "stabilizationWindowSeconds": 0,
        "policies": [{"type": "Pods", "value": 100, "periodSeconds": 1}],
    });
    let spec = &mut autoscaler["spec"];
    (spec["minReplicas"], spec["maxReplicas"]) = (2.into(), 8.into());
    spec["behavior"] = json!({"scaleUp": at_once, "scaleDown": at_once});
    autoscaler
}

/// Three pods that keep apart while they can.
fn quorum() -> Value {
    let mut quorum = app("quorum", 3, "10m");
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": quorum["spec"]["selector"]});
    let apart = json!([{"weight": 100, "podAffinityTerm": term}]);
    quorum["spec"]["template"]["spec"]["affinity"] =
        json!({"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": apart}});
    quorum
}

/// The fewest of its pods that were running at any one time, from now on.
fn watch_quorum(lab: &Lab) -> (Arc<AtomicUsize>, AbortOnDropHandle<()>) {
    let fewest = Arc::new(AtomicUsize::new(usize::MAX));
    let quorum = Config::default().labels("app=quorum");
    let events = watcher(Api::<Pod>::all(lab.client()), quorum).default_backoff();
    let record = fewest.clone();
    let watch = tokio::spawn(async move {
        let (mut events, mut serving) = (pin!(events), HashMap::new());
        let is_serving = |pod: &Pod| {
            let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
            phase == Some("Running") && pod.metadata.deletion_timestamp.is_none()
        };
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::InitApply(pod)) => {
                    serving.insert(pod.name_any(), is_serving(&pod));
                    continue;
                }
                Ok(Event::Apply(pod)) => serving.insert(pod.name_any(), is_serving(&pod)),
                Ok(Event::Delete(pod)) => serving.remove(&pod.name_any()),
                _ => continue,
            };
            record.fetch_min(serving.values().filter(|it| **it).count(), Relaxed);
        }
    });
    (fewest, AbortOnDropHandle::new(watch))
}
