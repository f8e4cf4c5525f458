use serde_json::{Value, json};

use crate::cluster::{
    cluster_api::kinds::{DeploymentKind, MachineKind, PoolKind, SetKind},
    decode::{interner::InternPools, partial::Decode},
};

const PAUSED: &str = "cluster.x-k8s.io/paused";

fn decode<T: Decode>(object: Value) -> T::Record {
    let object = serde_json::from_value(object).unwrap();
    T::decode(object, &mut InternPools::default())
}

#[test]
fn both_versions_give_the_same_group_and_machine() {
    let group = |reference: Value| {
        let labels = json!({"a.node.cluster.x-k8s.io/pool": "spot", "team": "red"});
        let spec = json!({"infrastructureRef": reference});
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        json!({"metadata": {}, "spec": {"replicas": 1, "template": template}})
    };
    let new = decode::<DeploymentKind<0>>(group(json!({"apiGroup": "a.io", "kind": "T"})));
    let old = decode::<DeploymentKind<1>>(group(json!({"apiVersion": "a.io/v1", "kind": "T"})));
    assert_eq!(new, old);
    let passed_on = ("a.node.cluster.x-k8s.io/pool".into(), "spot".into());
    assert_eq!(new.group.template.labels, [passed_on]);

    let failed = json!({"failureMessage": "sold out"});
    for status in [json!({"deprecated": {"v1beta1": failed}}), failed] {
        let machine = decode::<MachineKind<0>>(json!({"metadata": {}, "status": status}));
        assert_eq!(machine.instance.failure.as_deref(), Some("sold out"));
    }
}

#[test]
fn every_way_to_pause_a_group_is_honoured() {
    let paused = json!({"conditions": [{"type": "Paused", "reason": "Paused"}]});
    let running = json!({"metadata": {}, "spec": {"replicas": 1}});
    assert!(!decode::<DeploymentKind<0>>(running.clone()).group.is_paused);
    for (part, value) in [
        ("metadata", json!({"annotations": {PAUSED: ""}})),
        ("spec", json!({"replicas": 1, "paused": true})),
        ("status", json!({"v1beta2": paused})),
        ("status", paused),
    ] {
        let mut group = running.clone();
        group[part] = value;
        assert!(decode::<DeploymentKind<0>>(group).group.is_paused, "{part}");
    }
}

#[test]
fn a_launch_has_failed_when_a_v1beta2_condition_gives_a_failure_as_its_reason() {
    let status = |status, reason| {
        let condition = json!({"type": "InfrastructureReady", "status": status, "reason": reason, "message": "no\nstock"});
        json!({"conditions": [condition]})
    };
    let machine = |status| json!({"metadata": {}, "status": status});
    let new = |status| {
        decode::<MachineKind<0>>(machine(status))
            .instance
            .failure
            .clone()
    };
    let old = |status| {
        decode::<MachineKind<1>>(machine(status))
            .instance
            .failure
            .clone()
    };
    let failed = status("False", "InstanceProvisionFailed");
    assert_eq!(
        new(failed.clone()).as_deref(),
        Some("InstanceProvisionFailed: no stock")
    );
    assert_eq!(old(json!({"v1beta2": failed})), new(failed.clone()));

    let mut with_node = failed.clone();
    with_node["nodeRef"] = json!({"name": "a"});
    for status in [
        status("False", "WaitingForBootstrapData"),
        status("Unknown", "LookupFailed"),
        with_node,
    ] {
        assert_eq!(new(status.clone()), None, "{status}");
    }
    assert_eq!(old(failed), None);
}

#[test]
fn a_machine_set_is_a_group_only_if_no_deployment_has_a_claim_to_it() {
    let owner = json!({"apiVersion": "", "kind": "MachineDeployment", "name": "a", "uid": "a", "controller": true});
    for (metadata, is_group) in [
        (json!({}), true),
        (json!({"ownerReferences": [owner]}), false),
        (
            json!({"labels": {"cluster.x-k8s.io/deployment-name": "a"}}),
            false,
        ),
    ] {
        let set = decode::<SetKind<0>>(json!({"metadata": metadata}));
        assert_eq!(set.standalone.is_some(), is_group, "{metadata}");
    }
}

#[test]
fn a_pool_whose_size_something_else_manages_is_left_alone() {
    for (value, is_left_alone) in [("external-autoscaler", true), ("", true), ("false", false)] {
        let annotations = json!({"cluster.x-k8s.io/replicas-managed-by": value});
        let pool = decode::<PoolKind<0>>(json!({"metadata": {"annotations": annotations}}));
        assert_eq!(pool.group.not_resizable_reason.is_some(), is_left_alone);
    }
}

#[test]
fn a_templates_taints_are_expected_however_they_propagate() {
    let taints = json!([
        {"key": "team", "value": "red", "effect": "NoSchedule", "propagation": "Always"},
        {"key": "fresh", "effect": "NoExecute", "propagation": "OnInitialization"},
    ]);
    let spec = json!({"template": {"spec": {"taints": taints}}});
    let deployment = decode::<DeploymentKind<0>>(json!({"metadata": {}, "spec": spec}));
    let expected = deployment.group.template.taints.iter();
    let expected: Vec<_> = expected.map(ToString::to_string).collect();
    assert_eq!(expected, ["team=red:NoSchedule", "fresh:NoExecute"]);
}

#[test]
fn a_failed_update_in_place_is_not_a_failed_launch() {
    let updating = json!({"type": "Updating", "status": "False", "reason": "InPlaceUpdateFailed"});
    let status = json!({"conditions": [updating]});
    let machine = decode::<MachineKind<0>>(json!({"metadata": {}, "status": status}));
    assert_eq!(machine.instance.failure, None);
}
