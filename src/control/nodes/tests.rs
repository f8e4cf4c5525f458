use std::{sync::Arc, time::Duration};

use prometheus_client::registry::Registry;
use tokio::time::sleep;

use super::{Metrics, NodeScalingController, NodeScalingSettings};
use crate::{
    cluster::NodeGroupCache,
    control::rescales::Rescales,
    model::{Controller, Pod, Scheduling, node_group::GroupFilters},
    policy::nodes::tests::world::{World, pod},
    store::Store,
    testing::{FakeCluster, InjectedFault},
};

/// With an empty group `a`, and an unschedulable pod that would fit its nodes.
fn start() -> Arc<FakeCluster> {
    let (cluster, world, node_groups) = (
        FakeCluster::new(),
        World::new(&[("a", 4)]),
        NodeGroupCache::default(),
    );
    node_groups.groups.upsert((*world.facts.groups[0]).clone());
    node_groups.sets.upsert((*world.facts.sets[0]).clone());
    for status in node_groups.watch_statuses() {
        status.mark_listed();
    }
    let cache = &cluster.cache;
    cache.pods.upsert(Pod {
        scheduling: Scheduling::Refused,
        ..pod(1000)
    });
    let controller = NodeScalingController {
        nodes: cache.nodes.clone(),
        pods: cache.pods.clone(),
        daemon_sets: cache.daemon_sets.clone(),
        budgets: cache.budgets.clone(),
        node_groups,
        store: Arc::new(Store::new(Duration::from_mins(1))),
        client: cluster.clone(),
        group_client: cluster.clone(),
        gate: cluster.gate(Controller::Nodes),
        settings: NodeScalingSettings {
            filters: GroupFilters(Vec::new()),
            scan_interval: Duration::from_secs(10),
            rules: world.rules,
        },
        metrics: Metrics::register(&mut Registry::default()),
        rescales: Rescales::default(),
    };
    tokio::spawn(controller.run(cluster.runner.clone()));
    cluster
}

#[tokio::test(start_paused = true)]
async fn the_group_grows_after_a_panic() {
    let cluster = start();
    cluster.inject("resize", InjectedFault::Panic);
    cluster.wait_for("resize a to 1").await;
    assert_eq!(cluster.runner.panic_counter("controller").get(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_back_off_holds_across_a_failed_watch() {
    let cluster = start();
    cluster.inject("resize", InjectedFault::Timeout);
    cluster.wait_for("event Failed").await;
    cluster.cache.pods.status.set_fresh(false);
    sleep(Duration::from_secs(1)).await;
    cluster.cache.pods.status.set_fresh(true);
    assert!(cluster.wait_for("resize a to 1").await >= Duration::from_secs(29));
}
