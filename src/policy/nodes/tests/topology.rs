use std::sync::Arc;

use serde_json::{Value, json};

use super::simulated_cluster::*;
use crate::{
    cluster::from_json,
    model::{Pod, placement::StorageLists},
};

const HOSTNAME: &str = "kubernetes.io/hostname";

/// Each group is a zone, by its label `group`, and has one node with a pod of this size.
fn zones(groups: &[(&str, u32)]) -> SimulatedCluster {
    let mut cluster =
        SimulatedCluster::new(&groups.iter().map(|(it, _)| (*it, 4)).collect::<Vec<_>>());
    for (group, _) in groups {
        cluster.group(group).replicas = 1;
    }
    cluster.boot();
    for (group, millicores) in groups {
        let resident = pod_with(*millicores, |it| it["metadata"]["labels"] = json!({}));
        cluster.add_running(&format!("{group}-0"), resident);
    }
    cluster.advance(MINUTE * 60);
    cluster
}

fn spread(millicores: u32) -> Pod {
    pod_with(millicores, |it| spread_over(it, "group"))
}

fn with_term(pod: &mut Value, kind: &str, key: &str, app: &str) {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    pod["spec"]["affinity"][kind] =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
}

/// Returns a pod that mounts it.
fn add_volume(cluster: &mut SimulatedCluster, key: &str, value: &str) -> Pod {
    let bound = json!({"pv.kubernetes.io/bind-completed": "yes"});
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    let lists = StorageLists {
        claims: vec![Arc::new(from_json(json!({
            "metadata": {"namespace": "shop", "name": "data", "annotations": bound},
            "spec": {"volumeName": "disk", "accessModes": ["ReadWriteOncePod"]},
        })))],
        volumes: vec![Arc::new(from_json(json!({
            "metadata": {"name": "disk"},
            "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
        })))],
        ..StorageLists::default()
    };
    cluster.input.placement.storage = Ok(lists.into());
    pod_with(1000, |it| {
        it["spec"]["volumes"] = json!([{"persistentVolumeClaim": {"claimName": "data"}}]);
    })
}

#[test]
fn spread_pods_get_their_nodes_in_every_zone_in_one_plan() {
    let mut cluster = zones(&[("a", 4000), ("b", 4000), ("c", 4000)]);
    cluster.add_unschedulable(9, &spread(2000));
    assert_eq!(
        cluster.step(),
        ["grow a by 2", "grow b by 2", "grow c by 2"]
    );
    assert_eq!(cluster.step(), NOTHING);
}

#[test]
fn a_zone_that_cannot_grow_limits_the_others() {
    let mut cluster = zones(&[("a", 4000), ("b", 4000)]);
    cluster.options("b").max = 2;
    cluster.add_unschedulable(8, &spread(4000));
    assert_eq!(cluster.step(), ["grow a by 2", "grow b by 1"]);
    cluster.assert_blocked_by("b is at its maximum size; a node of a would exceed maxSkew 1");
}

#[test]
fn free_room_in_one_zone_is_used_once_the_other_zone_has_a_node() {
    let mut cluster = zones(&[("a", 0), ("b", 4000)]);
    assert_eq!(cluster.step(), NOTHING);
    cluster.add_unschedulable(8, &spread(1000));
    assert_eq!(cluster.step_after(MINUTE), ["grow b by 1"]);
}

#[test]
fn no_node_is_ordered_that_a_new_zone_would_leave_empty() {
    let mut cluster = SimulatedCluster::new(&[("a", 4), ("b", 5)]);
    (cluster.options("a").max, cluster.options("b").max) = (5, 1);
    cluster.add_unschedulable(6, &spread(4000));
    assert_eq!(cluster.step(), ["grow a by 2", "grow b by 1"]);
    assert_eq!(cluster.step(), NOTHING);
}

#[test]
fn a_pod_follows_a_pending_pod_that_it_has_an_affinity_to() {
    let mut cluster = zones(&[("a", 4000), ("b", 4000)]);
    cluster.add_unschedulable(
        1,
        &pod_with(3500, |it| with_term(it, "podAffinity", "group", "db")),
    );
    let db = pod_with(1000, |it| {
        it["metadata"]["labels"]["app"] = "db".into();
        with_term(it, "podAntiAffinity", HOSTNAME, "db");
    });
    cluster.add_unschedulable(1, &db);
    assert_eq!(cluster.step(), ["grow a by 2"]);
}

#[test]
fn a_volume_grows_only_its_zone_and_a_local_one_no_group() {
    for (key, value, expected) in [("group", "b", &["grow b by 1"][..]), (HOSTNAME, "b-0", &[])] {
        let mut cluster = zones(&[("a", 0), ("b", 4000)]);
        let pod = add_volume(&mut cluster, key, value);
        cluster.add_unschedulable(1, &pod);
        assert_eq!(cluster.step(), expected);
    }
}

#[test]
fn a_missing_or_unreadable_claim_orders_no_node() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    let pod = add_volume(&mut cluster, "group", "a");
    cluster.add_unschedulable(1, &pod);
    for (storage, words) in [
        (Ok(<_>::default()), "data does not exist"),
        (Err("forbidden".into()), "forbidden"),
    ] {
        cluster.input.placement.storage = storage;
        assert_eq!(cluster.step(), NOTHING);
        cluster.assert_blocked_by(words);
    }
}

#[test]
fn a_node_is_removed_only_if_its_pods_constraints_hold_elsewhere() {
    type Make = fn(&mut SimulatedCluster) -> Pod;
    let cases: [(Make, &[&str]); 5] = [
        (|it| add_volume(it, "group", "b"), &[]),
        (|it| add_volume(it, "group", "a"), &["retire b-0"]),
        (|_| spread(100), &[]),
        (
            |_| pod_with(100, |it| with_term(it, "podAntiAffinity", "group", "web")),
            &[],
        ),
        (
            |_| pod_with(100, |it| with_term(it, "podAffinity", "group", "web")),
            &["retire b-0"],
        ),
    ];
    for (make, expected) in cases {
        let mut cluster = zones(&[("a", 2500), ("b", 100)]);
        cluster.add_running("a-0", pod(100));
        let moved = make(&mut cluster);
        cluster.add_running("b-0", moved);
        assert_eq!(cluster.after_idling(), expected);
        if expected.is_empty() {
            cluster.assert_blocked_by("fits on no other node");
        }
    }
}

#[test]
fn declared_devices_size_an_order_and_keep_other_pods_away() {
    let mut cluster = SimulatedCluster::new(&[("gpu", 4), ("plain", 4)]);
    cluster.options("gpu").dra_driver = Some(("gpu.test".into(), 2));
    let class = json!({"metadata": {"name": "gpu"}, "spec": {"extendedResourceName": "a.io/gpu"}});
    let classes = vec![Arc::new(from_json(class))];
    cluster.input.placement.devices = Ok(crate::model::placement::DeviceObjects::new(
        Vec::new(),
        classes,
        &[],
        &[],
    ));
    let requests = json!([{"resources": {"requests": {"cpu": "1", "a.io/gpu": "1"}}}]);
    cluster.add_unschedulable(3, &pod_with(0, |it| it["spec"]["containers"] = requests));
    cluster.add_unschedulable(1, &pod(4000));
    assert_eq!(cluster.step(), ["grow gpu by 2", "grow plain by 1"]);
    cluster.boot();
    assert_eq!(cluster.step_after(MINUTE), NOTHING);
}

#[test]
fn a_pod_fits_an_existing_node_once_the_pod_that_it_follows_has_a_new_one() {
    let mut cluster = zones(&[("a", 100)]);
    cluster.add_unschedulable(
        1,
        &pod_with(4000, |it| it["metadata"]["labels"]["app"] = "db".into()),
    );
    cluster.add_unschedulable(
        1,
        &pod_with(3500, |it| with_term(it, "podAffinity", "group", "db")),
    );
    assert_eq!(cluster.step(), ["grow a by 1"]);
}

#[test]
fn pods_with_an_affinity_only_to_each_other_keep_their_node() {
    let mut cluster = zones(&[("a", 2500), ("b", 100)]);
    for _ in 0..2 {
        cluster.add_running(
            "b-0",
            pod_with(100, |it| with_term(it, "podAffinity", HOSTNAME, "web")),
        );
    }
    assert_eq!(cluster.after_idling(), NOTHING);
    cluster.assert_blocked_by("has an affinity that only other pods of this node meet");
    cluster.node_info("b-0").pods.pop();
    assert_eq!(cluster.step(), ["retire b-0"]);
}

#[test]
fn a_pod_on_a_booting_node_counts_for_anti_affinity() {
    let mut cluster = zones(&[("a", 2500), ("b", 100)]);
    let apart = pod_with(100, |it| with_term(it, "podAntiAffinity", "group", "web"));
    cluster.group("a").replicas = 2;
    cluster.boot();
    cluster.node("a-1").is_cordoned = true;
    cluster.add_running("a-1", apart.clone());
    cluster.add_running("b-0", apart);
    assert_eq!(cluster.after_idling(), NOTHING);
    cluster.assert_blocked_by("fits on no other node");
}

#[test]
fn a_pod_with_a_claim_uses_up_no_attempt_while_its_node_is_on_the_way() {
    let mut cluster = SimulatedCluster::new(&[("a", 4)]);
    let claimant = add_volume(&mut cluster, "group", "a");
    cluster.add_unschedulable(1, &claimant);
    for _ in 0..6 {
        assert_eq!(cluster.step_after(MINUTE), ["grow a by 1"]);
        cluster.add_unschedulable(1, &pod(4000));
    }
    assert_eq!(cluster.blocked, "");
}

#[test]
fn replicas_with_labels_of_their_own_get_small_nodes_if_each_needs_one() {
    let mut cluster = SimulatedCluster::new(&[("large", 4), ("small", 1)]);
    for index in 0..4 {
        let replica = pod_with(1000, |it| {
            it["metadata"]["labels"]["index"] = index.to_string().into();
            with_term(it, "podAntiAffinity", HOSTNAME, "web");
        });
        cluster.add_unschedulable(1, &replica);
    }
    assert_eq!(cluster.step(), ["grow small by 4"]);
}

#[test]
fn pods_that_must_share_a_zone_get_their_nodes_once_the_first_has_chosen_it() {
    for has_own_labels in [false, true] {
        let mut cluster = zones(&[("a", 4000), ("b", 4000)]);
        let replica = |index: usize| {
            pod_with(3000, |it| {
                it["metadata"]["labels"]["index"] =
                    (index * usize::from(has_own_labels)).to_string().into();
                with_term(it, "podAffinity", "group", "web");
            })
        };
        for zone in ["a", "b"] {
            let zonal = pod_with(1000, |it| {
                it["metadata"]["labels"] = json!({});
                it["spec"]["nodeSelector"]["group"] = zone.into();
            });
            cluster.add_unschedulable(1, &zonal);
        }
        (0..4).for_each(|it| cluster.add_unschedulable(1, &replica(it)));
        assert_eq!(cluster.step(), ["grow a by 1", "grow b by 1"]);
        assert_eq!((cluster.step(), &*cluster.blocked), (vec![], ""));

        cluster.boot();
        cluster.input.unscheduled_pods.drain(..3);
        cluster.add_running("b-1", replica(0));
        assert_eq!(cluster.step_after(MINUTE), ["grow b by 3"]);
    }
}

#[test]
fn pods_that_must_share_a_zone_get_their_nodes_at_once_if_no_other_zone_grows() {
    let mut cluster = zones(&[("a", 4000), ("b", 4000)]);
    let replica = pod_with(3000, |it| with_term(it, "podAffinity", "group", "web"));
    cluster.add_unschedulable(4, &replica);
    assert_eq!(cluster.step(), ["grow a by 4"]);
}

#[test]
fn pods_that_must_share_a_node_and_a_zone_get_one_node_that_holds_them_all() {
    let mut cluster = SimulatedCluster::new(&[("a", 4), ("b", 4), ("small", 1)]);
    cluster.advance(MINUTE * 60);
    for zone in ["a", "b"] {
        let zonal = pod_with(3500, |it| {
            it["metadata"]["labels"] = json!({});
            it["spec"]["nodeSelector"]["group"] = zone.into();
        });
        cluster.add_unschedulable(1, &zonal);
    }
    let replica = pod_with(800, |it| {
        with_term(it, "podAffinity", "group", "web");
        let terms = &mut it["spec"]["affinity"]["podAffinity"];
        let terms = &mut terms["requiredDuringSchedulingIgnoredDuringExecution"];
        let mut by_node = terms[0].clone();
        by_node["topologyKey"] = HOSTNAME.into();
        *terms = json!([terms[0], by_node]);
    });
    cluster.add_unschedulable(4, &replica);
    assert_eq!(cluster.step(), ["grow a by 2", "grow b by 1"]);
}
