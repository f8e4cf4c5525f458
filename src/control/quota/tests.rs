use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::json;

use super::QuotaController;
use crate::{
    cluster::from_json,
    model::{Controller, quota::QuotaConfig},
    testing::{FakeCluster, InjectedFault},
};

/// With a claim that fits in each of the namespaces `a` and `b`.
fn start() -> Arc<FakeCluster> {
    let cluster = FakeCluster::new();
    let (quota, capacity) = (&cluster.cache.quota, "{cpu: 100, memory: 100Gi}");
    let data = BTreeMap::from([("capacity".to_owned(), capacity.to_owned())]);
    quota.set_config(QuotaConfig::parse(&data).unwrap().0);
    for namespace in ["a", "b"] {
        quota
            .namespaces
            .upsert(from_json(json!({"metadata": {"name": namespace}})));
        quota.claims.upsert(from_json(json!({
            "metadata": {"namespace": namespace, "name": "more", "uid": namespace},
            "spec": {"cpu": "1", "memory": "1Gi"},
        })));
    }
    let controller = QuotaController {
        quota: quota.clone(),
        nodes: cluster.cache.nodes.clone(),
        pods: cluster.cache.pods.clone(),
        client: cluster.clone(),
        gate: cluster.gate(Controller::Quota),
        lease_namespace: "ops".into(),
        counters: Arc::default(),
    };
    tokio::spawn(controller.run(cluster.runner.clone()));
    cluster
}

#[tokio::test(start_paused = true)]
async fn claims_are_granted_after_a_panic() {
    let cluster = start();
    cluster.inject("limit", InjectedFault::Panic);
    cluster.wait_for("delete claim in b").await;
    assert_eq!(cluster.writes("limit"), ["limit a", "limit b"]);
    assert_eq!(cluster.runner.panic_counter("controller").get(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_is_cancelled_and_holds_up_only_its_namespace() {
    let cluster = start();
    cluster.inject("limit a", InjectedFault::Timeout);
    assert_eq!(cluster.wait_for("delete claim in b").await, Duration::ZERO);
    assert_eq!(cluster.writes("bump"), ["bump the quota's version in a"]);
    assert!(cluster.wait_for("delete claim in a").await >= Duration::from_secs(5));
}
