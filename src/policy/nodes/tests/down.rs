use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::world::*;
use crate::{
    model::{
        DisruptionBudget, Quantity, Selector,
        node_group::{MachineSet, Marker},
    },
    policy::nodes::Memory,
};

const SECOND: Duration = Duration::from_secs(1);
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

fn budget(world: &mut World, allowed: usize) {
    world.facts.budgets.push(Arc::new(DisruptionBudget {
        namespace: "shop".into(),
        name: "web".into(),
        selector: Some(Selector::default()),
        allowed,
    }));
}

/// `a-1` has been tainted, and has one pod.
fn retiring() -> World {
    let mut world = World::running(&[&[2500], &[1000]]);
    assert_eq!(world.after_idling(), ["retire a-1"]);
    world
}

#[test]
fn a_node_is_tainted_then_drained_and_then_its_machine_goes() {
    let mut world = retiring();
    assert_eq!(world.step_after(SECOND), NOTHING);
    assert_eq!(world.step_after(SECOND * 4), ["evict 1 from a-1"]);
    assert_eq!(world.step_after(SECOND), NOTHING);
    world.host("a-1").pods.clear();
    assert_eq!(world.step(), ["shrink a to 1 without a-1"]);
    world.memory = Memory::default();
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn requests_and_usage_must_both_stay_low_for_the_whole_time() {
    let spikes: [fn(&mut World); 3] = [
        |world| world.run("a-1", pod(1001)),
        |world| world.host("a-1").usage.as_mut().unwrap().cpu.0 = 2001,
        |world| world.host("a-1").usage = None,
    ];
    for spike in spikes {
        let mut world = World::running(&[&[2500], &[1000]]);
        let usage = world.host("a-1").usage;
        assert_eq!(world.step(), NOTHING);
        spike(&mut world);
        assert_eq!(world.step_after(MINUTE * 5), NOTHING);
        world.host("a-1").usage = usage;
        world.host("a-1").pods.truncate(1);
        assert_eq!(world.step_after(MINUTE), NOTHING);
        assert_eq!(world.step_after(MINUTE * 9), NOTHING);
        assert_eq!(world.step_after(MINUTE), ["retire a-1"]);
    }
}

#[test]
fn on_a_node_with_gpus_only_their_requests_count() {
    let mut world = World::running(&[&[1000, 1500], &[]]);
    (world.node("a-0").allocatable).set("nvidia.com/gpu", Quantity::from_units(1));
    world.node("a-1").is_kept = true;
    assert_eq!(world.after_idling(), ["retire a-0"]);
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
            "is under an hour old",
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
        let mut world = World::running(&[&[2500], &[]]);
        world.run("a-1", pod_with(100, edit));
        assert_eq!(world.after_idling(), NOTHING);
        world.assert_says(words);

        world.host("a-1").pods.clear();
        let waived = pod_with(100, |it| {
            edit(it);
            it["metadata"]["annotations"] = json!({SAFE_TO_EVICT: "true"});
        });
        world.run("a-1", waived);
        assert_eq!(world.step(), ["retire a-1"]);
    }
}

#[test]
fn what_else_keeps_a_node_is_named() {
    type Change = fn(&mut World);
    let cases: [(Change, &str); 10] = [
        (
            |it| it.machine("a-0").marked_by = Some(Marker::Other),
            "would lose a-0",
        ),
        (
            |it| it.node("a-1").is_kept = true,
            "annotated scale-down-disabled",
        ),
        (|it| budget(it, 0), "is under the budget web"),
        (
            |it| (0..2).for_each(|_| budget(it, 1)),
            "several disruption budgets",
        ),
        (
            |it| it.run("a-1", pod_with(1, with_volume)),
            "which is not modelled",
        ),
        (
            |it| it.node("a-0").is_cordoned = true,
            "fits on no other node",
        ),
        (|it| it.host("a-1").usage = None, "its usage is not known"),
        (|it| it.terms("a").min = 2, "at its minimum size"),
        (
            |it| it.group("a").replicas = 1,
            "adding or deleting a Machine",
        ),
        (
            |it| {
                let old = MachineSet {
                    name: "old".into(),
                    revision: 1,
                    ..(*it.facts.sets[0]).clone()
                };
                it.facts.sets.push(old.into());
            },
            "rolling out",
        ),
    ];
    for (change, words) in cases {
        let mut world = World::running(&[&[2500], &[1000]]);
        change(&mut world);
        assert_eq!(world.after_idling(), NOTHING, "{words}");
        world.assert_says(words);
    }
}

#[test]
fn daemon_pods_do_not_keep_a_node_and_empty_nodes_go_together() {
    let mut world = World::running(&[&[], &[], &[]]);
    world.terms("a").min = 1;
    let daemon = pod_with(100, |it| {
        it["metadata"]["ownerReferences"][0]["kind"] = "DaemonSet".into();
        it["spec"]["volumes"] = json!([{"hostPath": {}}]);
    });
    for node in ["a-0", "a-1", "a-2"] {
        world.run(node, daemon.clone());
    }
    assert_eq!(world.after_idling(), ["retire a-0", "retire a-1"]);
    assert_eq!(
        world.step_after(SECOND * 5),
        ["shrink a to 1 without a-0 a-1"]
    );
}

#[test]
fn two_nodes_never_count_on_the_same_room_or_the_same_eviction() {
    for (busy, allowed, expected) in [(2001, 2, 2), (3100, 2, 1), (2001, 1, 1)] {
        let mut world = World::running(&[&[busy], &[900], &[900]]);
        world.rules.drains_at_once = 2;
        budget(&mut world, allowed);
        assert_eq!(world.after_idling().len(), expected, "{busy} {allowed}");
    }
    let mut world = World::running(&[&[1000], &[1000]]);
    world.rules.drains_at_once = 2;
    assert_eq!(world.after_idling(), ["retire a-0"]);
    assert_eq!(world.step(), NOTHING);
}

#[test]
fn nothing_shrinks_while_pods_wait_for_a_group_that_could_take_them() {
    let mut world = World::running(&[&[2500], &[1000]]);
    world.terms("a").max = 2;
    world.refuse(1, &pod(3500));
    assert_eq!(world.after_idling(), NOTHING);
    world.assert_says("a-1: pods are waiting for more nodes");
    world.facts.unbound.clear();
    world.refuse(1, &pod(99_000));
    assert_eq!(world.step(), ["retire a-1"]);
}

#[test]
fn nothing_shrinks_while_many_nodes_are_unready() {
    let mut world = World::running(&[&[][..]; 8]);
    for node in ["a-0", "a-1", "a-2", "a-3"] {
        world.node(node).readiness = None;
    }
    assert_eq!(world.after_idling(), NOTHING);
    world.assert_says("many nodes are not Ready");
}

#[test]
fn a_removal_is_given_up_when_its_reasons_no_longer_hold() {
    type Change = fn(&mut World);
    let cases: [(Change, &str); 5] = [
        (|it| it.pass(MINUTE * 3), "its pods did not leave in time"),
        (
            |it| it.run("a-0", pod(1000)),
            "shop/pod-2 fits on no other node",
        ),
        (
            |it| it.refuse(1, &pod(3000)),
            "pods are waiting for more nodes",
        ),
        (
            |it| it.group("a").is_paused = true,
            "its group may no longer be resized",
        ),
        (
            |it| it.facts.groups.clear(),
            "its group may no longer be resized",
        ),
    ];
    for (change, reason) in cases {
        let mut world = retiring();
        change(&mut world);
        assert_eq!(world.step(), [format!("restore a-1: {reason}")]);
        assert_eq!(world.step(), NOTHING);
    }
}

#[test]
fn a_removal_that_a_crash_interrupted_is_undone_and_its_node_counts_as_room() {
    for marked_by in [None, Some(Marker::Plimsoll)] {
        let mut world = retiring();
        world.machine("a-1").marked_by = marked_by;
        world.memory = Memory::default();
        world.refuse(1, &pod(3000));
        assert_eq!(world.step(), ["restore a-1: its removal was interrupted"]);
        assert_eq!(world.machine("a-1").marked_by, None);
        assert_eq!(world.step(), NOTHING);
    }
}

#[test]
fn a_drained_node_waits_while_another_machine_is_being_deleted() {
    let mut world = World::running(&[&[2500], &[], &[2500]]);
    assert_eq!(world.after_idling(), ["retire a-1"]);
    world.machine("a-2").is_deleting = true;
    assert_eq!(world.step_after(MINUTE), NOTHING);
    world.machine("a-2").is_deleting = false;
    assert_eq!(world.step(), ["shrink a to 2 without a-1"]);
}

#[test]
fn the_taint_stays_in_a_group_that_has_not_opted_in() {
    let mut world = retiring();
    (world.memory, world.group("a").terms) = (Memory::default(), Ok(None));
    assert_eq!(world.step(), NOTHING);
}
