use std::time::{Duration, Instant};

use plimsoll_lab::objects;
use serde_json::{Value, json};

use super::*;
use crate::{
    cluster::from_json,
    model::scaling::HoldReason,
    policy::replicas::{
        EvaluationMode, MetricSample, ObservedMetric, ScalingHistory, ScalingInput, decide,
    },
};

const BOTH: OwnMetricsApis = OwnMetricsApis {
    resource: true,
    custom: true,
};

/// An active HPA on CPU, from 2 to 50 replicas, that has opted in.
fn hpa_with(edit: impl FnOnce(&mut Value)) -> Hpa {
    let mut hpa = objects::accelerated_hpa("shop", "web", &[objects::cpu_metric(50)]);
    (hpa["spec"]["minReplicas"], hpa["spec"]["maxReplicas"]) = (2.into(), 50.into());
    hpa["status"] = json!({"conditions": [{"type": "ScalingActive", "status": "True"}]});
    edit(&mut hpa);
    from_json(hpa)
}

fn reason(hpa: &Hpa, apis: OwnMetricsApis) -> Option<&'static str> {
    accelerated_spec(hpa, None, apis, Quantity::default())
        .unwrap()
        .err()
        .map(|it| it.reason())
}

#[test]
fn an_hpa_that_is_anothers_paused_or_at_zero_is_left_alone() {
    let keda = json!([{"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "web", "uid": "1", "controller": true}]);
    let at_zero =
        json!([{"type": "ScalingActive", "status": "False", "reason": "ScalingDisabled"}]);
    let pause =
        json!({"plimsoll.dev/accelerate": "true", "autoscaling.keda.sh/paused-replicas": "2"});
    for (section, field, value, expected) in [
        ("metadata", "labels", json!({}), None),
        (
            "metadata",
            "ownerReferences",
            keda,
            Some("OwnedByController"),
        ),
        ("metadata", "annotations", pause, Some("Paused")),
        (
            "metadata",
            "annotations",
            json!({"plimsoll.dev/accelerate": "ture"}),
            Some("InvalidValue"),
        ),
        (
            "spec",
            "behavior",
            json!({"scaleUp": {"selectPolicy": "Disabled"}}),
            Some("Paused"),
        ),
        ("status", "conditions", at_zero, Some("HPANotActive")),
        ("status", "conditions", json!([]), Some("HPANotActive")),
    ] {
        let hpa = hpa_with(|it| it[section][field] = value.clone());
        assert_eq!(reason(&hpa, BOTH), expected, "{value}");
    }
}

#[test]
fn a_policy_that_the_two_writers_could_exceed_leaves_each_step_to_the_hpa() {
    let policy =
        |kind, value, seconds| json!({"type": kind, "value": value, "periodSeconds": seconds});
    let default = || vec![policy("Pods", 4, 15), policy("Percent", 100, 15)];
    for (select, policies, is_strict) in [
        ("Max", default(), false),
        ("Min", default(), true),
        ("Max", vec![policy("Pods", 1, 60)], true),
        ("Max", vec![policy("Pods", 4, 15)], true),
        // The default adds four pods to two, where this adds two.
        ("Max", vec![policy("Percent", 100, 15)], true),
        ("Max", vec![policy("Percent", 200, 15)], false),
        ("Max", vec![policy("Percent", 200, 60)], true),
        // It reaches maxReplicas in one step, so it can never be exceeded.
        ("Max", vec![policy("Pods", 48, 1800)], false),
    ] {
        let rules =
            json!({"selectPolicy": select, "policies": policies, "stabilizationWindowSeconds": 30});
        let hpa = hpa_with(|it| it["spec"]["behavior"] = json!({"scaleUp": rules}));
        assert_eq!(
            reason(&hpa, BOTH),
            is_strict.then_some("StrictScaleUpPolicy"),
            "{rules}"
        );
    }
}

#[test]
fn only_metrics_that_the_hpa_reads_from_plimsoll_are_followed() {
    let hpa = hpa_with(|it| {
        it["spec"]["metrics"] = json!([objects::pods_metric("queue", 5), objects::cpu_metric(50)]);
    });
    let beside_an_adapter = OwnMetricsApis {
        custom: false,
        ..BOTH
    };
    let spec = accelerated_spec(&hpa, None, beside_an_adapter, Quantity::default())
        .unwrap()
        .unwrap();
    assert!(matches!(&spec.metrics[..], [only] if only.is_cpu()));
    assert_eq!(
        reason(&hpa, OwnMetricsApis::default()),
        Some("OtherMetricsProvider")
    );
}

#[test]
fn samples_are_held_until_the_hpa_wants_the_count_has_scaled_or_seems_down() {
    let raised = WallTime::from_millis(1_800_000_000_000).unwrap();
    let after = |seconds| raised + Duration::from_secs(seconds);
    let held = HeldSamples {
        time: raised,
        replicas: 6,
        metric: <_>::default(),
        selector: String::new(),
        ready_pods: 4,
        items: Vec::new(),
    };
    for (desired_replicas, last_scale_time, now, is_held) in [
        (4, None, after(59), true),
        (5, Some(raised), after(10), true),
        (6, None, after(10), false),
        (4, Some(after(20)), after(30), false),
        (4, None, after(60), false),
    ] {
        let status = HpaStatus {
            desired_replicas,
            last_scale_time,
            conditions: Vec::new(),
        };
        assert_eq!(
            must_serve_held_samples(&held, &status, now),
            is_held,
            "{status:?}"
        );
    }
}

#[test]
fn the_hpa_gets_the_current_values_only_if_they_are_as_high_with_and_without_newer_pods() {
    let values = |all: &[i64]| all.iter().map(|it| Milli(*it)).enumerate().collect();
    for (current, suffice) in [
        (&[60, 80][..], true),
        (&[90, 50, 70], true),
        (&[60, 79], false),
        (&[200], false),
        (&[70, 70, 0], false),
        (&[10, 10, 900], false),
    ] {
        assert_eq!(
            current_values_suffice(&values(&[60, 80]), &values(current)),
            suffice,
            "{current:?}"
        );
    }
}

#[test]
fn the_clusters_tolerance_applies_if_it_is_larger() {
    let hpa = hpa_with(|_| {});
    for (cluster, expected) in [("0", "120m"), ("0.2", "220m")] {
        let spec = accelerated_spec(&hpa, None, BOTH, cluster.parse().unwrap())
            .unwrap()
            .unwrap();
        assert_eq!(spec.behavior.up.tolerance.to_string(), expected);
    }
}

#[test]
fn the_hpas_own_tolerance_is_followed() {
    for (own, expected) in [("30m", "50m"), ("400m", "420m")] {
        let hpa = hpa_with(|it| it["spec"]["behavior"] = json!({"scaleUp": {"tolerance": own}}));
        let spec = accelerated_spec(&hpa, None, BOTH, Quantity::default())
            .unwrap()
            .unwrap();
        assert_eq!(spec.behavior.up.tolerance.to_string(), expected);
    }
}

/// The HPA clears `ScaledToZero` only when it scales, and with it set would undo a later manual zero.
#[test]
fn waking_a_target_from_zero_is_left_to_the_hpa() {
    let hpa = hpa_with(|it| {
        let target = json!({"type": "AverageValue", "averageValue": "1"});
        it["spec"]["minReplicas"] = 0.into();
        it["spec"]["metrics"] = json!([{"type": "External", "external": {"metric": {"name": "jobs"}, "target": target}}]);
        it["status"]["conditions"] = json!([
            {"type": "ScalingActive", "status": "True", "observedGeneration": 3},
            {"type": "ScaledToZero", "status": "True", "observedGeneration": 3},
        ]);
    });
    let spec = accelerated_spec(&hpa, None, BOTH, Quantity::default())
        .unwrap()
        .unwrap();
    let (now, wall) = (
        Instant::now() + Duration::from_hours(1),
        WallTime::from_millis(1_800_000_000_000).unwrap(),
    );
    let input = ScalingInput {
        mode: EvaluationMode::EverySample,
        now,
        wall,
        unchanged_until: None,
        replicas: 0,
        pods: Vec::new(),
        metrics: vec![ObservedMetric::Single(MetricSample {
            value: Milli(30_000),
            at: wall,
            taken: now,
            window: Duration::ZERO,
            is_slow: false,
        })],
        cluster_size: None,
    };
    let decision = decide(&spec, &input, &mut ScalingHistory::default());
    assert_eq!(decision.desired_replicas, 0);
    assert_eq!(decision.holds[0].reason, HoldReason::ScalingDisabled);
}
