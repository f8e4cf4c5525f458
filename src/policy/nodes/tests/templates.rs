use std::sync::Arc;

use serde_json::json;

use super::simulated_cluster::*;
use crate::{
    cluster::from_json,
    model::{Quantity, placement::StorageLists},
    policy::nodes::NodeScalingHistory,
};

fn scale_to_zero(cluster: &mut SimulatedCluster) {
    cluster.group("a").replicas = 0;
    cluster.delete_all_instances();
}

#[test]
fn a_taint_that_was_added_by_hand_does_not_keep_an_empty_group_from_growing() {
    for is_restarted in [false, true] {
        let mut cluster = SimulatedCluster::running(&[&[]]);
        assert_eq!(cluster.step(), NOTHING);
        cluster.node("a-0").taints = [taint("maintenance")].into();
        if is_restarted {
            cluster.history = NodeScalingHistory::default();
        }
        assert_eq!(cluster.step(), NOTHING);
        let ready = cluster.node("a-0").readiness.take();
        assert_eq!(cluster.step(), NOTHING);
        cluster.node("a-0").readiness = ready;
        assert_eq!(cluster.step(), NOTHING);
        scale_to_zero(&mut cluster);
        cluster.add_unschedulable(1, &pod(100));
        assert_eq!(cluster.step(), ["grow a by 1"]);
    }
}

#[test]
fn a_taint_that_a_node_joined_with_is_expected_of_the_next_unless_a_flag_names_it() {
    for (is_status, expected) in [(false, &[][..]), (true, &["grow a by 1"])] {
        let mut cluster = SimulatedCluster::new(&[("a", 4)]);
        cluster
            .config
            .taints
            .status
            .extend(is_status.then(|| "dedicated".into()));
        cluster.add_unschedulable(1, &pod(100));
        assert_eq!(cluster.step(), ["grow a by 1"]);
        cluster.boot();
        cluster.node("a-0").taints = [taint("dedicated")].into();
        assert_eq!(cluster.step(), expected);
        scale_to_zero(&mut cluster);
        assert_eq!(cluster.step(), expected);
    }
}

#[test]
fn a_node_with_a_startup_taint_is_waited_for() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    cluster.config.taints.startup.push("setting-up".into());
    cluster.add_unschedulable(1, &pod(100));
    assert_eq!(cluster.step(), ["grow a by 1"]);
    cluster.boot();
    cluster.node("a-0").taints = [taint("setting-up")].into();
    assert_eq!(cluster.step_after(MINUTE), NOTHING);
    assert_eq!(cluster.blocked, "");
}

#[test]
fn an_unknown_disk_size_is_learnt_from_the_first_node() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    let needing = |disk: &str| {
        pod_with(0, |it| {
            it["spec"]["containers"][0]["resources"]["requests"] =
                json!({"ephemeral-storage": disk});
        })
    };
    cluster.add_unschedulable(1, &needing("50Mi"));
    assert_eq!(cluster.step(), ["grow a by 1"]);
    cluster.boot();
    (cluster.node("a-0").allocatable).set("ephemeral-storage", Quantity::from_units(1 << 30));
    cluster.add_unschedulable(1, &needing("2Gi"));
    assert_eq!(cluster.step(), NOTHING);
    cluster.assert_blocked_by("a node of a has too little ephemeral-storage");
}

#[test]
fn declared_features_are_learnt_from_the_first_node() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    let needy = pod_with(100, |it| {
        it["spec"]["containers"][0]["restartPolicyRules"] =
            json!([{"action": "RestartAllContainers"}]);
    });
    cluster.add_unschedulable(1, &needy);
    assert_eq!(cluster.step(), ["grow a by 1"]);
    cluster.boot();
    cluster.node("a-0").declared_features = Some(Box::default());
    assert_eq!(cluster.step(), NOTHING);
    cluster.assert_blocked_by("a node of a does not declare the feature");
}

#[test]
fn a_new_node_is_waited_for_until_it_has_a_required_csi_driver() {
    let mut cluster = SimulatedCluster::running(&[&[4000]]);
    let lists = StorageLists {
        claims: vec![Arc::new(from_json(json!({
            "metadata": {"namespace": "shop", "name": "data"},
            "spec": {"storageClassName": "fast"},
        })))],
        classes: vec![Arc::new(from_json(json!({
            "metadata": {"name": "fast"},
            "provisioner": "csi.test",
            "volumeBindingMode": "WaitForFirstConsumer",
        })))],
        drivers: vec![Arc::new(from_json(json!({
            "metadata": {"name": "csi.test"},
            "spec": {"preventPodSchedulingIfMissing": true},
        })))],
        nodes: vec![Arc::new(from_json(json!({
            "metadata": {"name": "a-0"},
            "spec": {"drivers": [{"name": "csi.test"}]},
        })))],
        ..StorageLists::default()
    };
    cluster.input.placement.storage = Ok(lists.into());
    let mounting = pod_with(1000, |it| {
        it["spec"]["volumes"] = json!([{"persistentVolumeClaim": {"claimName": "data"}}]);
    });
    cluster.add_unschedulable(1, &mounting);
    assert_eq!(cluster.step(), ["grow a by 1"]);
    cluster.boot();
    assert_eq!(cluster.step_after(MINUTE), NOTHING);
}
