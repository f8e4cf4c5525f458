use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::simulated_cluster::*;
use crate::{
    cluster::from_json,
    model::{Node, PodDeletion, Quantity, Resources, SchedulingStatus, keys},
    policy::nodes::NodeScalingHistory,
};

#[test]
fn a_scale_up_happens_once_even_if_the_history_is_lost() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    cluster.add_unschedulable(5, &pod(1500));
    assert_eq!(cluster.step(), ["grow a by 3"]);
    for stage in [
        |_: &mut SimulatedCluster| (),
        SimulatedCluster::create_instances,
        SimulatedCluster::boot,
    ] {
        stage(&mut cluster);
        assert_eq!(cluster.step_after(MINUTE), NOTHING);
        cluster.history = NodeScalingHistory::default();
        assert_eq!(cluster.step(), NOTHING);
    }
}

#[test]
fn the_group_that_wastes_least_comes_first_and_the_next_takes_the_rest() {
    let mut cluster = SimulatedCluster::new(&[("large", 16), ("odd", 5), ("snug", 3)]);
    cluster.options("snug").max = 2;
    cluster.add_unschedulable(7, &pod(1500));
    assert_eq!(cluster.step(), ["grow odd by 1", "grow snug by 2"]);
}

#[test]
fn constrained_pods_go_first_and_others_use_what_they_leave() {
    let mut cluster = SimulatedCluster::new(&[("any", 2), ("chosen", 8)]);
    cluster.add_unschedulable(3, &pod(2000));
    let constrained = pod_with(100, |it| {
        it["spec"]["nodeSelector"] = json!({"group": "chosen"});
    });
    cluster.add_unschedulable(1, &constrained);
    assert_eq!(cluster.step(), ["grow chosen by 1"]);
}

#[test]
fn gpu_nodes_are_added_only_for_gpu_pods_and_their_devices_are_awaited() {
    let mut cluster = SimulatedCluster::new(&[("gpu", 4), ("plain", 4)]);
    (cluster.options("gpu").capacity).set("a.io/gpu", Quantity::from_units(1));
    cluster.add_unschedulable(1, &pod(4000));
    let requests = json!([{"resources": {"requests": {"cpu": "1", "a.io/gpu": "1"}}}]);
    cluster.add_unschedulable(2, &pod_with(0, |it| it["spec"]["containers"] = requests));
    assert_eq!(cluster.step(), ["grow gpu by 2", "grow plain by 1"]);
    cluster.boot();
    cluster.node("gpu-0").allocatable = size(4, 16);
    assert_eq!(cluster.step_after(MINUTE), NOTHING);
    assert_eq!(cluster.step_after(MINUTE), NOTHING);
}

#[test]
fn daemon_sets_pod_limits_ports_and_anti_affinity_all_limit_packing() {
    let daemon_set = |selector| {
        let container = json!({"name": "a", "resources": {"requests": {"cpu": "1100m"}}});
        let spec = json!({"nodeSelector": selector, "containers": [container]});
        Arc::new(from_json(
            json!({"metadata": {}, "spec": {"template": {"spec": spec}}}),
        ))
    };
    let port = json!([{"containerPort": 80, "hostPort": 80}]);
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {}});
    let apart =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let plain = || pod(1500);
    for (daemon_set, places, pod, nodes) in [
        (Some(daemon_set(json!({"group": "b"}))), 110, plain(), 2),
        (Some(daemon_set(json!({}))), 110, plain(), 4),
        (None, 1, plain(), 4),
        (
            None,
            110,
            pod_with(1, |it| it["spec"]["containers"][0]["ports"] = port),
            4,
        ),
        (
            None,
            110,
            pod_with(1, |it| it["spec"]["affinity"] = apart),
            4,
        ),
    ] {
        let mut cluster = SimulatedCluster::new(&[("a", 4)]);
        cluster.input.daemon_sets.extend(daemon_set);
        cluster.options("a").capacity.pods = places;
        cluster.add_unschedulable(4, &pod);
        assert_eq!(cluster.step(), [format!("grow a by {nodes}")]);
    }
}

#[test]
fn expendable_queued_and_gated_pods_get_no_node() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    cluster.add_unschedulable(
        1,
        &pod_with(100, |it| it["spec"]["priority"] = (-11).into()),
    );
    for scheduling in [SchedulingStatus::Queued, SchedulingStatus::Gated] {
        let mut pod = pod(100);
        pod.scheduling = scheduling;
        cluster.input.unscheduled_pods.push(pod.into());
    }
    assert_eq!(cluster.step(), NOTHING);
}

#[test]
fn a_pod_that_fits_no_group_gets_a_reason_for_each() {
    let names = ["blank", "full", "paused", "small", "tainted", "unmanaged"];
    let mut cluster =
        SimulatedCluster::new(&names.map(|it| (it, if it == "small" { 1 } else { 4 })));
    cluster.options("blank").capacity = Resources::default();
    cluster.options("full").max = 0;
    cluster.group("paused").is_paused = true;
    cluster.options("tainted").taints = vec![taint("gpu")];
    cluster.group("unmanaged").options = Ok(None);
    cluster.add_unschedulable(1, &pod(2000));
    assert_eq!(cluster.step(), NOTHING);
    cluster.assert_blocked_by("pod-1: no node group can take this pod: blank has no node to use");
    cluster.assert_blocked_by(
        "full is at its maximum size; paused is paused; a node of small has too little cpu; \
         a node of tainted has the taint gpu:NoSchedule\n",
    );
}

#[test]
fn a_real_node_corrects_the_annotations_also_once_it_is_gone() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    cluster.add_unschedulable(1, &pod(3950));
    assert_eq!(cluster.step(), ["grow a by 1"]);
    cluster.boot();
    cluster.node("a-0").allocatable.cpu.0 = 3900;
    assert_eq!(cluster.step(), NOTHING);
    cluster.group("a").replicas = 0;
    cluster.delete_all_instances();
    assert_eq!(cluster.step(), NOTHING);
    cluster.assert_blocked_by("a node of a has too little cpu");
    cluster.options("a").capacity = size(8, 32);
    assert_eq!(cluster.step(), ["grow a by 1"]);
}

#[test]
fn a_new_node_that_takes_no_pods_is_upcoming_and_then_a_failure() {
    let defects: [fn(&mut Node); 4] = [
        |it| it.taints = [taint("network.example/setting-up")].into(),
        |it| it.taints = [taint("node.kubernetes.io/disk-pressure")].into(),
        |it| it.is_cordoned = true,
        |it| it.readiness = None,
    ];
    for defect in defects {
        let mut cluster = SimulatedCluster::running(&[&[4000]]);
        cluster.add_unschedulable(1, &pod(1000));
        assert_eq!(cluster.step(), ["grow a by 1"]);
        cluster.boot();
        defect(cluster.node("a-1"));
        assert_eq!(cluster.step_after(MINUTE), NOTHING);
        assert_eq!(cluster.step_after(MINUTE * 15), NOTHING);
        cluster.assert_blocked_by("a: is backed off");
    }
}

#[test]
fn a_constraint_that_is_not_modelled_never_grows_a_group_without_end() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    cluster.add_unschedulable(1, &pod_with(1000, with_inline_disk));
    for _ in 0..3 {
        assert_eq!(cluster.step(), ["grow a by 1"]);
        cluster.boot();
        assert_eq!(cluster.after_idling(), ["retire a-0"]);
        cluster.assert_blocked_by("this pod fits on a-0, but also has a disk that is named");
        assert_eq!(cluster.step_after(MINUTE), ["shrink a to 0 without a-0"]);
        cluster.delete_all_instances();
    }
    assert_eq!(cluster.step(), NOTHING);
    cluster.assert_blocked_by("the nodes that were added for this pod did not take it");
    assert_eq!(cluster.step_after(MINUTE * 180), ["grow a by 1"]);
}

#[test]
fn a_failed_scale_up_is_undone_and_the_next_group_is_tried() {
    let mut cluster = SimulatedCluster::new(&[("best", 2), ("next", 4)]);
    cluster.add_unschedulable(1, &pod(2000));
    assert_eq!(cluster.step(), ["grow best by 1"]);
    cluster.create_instances();
    cluster.instance("best-0").failure = Some("sold out".into());
    assert_eq!(
        cluster.step(),
        ["grow next by 1", "shrink best to 0 without best-0"]
    );
    cluster.assert_blocked_by("best: is backed off for 5m0s, since a launch failed: sold out");
}

#[test]
fn a_launch_that_fails_without_an_instance_is_given_up_at_once() {
    let mut cluster = SimulatedCluster::new(&[("best", 2), ("next", 5)]);
    cluster.options("best").max = 1;
    cluster.add_unschedulable(1, &pod(2000));
    assert_eq!(cluster.step(), ["grow best by 1"]);
    cluster.create_instances();
    cluster.options("best").max = 3;
    cluster.add_unschedulable(2, &pod(1990));
    cluster.group("best").replicas = 3;
    assert_eq!(cluster.step(), NOTHING);
    cluster.group("best").launch_failure = Some("sold out".into());
    assert_eq!(
        cluster.step(),
        ["grow next by 1", "shrink best to 1 without "]
    );
    cluster.assert_blocked_by("best: is backed off for 5m0s, since a launch failed: sold out");
}

#[test]
fn a_group_that_its_provider_holds_is_neither_grown_nor_shrunk() {
    let mut cluster = SimulatedCluster::running(&[&[]]);
    cluster.group("a").not_resizable_reason = Some("another sets its size".into());
    cluster.add_unschedulable(2, &pod(4000));
    assert_eq!(cluster.after_idling(), NOTHING);
    cluster.assert_blocked_by("a: is not resized, since another sets its size");
}

#[test]
fn the_back_off_doubles_while_instances_are_not_even_created() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    cluster.add_unschedulable(1, &pod(2000));
    for minutes in [5, 10, 20, 30, 30] {
        assert_eq!(cluster.step(), ["grow a by 1"]);
        assert_eq!(cluster.step(), NOTHING);
        assert_eq!(cluster.step_after(MINUTE * 15), ["shrink a to 0 without "]);
        assert_eq!(cluster.step_after(MINUTE * (minutes - 1)), NOTHING);
        cluster.advance(MINUTE);
    }
}

#[test]
fn instances_that_keep_being_replaced_time_out_too() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    cluster.add_unschedulable(1, &pod(2000));
    assert_eq!(cluster.step(), ["grow a by 1"]);
    for _ in 0..2 {
        cluster.create_instances();
        assert_eq!(cluster.step(), NOTHING);
        cluster.advance(MINUTE * 10);
        cluster.delete_all_instances();
    }
    cluster.create_instances();
    assert_eq!(cluster.step(), ["shrink a to 0 without a-0"]);
}

#[test]
fn another_clusters_group_is_neither_grown_nor_shrunk() {
    let mut cluster = SimulatedCluster::running(&[&[]]);
    cluster.instance("a-0").provider_id = Some("cloud:///theirs".into());
    cluster.node("a-0").provider_id = Some("cloud:///ours".into());
    cluster.add_unschedulable(2, &pod(4000));
    assert_eq!(cluster.after_idling(), NOTHING);
    cluster.assert_blocked_by("a: has nodes, and none of them is in this cluster");
}

fn give_notice(cluster: &mut SimulatedCluster, node: &str, time: Duration) {
    let annotations = json!({keys::TERMINATES_AT: cluster.input.time + time});
    let marked: Node = from_json(json!({"metadata": {"annotations": annotations}}));
    cluster.node(node).drain = marked.drain;
}

#[test]
fn capacity_is_added_one_boot_time_ahead_of_a_drain_and_kept() {
    let mut cluster = SimulatedCluster::running(&[&[1500, 1500, 500], &[3500]]);
    give_notice(&mut cluster, "a-0", MINUTE * 120);
    assert_eq!(cluster.step_after(MINUTE * 57), NOTHING);
    assert_eq!(cluster.step_after(MINUTE), ["grow a by 1"]);
    assert_eq!(cluster.step(), NOTHING);
    cluster.boot();
    cluster.history = NodeScalingHistory::default();
    assert_eq!(cluster.after_idling(), NOTHING);
    cluster.assert_blocked_by("a-2: its free capacity is needed for pods");
    let at = cluster.input.time + MINUTE;
    for pod in &mut cluster.node_info("a-0").pods {
        Arc::make_mut(pod).deletion = Some(Box::new(PodDeletion { at, grace: MINUTE }));
    }
    assert_eq!(cluster.step(), NOTHING);
    cluster.node("a-0").drain = None;
    assert_eq!(cluster.step(), ["retire a-2"]);
}

#[test]
fn a_node_with_a_notice_is_no_destination_however_far_off_that_is() {
    let mut cluster = SimulatedCluster::running(&[&[2500], &[1000]]);
    give_notice(&mut cluster, "a-0", MINUTE * 10_000);
    assert_eq!(cluster.after_idling(), NOTHING);
    cluster.assert_blocked_by("fits on no other node");
}

#[test]
fn a_group_whose_nodes_never_turn_ready_stops_growing() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    cluster.config.scale_down_unready_enabled = false;
    cluster.add_unschedulable(1, &pod(1000));
    for _ in 0..20 {
        cluster.step_after(MINUTE * 31);
        cluster.boot();
        for node_info in &mut cluster.input.node_infos {
            Arc::make_mut(&mut node_info.node).readiness = None;
        }
    }
    assert_eq!(cluster.group("a").replicas, 3);
    cluster.assert_blocked_by("its newest node never became Ready");
}
