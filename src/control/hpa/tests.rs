use std::{sync::Arc, time::Duration};

use plimsoll_lab::objects;
use serde_json::json;
use tokio::time::sleep;

use super::{AcceleratedHpas, AccelerationMetrics, HpaOwner, metrics::RaiseResult};
use crate::{
    cluster::from_json,
    engine::ScalingEngine,
    model::{Controller, scaling::Replicas},
    store::MetricStore,
    testing::{ConstantSource, FakeCluster, InjectedFault},
};

fn set_hpa(cluster: &FakeCluster, annotation: &str, desired: Replicas) {
    let mut hpa = objects::hpa("shop", "web", &[objects::service_metric("web", "queue", 1)]);
    hpa["metadata"]["annotations"] = json!({"plimsoll.dev/accelerate": annotation});
    hpa["status"] = json!({"desiredReplicas": desired, "conditions": [{"type": "ScalingActive", "status": "True"}]});
    cluster.cache.hpas.upsert(from_json(hpa));
}

/// With a Deployment of 2 replicas, whose HPA's metric calls for `wanted`.
fn start(annotation: &str, wanted: i64) -> (Arc<FakeCluster>, AccelerationMetrics) {
    let (cluster, metrics) = (FakeCluster::new(), AccelerationMetrics::default());
    cluster.set_deployment("web", 2);
    set_hpa(&cluster, annotation, 2);
    let hpas = AcceleratedHpas::new(&cluster.cache, <_>::default());
    let gate = hpas.require_watches(cluster.gate(Controller::Autoscaler));
    let store = Arc::new(MetricStore::new(Duration::from_secs(15)));
    let owner = Arc::new(HpaOwner::new(
        hpas,
        store,
        cluster.clone(),
        gate.clone(),
        metrics.clone(),
    ));
    let engine = ScalingEngine {
        name: "test",
        owner: owner.clone(),
        sources: vec![Box::new(ConstantSource(wanted))],
        nodes: cluster.cache.nodes.clone(),
        workloads: cluster.cache.workloads.clone(),
        client: cluster.clone(),
        gate,
    };
    tokio::spawn(super::run(owner, engine, cluster.runner.clone()));
    (cluster, metrics)
}

#[tokio::test(start_paused = true)]
async fn samples_are_held_from_before_a_raise_until_the_hpa_wants_that_count() {
    let (cluster, metrics) = start("true", 4);
    cluster
        .wait_for("event AcceleratedRescale: New size: 4")
        .await;
    assert_eq!(
        cluster.writes("")[..2],
        ["hold samples of web for 4", "scale web to 4"]
    );
    sleep(Duration::from_secs(10)).await;
    assert_eq!(cluster.writes("release"), [""; 0]);
    set_hpa(&cluster, "true", 4);
    cluster.wait_for("release samples of web").await;
    assert!((10.0..12.0).contains(&metrics.seconds_gained(RaiseResult::Raised)));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_raised_until_its_samples_are_held() {
    for (fault, panics) in [(InjectedFault::Panic, 1), (InjectedFault::Timeout, 0)] {
        let (cluster, _) = start("true", 4);
        cluster.inject("hold", fault);
        cluster.wait_for("scale web to 4").await;
        let mut writes = cluster.writes("");
        writes.retain(|it| it.starts_with("hold") || it.starts_with("scale"));
        assert_eq!(writes, ["hold samples of web for 4", "scale web to 4"]);
        assert_eq!(cluster.runner.panic_counter("scaling-worker").get(), panics);
    }
}

#[tokio::test(start_paused = true)]
async fn it_never_scales_down_and_a_dry_run_reports_once() {
    for (annotation, wanted, events) in [("true", 1, 0), ("false", 4, 0), ("dry-run", 4, 1)] {
        let (cluster, _) = start(annotation, wanted);
        sleep(Duration::from_secs(50)).await;
        assert_eq!(
            cluster.writes("event AcceleratedRescaleDryRun").len(),
            events
        );
        sleep(Duration::from_mins(6)).await;
        assert_eq!(
            [cluster.writes("scale"), cluster.writes("hold")],
            [[""; 0]; 2]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_invalid_value_is_reported_and_opting_out_removes_the_report() {
    let (cluster, _) = start("ture", 4);
    cluster
        .wait_for("acceleration of web: Inactive InvalidValue")
        .await;
    cluster.wait_for("event NotAccelerated").await;
    set_hpa(&cluster, "false", 2);
    cluster.wait_for("delete acceleration of web").await;
}
