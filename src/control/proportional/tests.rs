use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;
use tokio::{sync::watch, time::sleep};

use super::{ProportionalController, ProportionalSettings};
use crate::{
    cluster::{WatchStatus, from_json},
    control::rescales::RescaleCounter,
    model::{Controller, Selector},
    testing::{FakeCluster, InjectedFault},
};

fn add_node(cluster: &FakeCluster, name: &str) {
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    cluster.cache.nodes.upsert(from_json(
        json!({"metadata": {"name": name}, "status": ready}),
    ));
}

/// With one node, and a Deployment of 5 that should have one replica for each.
fn start() -> Arc<FakeCluster> {
    let (cluster, config_map_status) = (FakeCluster::new(), WatchStatus::default());
    add_node(&cluster, "a");
    cluster.set_deployment("dns", 5);
    config_map_status.mark_initial_list_done();
    let data = [("linear".to_owned(), r#"{"nodesPerReplica": 1}"#.to_owned())];
    let config_map = ConfigMap {
        data: Some(data.into()),
        ..ConfigMap::default()
    };
    let (config_maps, config_map) = watch::channel(Some(config_map));
    let controller = ProportionalController {
        nodes: cluster.cache.nodes.clone(),
        config_map,
        config_map_status,
        client: cluster.clone(),
        gate: cluster.gate(Controller::Proportional),
        settings: ProportionalSettings {
            namespace: "shop".into(),
            config_map: "dns".into(),
            targets: vec!["deployment/dns".parse().unwrap()],
            defaults: None,
            nodes: Selector::default(),
            poll_period: Duration::from_secs(10),
        },
        rescales: RescaleCounter::default(),
    };
    let run = controller.run(cluster.runner.clone());
    tokio::spawn(async move { tokio::join!(run, config_maps.closed()) });
    cluster
}

#[tokio::test(start_paused = true)]
async fn the_target_is_scaled_after_a_panic() {
    let cluster = start();
    cluster.inject("scale", InjectedFault::Panic);
    cluster.wait_for("scale dns to 1").await;
    assert_eq!(cluster.runner.panic_counter("controller").get(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_node_counts_at_once_but_not_while_its_watch_is_behind() {
    let cluster = start();
    cluster.wait_for("scale dns to 1").await;
    add_node(&cluster, "b");
    assert!(cluster.wait_for("scale dns to 2").await < Duration::from_secs(1));
    cluster.cache.nodes.status.set_fresh(false);
    add_node(&cluster, "c");
    sleep(Duration::from_mins(1)).await;
    assert_eq!(cluster.writes("scale").len(), 2);
    cluster.cache.nodes.status.set_fresh(true);
    cluster.wait_for("scale dns to 3").await;
}
