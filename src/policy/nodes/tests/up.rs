use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::world::*;
use crate::{
    cluster::from_json,
    model::{Deletion, Node, Quantity, Resources, Scheduling, marks},
    policy::nodes::Memory,
};

#[test]
fn an_order_is_placed_once_whatever_is_forgotten() {
    let mut world = World::new(&[("a", 4)]);
    world.refuse(5, &pod(1500));
    assert_eq!(world.step(), ["grow a by 3"]);
    for stage in [|_: &mut World| (), World::order_machines, World::boot] {
        stage(&mut world);
        assert_eq!(world.step_after(MINUTE), NOTHING);
        world.memory = Memory::default();
        assert_eq!(world.step(), NOTHING);
    }
}

#[test]
fn the_group_that_wastes_least_comes_first_and_the_next_takes_the_rest() {
    let mut world = World::new(&[("large", 16), ("odd", 5), ("snug", 3)]);
    world.terms("snug").max = 2;
    world.refuse(7, &pod(1500));
    assert_eq!(world.step(), ["grow odd by 1", "grow snug by 2"]);
}

#[test]
fn choosy_pods_go_first_and_others_use_what_they_leave() {
    let mut world = World::new(&[("any", 2), ("chosen", 8)]);
    world.refuse(3, &pod(2000));
    let choosy = pod_with(100, |it| {
        it["spec"]["nodeSelector"] = json!({"group": "chosen"});
    });
    world.refuse(1, &choosy);
    assert_eq!(world.step(), ["grow chosen by 1"]);
}

#[test]
fn devices_are_ordered_only_for_pods_that_ask_and_are_awaited_after_the_boot() {
    let mut world = World::new(&[("gpu", 4), ("plain", 4)]);
    (world.terms("gpu").capacity).set("a.io/gpu", Quantity::from_units(1));
    world.refuse(1, &pod(4000));
    let requests = json!([{"resources": {"requests": {"cpu": "1", "a.io/gpu": "1"}}}]);
    world.refuse(2, &pod_with(0, |it| it["spec"]["containers"] = requests));
    assert_eq!(world.step(), ["grow gpu by 2", "grow plain by 1"]);
    world.boot();
    world.node("gpu-0").allocatable = size(4, 16);
    assert_eq!(world.step_after(MINUTE), NOTHING);
    assert_eq!(world.step_after(MINUTE), NOTHING);
}

#[test]
fn daemon_sets_pod_limits_ports_and_anti_affinity_all_take_room() {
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
        let mut world = World::new(&[("a", 4)]);
        world.facts.daemon_sets.extend(daemon_set);
        world.terms("a").capacity.pods = places;
        world.refuse(4, &pod);
        assert_eq!(world.step(), [format!("grow a by {nodes}")]);
    }
}

#[test]
fn only_refused_pods_that_matter_get_a_node() {
    let mut world = World::new(&[("a", 4)]);
    world.refuse(
        1,
        &pod_with(100, |it| it["spec"]["priority"] = (-11).into()),
    );
    for scheduling in [Scheduling::Queued, Scheduling::Gated] {
        let mut pod = pod(100);
        pod.scheduling = scheduling;
        world.facts.unbound.push(pod.into());
    }
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn a_pod_that_no_group_can_take_is_told_about_each() {
    let names = ["blank", "full", "paused", "small", "tainted", "unmanaged"];
    let mut world = World::new(&names.map(|it| (it, if it == "small" { 1 } else { 4 })));
    world.terms("blank").capacity = Resources::default();
    world.terms("full").max = 0;
    world.group("paused").is_paused = true;
    world.terms("tainted").taints = vec![taint("gpu")];
    world.group("unmanaged").terms = Ok(None);
    world.refuse(1, &pod(2000));
    assert_eq!(world.step(), NOTHING);
    world.assert_says("pod-1: no node group can take this pod: blank has no node to copy");
    world.assert_says(
        "full is at its maximum size; paused is paused; a node of small has too little cpu; \
         a node of tainted has the taint gpu:NoSchedule\n",
    );
}

#[test]
fn a_real_node_corrects_the_annotations_also_once_it_is_gone() {
    let mut world = World::new(&[("a", 4)]);
    world.refuse(1, &pod(3950));
    assert_eq!(world.step(), ["grow a by 1"]);
    world.boot();
    world.node("a-0").allocatable.cpu.0 = 3900;
    assert_eq!(world.step(), NOTHING);
    world.group("a").replicas = 0;
    (world.facts.machines, world.facts.hosts) = (Vec::new(), Vec::new());
    assert_eq!(world.step(), NOTHING);
    world.assert_says("a node of a has too little cpu");
    world.terms("a").capacity = size(8, 32);
    assert_eq!(world.step(), ["grow a by 1"]);
}

#[test]
fn a_new_node_that_takes_no_pods_is_still_on_its_way_and_then_a_failure() {
    let faults: [fn(&mut Node); 4] = [
        |it| it.taints = [taint("network.example/setting-up")].into(),
        |it| it.taints = [taint("node.kubernetes.io/disk-pressure")].into(),
        |it| it.is_cordoned = true,
        |it| it.readiness = None,
    ];
    for fault in faults {
        let mut world = World::running(&[&[4000]]);
        world.refuse(1, &pod(1000));
        assert_eq!(world.step(), ["grow a by 1"]);
        world.boot();
        fault(world.node("a-1"));
        assert_eq!(world.step_after(MINUTE), NOTHING);
        assert_eq!(world.step_after(MINUTE * 15), NOTHING);
        world.assert_says("a: is backed off");
    }
}

#[test]
fn a_constraint_that_is_not_modelled_never_grows_a_group_without_end() {
    let mut world = World::new(&[("a", 4)]);
    world.refuse(1, &pod_with(1000, with_volume));
    for _ in 0..3 {
        assert_eq!(world.step(), ["grow a by 1"]);
        world.boot();
        assert_eq!(world.after_idling(), ["retire a-0"]);
        world.assert_says("a-0 has room for this pod, which also has a persistent volume");
        assert_eq!(world.step_after(MINUTE), ["shrink a to 0 without a-0"]);
        (world.facts.machines, world.facts.hosts) = (Vec::new(), Vec::new());
    }
    assert_eq!(world.step(), NOTHING);
    world.assert_says("the nodes that were ordered for this pod did not take it");
    assert_eq!(world.step_after(MINUTE * 180), ["grow a by 1"]);
}

#[test]
fn a_failed_order_is_taken_back_and_the_next_group_is_tried() {
    let mut world = World::new(&[("best", 2), ("next", 4)]);
    world.refuse(1, &pod(2000));
    assert_eq!(world.step(), ["grow best by 1"]);
    world.order_machines();
    world.machine("best-0").failure = Some("sold out".into());
    assert_eq!(
        world.step(),
        ["grow next by 1", "shrink best to 0 without best-0"]
    );
    world.assert_says("best: is backed off for 5m0s, since a Machine failed: sold out");
}

#[test]
fn the_back_off_doubles_while_machines_are_not_even_created() {
    let mut world = World::new(&[("a", 4)]);
    world.refuse(1, &pod(2000));
    for minutes in [5, 10, 20, 30, 30] {
        assert_eq!(world.step(), ["grow a by 1"]);
        assert_eq!(world.step(), NOTHING);
        assert_eq!(world.step_after(MINUTE * 15), ["shrink a to 0 without "]);
        assert_eq!(world.step_after(MINUTE * (minutes - 1)), NOTHING);
        world.pass(MINUTE);
    }
}

#[test]
fn machines_that_keep_being_replaced_time_out_too() {
    let mut world = World::new(&[("a", 4)]);
    world.refuse(1, &pod(2000));
    assert_eq!(world.step(), ["grow a by 1"]);
    for _ in 0..2 {
        world.order_machines();
        assert_eq!(world.step(), NOTHING);
        world.pass(MINUTE * 10);
        world.facts.machines.clear();
    }
    world.order_machines();
    assert_eq!(world.step(), ["shrink a to 0 without a-0"]);
}

#[test]
fn another_clusters_group_is_neither_grown_nor_shrunk() {
    let mut world = World::running(&[&[]]);
    world.machine("a-0").provider_id = Some("cloud:///theirs".into());
    world.node("a-0").provider_id = Some("cloud:///ours".into());
    world.refuse(2, &pod(4000));
    assert_eq!(world.after_idling(), NOTHING);
    world.assert_says("a: has nodes, and none of them is in this cluster");
}

fn give_notice(world: &mut World, node: &str, time: Duration) {
    let annotations = json!({marks::TERMINATES_AT: world.facts.time + time});
    let marked: Node = from_json(json!({"metadata": {"annotations": annotations}}));
    world.node(node).drain = marked.drain;
}

#[test]
fn room_is_ordered_one_boot_ahead_of_a_drain_and_kept() {
    let mut world = World::running(&[&[1500, 1500, 500], &[3500]]);
    give_notice(&mut world, "a-0", MINUTE * 120);
    assert_eq!(world.step_after(MINUTE * 57), NOTHING);
    assert_eq!(world.step_after(MINUTE), ["grow a by 1"]);
    assert_eq!(world.step(), NOTHING);
    world.boot();
    world.memory = Memory::default();
    assert_eq!(world.after_idling(), NOTHING);
    world.assert_says("a-2: pods from elsewhere count on its room");
    let at = world.facts.time + MINUTE;
    for pod in &mut world.host("a-0").pods {
        Arc::make_mut(pod).deletion = Some(Box::new(Deletion { at, grace: MINUTE }));
    }
    assert_eq!(world.step(), NOTHING);
    world.node("a-0").drain = None;
    assert_eq!(world.step(), ["retire a-2"]);
}

#[test]
fn a_node_with_a_notice_is_no_destination_however_far_off_that_is() {
    let mut world = World::running(&[&[2500], &[1000]]);
    give_notice(&mut world, "a-0", MINUTE * 10_000);
    assert_eq!(world.after_idling(), NOTHING);
    world.assert_says("fits on no other node");
}

#[test]
fn a_group_whose_nodes_never_turn_ready_stops_growing() {
    let mut world = World::new(&[("a", 4)]);
    world.refuse(1, &pod(1000));
    for _ in 0..20 {
        world.step_after(MINUTE * 31);
        world.boot();
        for host in &mut world.facts.hosts {
            Arc::make_mut(&mut host.node).readiness = None;
        }
    }
    assert_eq!(world.group("a").replicas, 3);
    world.assert_says("its newest never turned Ready");
}
