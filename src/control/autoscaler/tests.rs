use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::time::sleep;

use super::AutoscalerOwner;
use crate::{
    cluster::from_json,
    control::{
        CompetingScalers, QuotaCheck, RescaleCounter, ScalerMetrics, StatusReporter, WritePermits,
    },
    engine::ScalingEngine,
    model::{
        Controller,
        custom::ObjectKind,
        scaling::{Autoscaler, ScalingSpec, StoredStatus},
    },
    testing::{FakeCluster, InjectedFault},
};

const SETTLED: &str = "status of web: ReadyForNewScale";

/// With an `Autoscaler` that wants 3 replicas for each node, and one node.
fn start() -> Arc<FakeCluster> {
    let cluster = FakeCluster::new();
    let cache = &cluster.cache;
    let gate = cluster
        .gate(Controller::Autoscaler)
        .with_required_watches([&cache.pods.status]);
    let spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 9,
        "proportional": {"ladder": {"nodesToReplicas": [[1, 3]]}},
    });
    cache.autoscalers.upsert(Autoscaler {
        namespace: "shop".into(),
        name: "web".into(),
        uid: "1".into(),
        resource_version: None,
        generation: Some(1),
        spec: ScalingSpec::parse(&"shop".into(), &spec).map(Arc::new),
        status: StoredStatus::default(),
    });
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    cache.nodes.upsert(from_json(
        json!({"metadata": {"name": "a"}, "status": ready}),
    ));
    cluster.set_deployment("web", 2);
    let owner = AutoscalerOwner {
        autoscalers: cache.autoscalers.clone(),
        competitors: CompetingScalers {
            hpas: cache.hpas.clone(),
            autoscalers: Some(cache.autoscalers.clone()),
            scaled_objects: None,
            proportional_targets: Vec::new(),
        },
        client: cluster.clone(),
        reporter: StatusReporter {
            events: cluster.clone(),
            gate: gate.clone(),
            metrics: ScalerMetrics::default(),
            quota_check: QuotaCheck::new(cache),
            scrape_delays: Arc::default(),
            write_permits: WritePermits::default(),
        },
        rescales: RescaleCounter::default(),
    };
    let engine = ScalingEngine {
        name: "test",
        owner: Arc::new(owner),
        sources: Vec::new(),
        nodes: cache.nodes.clone(),
        workloads: cache.workloads.clone(),
        client: cluster.clone(),
        gate,
    };
    tokio::spawn(engine.run(cluster.runner.clone()));
    cluster
}

#[tokio::test(start_paused = true)]
async fn the_status_is_written_after_a_panic_and_after_a_failed_write() {
    for (fault, panics) in [(InjectedFault::Panic, 1), (InjectedFault::Timeout, 0)] {
        let cluster = start();
        cluster.inject("status", fault);
        cluster
            .wait_for("event SuccessfulRescale: New size: 3")
            .await;
        cluster.wait_for(SETTLED).await;
        assert_eq!(cluster.runner.panic_counter("scaling-worker").get(), panics);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_leaves_a_true_status_alone_until_its_heartbeat() {
    let cluster = start();
    cluster.wait_for(SETTLED).await;
    let written = cluster.writes("status").len();
    cluster.set_leading(false);
    sleep(Duration::from_secs(1)).await;
    cluster.set_leading(true);
    sleep(Duration::from_mins(2)).await;
    assert_eq!(cluster.writes("status").len(), written);
    sleep(Duration::from_secs(182)).await;
    assert!(cluster.writes("status").len() > written);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_stays_behind_shows_in_the_status() {
    let cluster = start();
    cluster.wait_for(SETTLED).await;
    let deployments = cluster
        .cache
        .workloads
        .of_kind(ObjectKind::Deployment)
        .unwrap();
    deployments.status.set_fresh(false);
    cluster.wait_for("status of web: FailedWatch").await;
    deployments.status.set_fresh(true);
    sleep(Duration::from_secs(3)).await;
    assert!(
        cluster
            .writes("status")
            .last()
            .unwrap()
            .starts_with(SETTLED)
    );
}

#[tokio::test(start_paused = true)]
async fn an_autoscaler_that_is_created_during_a_pause_shows_it() {
    let cluster = start();
    cluster.cache.pods.status.set_fresh(false);
    cluster.wait_for("status of web: FailedWatch").await;
    let web = cluster.cache.autoscalers.get(Some("shop"), "web").unwrap();
    cluster.cache.autoscalers.upsert(Autoscaler {
        name: "new".into(),
        status: StoredStatus::default(),
        ..Arc::unwrap_or_clone(web)
    });
    cluster.wait_for("status of new: FailedWatch").await;
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_corrects_the_end_of_a_window() {
    let cluster = start();
    cluster.set_deployment("web", 5);
    let held = "status of web: ScaleDownStabilized";
    cluster.wait_for(held).await;
    cluster.set_leading(false);
    sleep(Duration::from_secs(1)).await;
    let written = cluster.writes(held).len();
    cluster.set_leading(true);
    sleep(Duration::from_secs(16)).await;
    assert!(cluster.writes(held).len() > written);
}
