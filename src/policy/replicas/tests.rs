use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::*;
use crate::model::{CpuMemoryRequest, Milli, Pod, PodPhase, PodRequests, ReadyCondition, WallTime};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum PodState {
    Uses(i64),
    Pending,
    NoSample,
    /// It has no requests either.
    Succeeded,
}

use PodState::*;

/// One autoscaler and its pods, each of which requests 100m.
struct ScalingFixture {
    spec: ScalingSpec,
    history: ScalingHistory,
    mode: EvaluationMode,
    now: Instant,
    wall: WallTime,
    replicas: Replicas,
    /// When each pod became Ready. Those not listed did so long ago.
    ready: Vec<(usize, WallTime)>,
    sample_age: Duration,
}

fn cpu(percent: u32) -> Value {
    json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}})
}

fn per_pod(target: f64) -> Value {
    json!({"type": "Pods", "pods": {"metric": {"name": "m"}, "target": {"type": "AverageValue", "averageValue": target}}})
}

fn external(kind: &str, field: &str, target: f64) -> Value {
    json!({"type": "External", "external": {"metric": {"name": "m"}, "target": {"type": kind, field: target}}})
}

impl ScalingFixture {
    fn new(
        cadence: EvaluationMode,
        replicas: Replicas,
        metrics: &[Value],
        behavior: &Value,
    ) -> Self {
        let target = json!({"kind": "Deployment", "name": "web"});
        let spec = json!({"scaleTargetRef": target, "maxReplicas": 100, "metrics": metrics, "behavior": behavior});
        Self {
            spec: ScalingSpec::parse(&"a".into(), &spec).unwrap(),
            history: ScalingHistory::default(),
            mode: cadence,
            now: Instant::now() + Duration::from_hours(1),
            wall: WallTime::from_millis(1_800_000_000_000).unwrap(),
            replicas,
            ready: Vec::new(),
            sample_age: Duration::ZERO,
        }
    }

    fn pod(&self, n: usize, state: PodState) -> Arc<Pod> {
        let since = self
            .ready
            .iter()
            .find(|(pod, _)| *pod == n)
            .map(|(_, since)| *since)
            .unwrap_or_default();
        let request = CpuMemoryRequest {
            cpu: Some(Milli(100)).filter(|_| !matches!(state, Succeeded)),
            memory: None,
        };
        let is_pending = matches!(state, Pending);
        Arc::new(Pod {
            uid: (*n.to_string()).into(),
            phase: match state {
                Pending => PodPhase::Pending,
                Succeeded => PodPhase::Succeeded,
                Uses(_) | NoSample => PodPhase::Running,
            },
            start_time: Some(since),
            readiness: Some(ReadyCondition {
                is_ready: Some(!is_pending),
                since,
            }),
            requests: Arc::new(PodRequests {
                containers: vec![("app".into(), request)],
                ..PodRequests::default()
            }),
            ..Pod::default()
        })
    }

    /// Lets `time` pass, evaluates and applies the result. A single metric is the first pod's value.
    fn evaluate_after(&mut self, time: Duration, pods: &[PodState]) -> ScalingDecision {
        (self.now, self.wall) = (self.now + time, self.wall + time);
        let sample = |state: &PodState| match state {
            Uses(value) => {
                let taken = self.now.checked_sub(self.sample_age).unwrap();
                Ok(MetricSample {
                    value: Milli(*value),
                    at: self.wall,
                    taken,
                    window: Duration::ZERO,
                    is_slow: !self.sample_age.is_zero(),
                })
            }
            Pending | NoSample | Succeeded => Err("silent".to_owned()),
        };
        let observe = |metric: &crate::model::scaling::ScalingMetric| match sample(&pods[0]) {
            _ if metric.raw_spec.external.is_none() => {
                ObservedMetric::PerPod(pods.iter().map(sample).collect())
            }
            Ok(sample) => ObservedMetric::Single(sample),
            Err(reason) => ObservedMetric::Failed(reason),
        };
        let input = ScalingInput {
            mode: self.mode,
            now: self.now,
            unchanged_until: None,
            wall: self.wall,
            replicas: self.replicas,
            pods: pods
                .iter()
                .enumerate()
                .map(|(n, state)| self.pod(n, *state))
                .collect(),
            metrics: self.spec.metrics.iter().map(observe).collect(),
            cluster_size: None,
        };
        let decision = decide(&self.spec, &input, &mut self.history);
        if decision.desired_replicas != self.replicas {
            self.history
                .record_scale(self.now, self.replicas, decision.desired_replicas);
            self.replicas = decision.desired_replicas;
        }
        decision
    }

    /// Returns the replica count after each second.
    fn evaluate_each_second(&mut self, seconds: usize, pods: &[PodState]) -> Vec<Replicas> {
        (0..seconds)
            .map(|_| self.evaluate_after(SECOND, pods).desired_replicas)
            .collect()
    }
}

#[test]
fn the_hpas_worked_cases_give_its_results() {
    let no_window = json!({"scaleDown": {"stabilizationWindowSeconds": 0}, "scaleUp": {"policies": [{"type": "Pods", "value": 99, "periodSeconds": 1}]}});
    let tight = json!({"scaleUp": {"tolerance": 0.05}});
    for (replicas, metric, behavior, pods, expected) in [
        (1, cpu(20), &Value::Null, &[Uses(144)][..], 4),
        (1, cpu(20), &json!({}), &[Uses(144)], 5),
        (10, cpu(50), &no_window, &[Uses(55); 10], 10),
        (10, cpu(50), &no_window, &[Uses(56); 10], 12),
        (20, cpu(50), &tight, &[Uses(53); 20], 22),
        (
            4,
            cpu(50),
            &no_window,
            &[Uses(90), Uses(90), Pending, Pending],
            4,
        ),
        (
            4,
            cpu(50),
            &Value::Null,
            &[Uses(150), Uses(150), Uses(150), NoSample],
            8,
        ),
        (
            4,
            cpu(50),
            &no_window,
            &[Uses(10), Uses(10), Uses(10), NoSample],
            3,
        ),
        (
            4,
            per_pod(10.0),
            &no_window,
            &[Uses(2000), Uses(2000), Uses(2000), NoSample],
            2,
        ),
        (
            4,
            cpu(50),
            &no_window,
            &[Uses(20), Uses(20), Pending, Pending],
            1,
        ),
        (4, cpu(50), &no_window, &[Uses(40); 6], 5),
        (
            4,
            external("Value", "value", 0.1),
            &no_window,
            &[Uses(150), NoSample, NoSample, Pending],
            5,
        ),
        (
            4,
            external("AverageValue", "averageValue", 0.01),
            &no_window,
            &[Uses(61)],
            7,
        ),
        (25, cpu(50), &no_window, &[Uses(14); 25], 7),
        (0, cpu(50), &no_window, &[Uses(500)], 0),
        (200, cpu(50), &no_window, &[NoSample], 100),
    ] {
        let decision = ScalingFixture::new(EvaluationMode::Hpa, replicas, &[metric], behavior)
            .evaluate_after(SECOND, pods);
        assert_eq!(decision.desired_replicas, expected, "{decision:#?}");
    }
}

#[test]
fn a_failed_metric_stops_shrinking_but_not_growth() {
    let behavior = json!({"scaleDown": {"stabilizationWindowSeconds": 0}});
    for (usage, expected) in [(10, 3), (150, 6)] {
        let mut case = ScalingFixture::new(
            EvaluationMode::Hpa,
            3,
            &[cpu(50), external("Value", "value", 1.0)],
            &behavior,
        );
        assert_eq!(
            case.evaluate_after(SECOND, &[NoSample, Uses(usage), Uses(usage)])
                .desired_replicas,
            expected
        );
    }
}

#[test]
fn policies_count_from_the_start_of_their_period() {
    for (select, expected) in [("Max", 15), ("Min", 14), ("Disabled", 14)] {
        let policies = json!([{"type": "Pods", "value": 4, "periodSeconds": 60}, {"type": "Percent", "value": 50, "periodSeconds": 60}]);
        let behavior = json!({"scaleUp": {"selectPolicy": select, "policies": policies}});
        let mut case = ScalingFixture::new(EvaluationMode::Hpa, 14, &[cpu(50)], &behavior);
        case.history.record_scale(case.now, 10, 14);
        assert_eq!(
            case.evaluate_after(SECOND * 10, &[Uses(107); 14])
                .desired_replicas,
            expected,
            "{select}"
        );
    }
}

#[test]
fn growth_is_limited_by_the_clock_and_not_by_the_evaluation() {
    let mut case = ScalingFixture::new(
        EvaluationMode::EverySample,
        1,
        &[external("AverageValue", "averageValue", 0.001)],
        &Value::Null,
    );
    let counts = case.evaluate_each_second(32, &[Uses(100)]);
    assert_eq!(
        [counts[0], counts[1], counts[15], counts[16], counts[31]],
        [1, 4, 4, 8, 16]
    );
}

#[test]
fn a_spike_that_one_sample_sees_adds_nothing() {
    let mut case = ScalingFixture::new(
        EvaluationMode::EverySample,
        2,
        &[per_pod(0.01)],
        &Value::Null,
    );
    for usage in [10, 10, 500, 10, 10] {
        assert_eq!(
            case.evaluate_after(SECOND, &[Uses(usage); 2])
                .desired_replicas,
            2
        );
    }
}

#[test]
fn a_restart_shrinks_nothing_for_a_whole_window_and_says_until_when() {
    let mut case = ScalingFixture::new(EvaluationMode::EverySample, 8, &[cpu(50)], &Value::Null);
    let first = case.evaluate_after(SECOND, &[Uses(10); 8]);
    assert_eq!(
        first.holds[0].until,
        Some(case.wall + Duration::from_mins(5))
    );
    assert_eq!(
        case.evaluate_each_second(300, &[Uses(10); 8])[298..],
        [8, 2]
    );
}

#[test]
fn old_samples_justify_no_second_change() {
    let behavior = json!({"scaleDown": {"stabilizationWindowSeconds": 0}});
    for (replicas, usage, expected) in [(8, 25, 4), (2, 100, 4)] {
        let mut case =
            ScalingFixture::new(EvaluationMode::EverySample, replicas, &[cpu(50)], &behavior);
        for _ in 0..60 {
            case.sample_age += SECOND;
            case.evaluate_after(SECOND, &vec![Uses(usage); case.replicas as usize]);
        }
        assert_eq!(case.replicas, expected);
    }
}

#[test]
fn new_pods_do_not_count_the_same_load_twice() {
    let mut case = ScalingFixture::new(
        EvaluationMode::EverySample,
        4,
        &[per_pod(0.01)],
        &Value::Null,
    );
    case.spec.warm_up = SECOND * 15;
    case.ready = vec![(2, case.wall), (3, case.wall)];
    assert_eq!(
        case.evaluate_each_second(10, &[Uses(20), Uses(20), Uses(10), Uses(10)]),
        [4; 10]
    );
}

#[test]
fn neither_noise_nor_a_gap_shrinks_a_loaded_target() {
    let behavior = json!({"scaleDown": {"stabilizationWindowSeconds": 0}});
    let mut case = ScalingFixture::new(EvaluationMode::EverySample, 4, &[per_pod(0.01)], &behavior);
    for usage in [0, 40].repeat(30) {
        assert_eq!(
            case.evaluate_after(SECOND, &[Uses(usage); 4])
                .desired_replicas,
            4
        );
    }
    case.evaluate_each_second(30, &[NoSample; 4]);
    assert_eq!(case.evaluate_each_second(15, &[Uses(0); 4])[13..], [4, 1]);
}

#[test]
fn a_succeeded_pod_stops_only_the_hpa() {
    for (cadence, expected) in [(EvaluationMode::Hpa, 2), (EvaluationMode::EverySample, 4)] {
        let mut case = ScalingFixture::new(cadence, 2, &[cpu(50)], &Value::Null);
        let counts = case.evaluate_each_second(2, &[Uses(99), Uses(99), Succeeded]);
        assert_eq!(counts[1], expected, "{cadence:?}");
    }
}

#[test]
fn amounts_are_shown_as_people_write_them() {
    let of_resource = |name: &str, target: &str| {
        let target = json!({"type": "AverageValue", "averageValue": target});
        json!({"type": "Resource", "resource": {"name": name, "target": target}})
    };
    for (metric, value, expected) in [
        (per_pod(12.345), 52_384, ["52.4", "12.345"]),
        (per_pod(0.25), 539, ["0.539", "0.25"]),
        (per_pod(10.0), 1_234_567, ["1235", "10"]),
        (per_pod(10.0), -1_996, ["-2", "10"]),
        (per_pod(1e6), 9_000_000_000, ["9M", "1M"]),
        (of_resource("cpu", "0.5"), 1250, ["1250m", "500m"]),
        (
            of_resource("memory", "500M"),
            54_945_382_000,
            ["52.4Mi", "500M"],
        ),
        (
            of_resource("memory", "1.5Gi"),
            1_048_576_000_000,
            ["1000Mi", "1536Mi"],
        ),
    ] {
        let mut case = ScalingFixture::new(EvaluationMode::Hpa, 1, &[metric], &Value::Null);
        let report = case
            .evaluate_after(SECOND, &[Uses(value)])
            .metrics
            .remove(0);
        assert_eq!([report.current.unwrap(), report.target], expected);
    }
}
