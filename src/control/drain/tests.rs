use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::{DrainController, DrainMetrics};
use crate::{
    cluster::from_json,
    model::{Controller, WallTime, keys},
    policy::drain::DrainConfig,
    testing::{FakeCluster, InjectedFault},
};

/// With the pod `web` on the node `a`, whose machine ends in ten minutes if it has a notice.
fn start(has_notice: bool, pod_labels: &Value) -> Arc<FakeCluster> {
    let cluster = FakeCluster::new();
    let notice =
        has_notice.then(|| json!({keys::TERMINATES_AT: WallTime::now() + Duration::from_mins(10)}));
    let metadata = json!({"name": "a", "uid": "a", "annotations": notice.unwrap_or(json!({}))});
    cluster
        .cache
        .nodes
        .upsert(from_json(json!({"metadata": metadata})));
    cluster.cache.pods.upsert(from_json(json!({
        "metadata": {"namespace": "shop", "name": "web", "uid": "web", "labels": pod_labels},
        "spec": {"nodeName": "a"},
    })));
    let rules = DrainConfig {
        lead_time: Duration::from_hours(1),
        max_concurrent: 1,
        system_grace: Duration::ZERO,
        excluded: Vec::new(),
        own_namespace: "ops".into(),
    };
    let (client, gate) = (cluster.clone(), cluster.gate(Controller::Drain));
    let controller = DrainController::new(
        &cluster.cache,
        client,
        gate,
        rules,
        None,
        DrainMetrics::default(),
    );
    tokio::spawn(controller.run(cluster.runner.clone()));
    cluster
}

#[tokio::test(start_paused = true)]
async fn the_node_is_drained_after_a_panic() {
    let cluster = start(true, &json!({}));
    cluster.inject("evict", InjectedFault::Panic);
    cluster.wait_for("event Drained").await;
    assert_eq!(cluster.writes("evict"), ["evict web"]);
    assert_eq!(cluster.runner.panic_counter("node-drain").get(), 1);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_while_the_watch_of_nodes_is_behind() {
    let cluster = start(true, &json!({}));
    cluster.cache.nodes.status.set_fresh(false);
    sleep(Duration::from_mins(1)).await;
    assert!(cluster.writes("").is_empty());
    cluster.cache.nodes.status.set_fresh(true);
    cluster.wait_for("event Drained").await;
}

#[tokio::test(start_paused = true)]
async fn a_detached_pod_is_put_back_once_the_lease_is_held() {
    let cluster = start(false, &json!({keys::DETACHED: "1"}));
    cluster.set_leading(false);
    sleep(Duration::from_mins(1)).await;
    assert!(cluster.writes("").is_empty());
    cluster.set_leading(true);
    cluster.wait_for("reattach web").await;
}
