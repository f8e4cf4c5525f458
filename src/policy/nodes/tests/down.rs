use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::simulated_cluster::*;
use crate::{
    model::{DisruptionBudget, Quantity, Selector, node_group::DeleteRequester},
    policy::nodes::NodeScalingHistory,
};

const SECOND: Duration = Duration::from_secs(1);
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

fn add_budget(cluster: &mut SimulatedCluster, allowed: usize) {
    cluster.input.budgets.push(Arc::new(DisruptionBudget {
        namespace: "shop".into(),
        name: "web".into(),
        selector: Some(Selector::default()),
        disruptions_allowed: allowed,
    }));
}

/// `a-1` has been tainted, and has one pod.
fn with_removal_begun() -> SimulatedCluster {
    let mut cluster = SimulatedCluster::running(&[&[2500], &[1000]]);
    assert_eq!(cluster.after_idling(), ["retire a-1"]);
    cluster
}

#[test]
fn a_node_is_tainted_then_drained_and_then_its_instance_goes() {
    let mut cluster = with_removal_begun();
    assert_eq!(cluster.step_after(SECOND), NOTHING);
    assert_eq!(cluster.step_after(SECOND * 4), ["evict 1 from a-1"]);
    assert_eq!(cluster.step_after(SECOND), NOTHING);
    cluster.node_info("a-1").pods.clear();
    assert_eq!(cluster.step(), ["shrink a to 1 without a-1"]);
    cluster.history = NodeScalingHistory::default();
    assert_eq!(cluster.step(), NOTHING);
}

#[test]
fn requests_and_usage_must_both_stay_low_for_the_whole_time() {
    let spikes: [fn(&mut SimulatedCluster); 3] = [
        |cluster| cluster.add_running("a-1", pod(1001)),
        |cluster| cluster.node_info("a-1").usage.as_mut().unwrap().cpu.0 = 2001,
        |cluster| cluster.node_info("a-1").usage = None,
    ];
    for spike in spikes {
        let mut cluster = SimulatedCluster::running(&[&[2500], &[1000]]);
        let usage = cluster.node_info("a-1").usage;
        assert_eq!(cluster.step(), NOTHING);
        spike(&mut cluster);
        assert_eq!(cluster.step_after(MINUTE * 5), NOTHING);
        cluster.node_info("a-1").usage = usage;
        cluster.node_info("a-1").pods.truncate(1);
        assert_eq!(cluster.step_after(MINUTE), NOTHING);
        assert_eq!(cluster.step_after(MINUTE * 9), NOTHING);
        assert_eq!(cluster.step_after(MINUTE), ["retire a-1"]);
    }
}

#[test]
fn on_a_node_with_gpus_only_their_requests_count() {
    let mut cluster = SimulatedCluster::running(&[&[1000, 1500], &[]]);
    (cluster.node("a-0").allocatable).set("nvidia.com/gpu", Quantity::from_units(1));
    cluster.node("a-1").is_scale_down_disabled = true;
    assert_eq!(cluster.after_idling(), ["retire a-0"]);
}

#[test]
fn each_of_cluster_autoscalers_blockers_holds_unless_the_pod_waives_it() {
    type Edit = fn(&mut Value);
    let cases: [(Edit, &str); 4] = [
        (
            |it| it["metadata"]["ownerReferences"] = json!([]),
            "has no controller",
        ),
        (
            |it| it["metadata"]["namespace"] = "kube-system".into(),
            "is under 1h0m0s old",
        ),
        (
            |it| it["spec"]["volumes"] = json!([{"name": "a", "emptyDir": {}}]),
            "has local storage",
        ),
        (
            |it| it["metadata"]["annotations"] = json!({SAFE_TO_EVICT: "false"}),
            "is annotated",
        ),
    ];
    for (edit, words) in cases {
        let mut cluster = SimulatedCluster::running(&[&[2500], &[]]);
        cluster.add_running("a-1", pod_with(100, edit));
        assert_eq!(cluster.after_idling(), NOTHING);
        cluster.assert_blocked_by(words);

        cluster.node_info("a-1").pods.clear();
        let waived = pod_with(100, |it| {
            edit(it);
            it["metadata"]["annotations"] = json!({SAFE_TO_EVICT: "true"});
        });
        cluster.add_running("a-1", waived);
        assert_eq!(cluster.step(), ["retire a-1"]);
    }
}

#[test]
fn every_other_scale_down_blocker_is_reported() {
    type Change = fn(&mut SimulatedCluster);
    let cases: [(Change, &str); 10] = [
        (
            |it| it.instance("a-0").delete_requester = Some(DeleteRequester::Other),
            "would delete a-0",
        ),
        (
            |it| it.node("a-1").is_scale_down_disabled = true,
            "annotated scale-down-disabled",
        ),
        (|it| add_budget(it, 0), "the PodDisruptionBudget web"),
        (
            |it| (0..2).for_each(|_| add_budget(it, 1)),
            "several disruption budgets",
        ),
        (
            |it| it.add_running("a-1", pod_with(1, with_inline_disk)),
            "which Plimsoll does not simulate",
        ),
        (
            |it| it.node("a-0").is_cordoned = true,
            "fits on no other node",
        ),
        (
            |it| it.node_info("a-1").usage = None,
            "its usage is not known",
        ),
        (|it| it.options("a").min = 2, "at its minimum size"),
        (
            |it| it.group("a").replicas = 1,
            "adding or deleting an instance",
        ),
        (|it| it.group("a").is_rolling_out = true, "rolling out"),
    ];
    for (change, words) in cases {
        let mut cluster = SimulatedCluster::running(&[&[2500], &[1000]]);
        change(&mut cluster);
        assert_eq!(cluster.after_idling(), NOTHING, "{words}");
        cluster.assert_blocked_by(words);
    }
}

#[test]
fn daemon_pods_do_not_keep_a_node_and_empty_nodes_go_together() {
    let mut cluster = SimulatedCluster::running(&[&[], &[], &[]]);
    cluster.options("a").min = 1;
    let daemon = pod_with(100, |it| {
        it["metadata"]["ownerReferences"][0]["kind"] = "DaemonSet".into();
        it["spec"]["volumes"] = json!([{"hostPath": {}}]);
    });
    for node in ["a-0", "a-1", "a-2"] {
        cluster.add_running(node, daemon.clone());
    }
    assert_eq!(cluster.after_idling(), ["retire a-0", "retire a-1"]);
    assert_eq!(
        cluster.step_after(SECOND * 5),
        ["shrink a to 1 without a-0 a-1"]
    );
}

#[test]
fn two_removals_never_reserve_the_same_capacity_or_the_same_eviction() {
    for (busy, allowed, expected) in [(2001, 2, 2), (3100, 2, 1), (2001, 1, 1)] {
        let mut cluster = SimulatedCluster::running(&[&[busy], &[900], &[900]]);
        cluster.config.max_drain_parallelism = 2;
        add_budget(&mut cluster, allowed);
        assert_eq!(cluster.after_idling().len(), expected, "{busy} {allowed}");
    }
    let mut cluster = SimulatedCluster::running(&[&[1000], &[1000]]);
    cluster.config.max_drain_parallelism = 2;
    assert_eq!(cluster.after_idling(), ["retire a-0"]);
    assert_eq!(cluster.step(), NOTHING);
}

#[test]
fn nothing_shrinks_while_pods_wait_for_a_group_that_could_take_them() {
    let mut cluster = SimulatedCluster::running(&[&[2500], &[1000]]);
    cluster.options("a").max = 2;
    cluster.add_unschedulable(1, &pod(3500));
    assert_eq!(cluster.after_idling(), NOTHING);
    cluster.assert_blocked_by("a-1: pods are waiting for more nodes");
    cluster.input.unscheduled_pods.clear();
    cluster.add_unschedulable(1, &pod(99_000));
    assert_eq!(cluster.step(), ["retire a-1"]);
}

#[test]
fn nothing_shrinks_while_many_nodes_are_unready() {
    let mut cluster = SimulatedCluster::running(&[&[][..]; 8]);
    for node in ["a-0", "a-1", "a-2", "a-3"] {
        cluster.node(node).readiness = None;
    }
    assert_eq!(cluster.after_idling(), NOTHING);
    cluster.assert_blocked_by("many nodes are not Ready");
}

#[test]
fn a_removal_goes_on_while_pods_wait_that_could_not_use_the_node() {
    let mut cluster = SimulatedCluster::new(&[("a", 4), ("b", 4)]);
    cluster.group("a").replicas = 2;
    cluster.boot();
    cluster.add_running("a-0", pod(2500));
    cluster.add_running("a-1", pod(1000));
    cluster.advance(MINUTE * 60);
    assert_eq!(cluster.after_idling(), ["retire a-1"]);
    let elsewhere = pod_with(1000, |it| it["spec"]["nodeSelector"]["group"] = "b".into());
    cluster.add_unschedulable(1, &elsewhere);
    assert_eq!(
        cluster.step_after(SECOND * 5),
        ["grow b by 1", "evict 1 from a-1"]
    );
}

#[test]
fn a_removal_is_aborted_when_its_conditions_no_longer_hold() {
    type Change = fn(&mut SimulatedCluster);
    let cases: [(Change, &str); 5] = [
        (
            |it| it.advance(MINUTE * 3),
            "its pods did not leave in time",
        ),
        (
            |it| it.add_running("a-0", pod(1000)),
            "shop/pod-2 fits on no other node",
        ),
        (
            |it| it.add_unschedulable(1, &pod(3000)),
            "pods are waiting for more nodes",
        ),
        (
            |it| it.group("a").is_paused = true,
            "its group may no longer be resized",
        ),
        (
            |it| it.input.groups.clear(),
            "its group may no longer be resized",
        ),
    ];
    for (change, reason) in cases {
        let mut cluster = with_removal_begun();
        change(&mut cluster);
        assert_eq!(cluster.step(), [format!("restore a-1: {reason}")]);
        assert_eq!(cluster.step(), NOTHING);
    }
}

#[test]
fn a_removal_that_a_crash_interrupted_is_undone_and_its_node_counts_as_capacity() {
    for marked_by in [None, Some(DeleteRequester::Plimsoll)] {
        let mut cluster = with_removal_begun();
        cluster.instance("a-1").delete_requester = marked_by;
        cluster.history = NodeScalingHistory::default();
        cluster.add_unschedulable(1, &pod(3000));
        assert_eq!(cluster.step(), ["restore a-1: its removal was interrupted"]);
        assert_eq!(cluster.instance("a-1").delete_requester, None);
        assert_eq!(cluster.step(), NOTHING);
    }
}

#[test]
fn a_drained_node_waits_while_another_instance_is_being_deleted() {
    let mut cluster = SimulatedCluster::running(&[&[2500], &[], &[2500]]);
    assert_eq!(cluster.after_idling(), ["retire a-1"]);
    cluster.instance("a-2").is_deleting = true;
    assert_eq!(cluster.step_after(MINUTE), NOTHING);
    cluster.instance("a-2").is_deleting = false;
    assert_eq!(cluster.step(), ["shrink a to 2 without a-1"]);
}

#[test]
fn the_taint_stays_in_a_group_that_has_not_opted_in() {
    let mut cluster = with_removal_begun();
    (cluster.history, cluster.group("a").options) = (NodeScalingHistory::default(), Ok(None));
    assert_eq!(cluster.step(), NOTHING);
}

#[test]
fn a_large_daemon_pod_keeps_no_empty_node_and_by_the_flag_no_other() {
    let daemon = pod_with(2500, |it| {
        it["metadata"]["ownerReferences"][0]["kind"] = "DaemonSet".into();
    });
    for (pods, is_ignored, is_removed) in [
        (&[][..], false, true),
        (&[700], false, false),
        (&[700], true, true),
        (&[800], true, false),
    ] {
        let mut cluster = SimulatedCluster::running(&[&[2500], pods]);
        cluster.config.ignore_daemon_set_requests = is_ignored;
        cluster.add_running("a-1", daemon.clone());
        cluster.node_info("a-1").usage.as_mut().unwrap().cpu.0 = 2600;
        assert_eq!(
            cluster.after_idling(),
            Vec::from_iter(is_removed.then_some("retire a-1"))
        );
    }
}

#[test]
fn a_delay_deletion_annotation_holds_a_drained_node_for_a_while() {
    let mut cluster = with_removal_begun();
    cluster.node("a-1").delays_deletion = true;
    cluster.node_info("a-1").pods.clear();
    assert_eq!(cluster.step_after(MINUTE), NOTHING);
    assert_eq!(
        cluster.step_after(MINUTE * 2),
        ["shrink a to 1 without a-1"]
    );
}
