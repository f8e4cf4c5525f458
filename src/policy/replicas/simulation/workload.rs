//! A workload whose Ready pods share a load, and an autoscaler that reads their gauges.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::json;

use super::scenario::{POD_TARGET, Scenario};
use crate::{
    model::{
        Milli, Pod, PodPhase, ReadyCondition, WallTime,
        scaling::{Replicas, ScalingSpec},
    },
    policy::replicas::{
        EvaluationMode, MetricSample, ObservedMetric, ScalingHistory, ScalingInput, decide,
    },
};

/// Scenarios begin this late so that the first pods have long been Ready.
pub const START_SECOND: u32 = 3600;

/// The workload in one second.
#[derive(Clone, Copy)]
pub struct WorkloadState {
    pub replicas: Replicas,
    pub ready: Replicas,
}

/// Evaluates in each second for which `is_due` holds, always on that second's sample.
pub fn simulate(
    scenario: &Scenario,
    cadence: EvaluationMode,
    is_due: impl Fn(u32) -> bool,
) -> Vec<WorkloadState> {
    let spec = spec();
    let (mut history, origin) = (ScalingHistory::default(), Instant::now());
    // The second in which each pod is Ready, oldest first. The newest go first.
    let mut pods = vec![0; scenario.replicas as usize];
    let mut states = Vec::new();
    for (second, load) in (START_SECOND..).zip(&scenario.load) {
        let state = WorkloadState {
            replicas: pods.iter().map(|_| 1).sum(),
            ready: pods.iter().map(|at| u32::from(*at <= second)).sum(),
        };
        states.push(state);
        if !is_due(second) {
            continue;
        }
        let now = origin + Duration::from_secs(second.into());
        let sample = MetricSample {
            value: Milli((load / state.ready).into()),
            at: wall_time(second),
            taken: now,
            window: Duration::ZERO,
            is_slow: false,
        };
        let measure = |at: &u32| (*at <= second).then_some(sample).ok_or_else(String::new);
        let input = ScalingInput {
            mode: cadence,
            now,
            unchanged_until: None,
            wall: wall_time(second),
            replicas: state.replicas,
            pods: (pods.iter().enumerate())
                .map(|(place, at)| pod(place, *at, second))
                .collect(),
            metrics: vec![ObservedMetric::PerPod(pods.iter().map(measure).collect())],
            cluster_size: None,
        };
        let desired = decide(&spec, &input, &mut history).desired_replicas;
        if desired != state.replicas {
            history.record_scale(now, state.replicas, desired);
            pods.resize(desired as usize, second + scenario.start_up);
        }
    }
    states
}

/// With a `behavior`, even an empty one, the real HPA stabilizes as `EvaluationMode::Hpa` does.
fn spec() -> ScalingSpec {
    let target = json!({"type": "AverageValue", "averageValue": format!("{POD_TARGET}m")});
    let spec = json!({
        "scaleTargetRef": {"kind": "Deployment", "name": "web"},
        "maxReplicas": 100,
        "metrics": [{"type": "Pods", "pods": {"metric": {"name": "load"}, "target": target}}],
        "behavior": {},
    });
    ScalingSpec::parse(&"default".into(), &spec).unwrap()
}

pub fn pod(place: usize, ready_at: u32, second: u32) -> Arc<Pod> {
    let is_ready = ready_at <= second;
    Arc::new(Pod {
        uid: (*format!("{place}-{ready_at}")).into(),
        phase: if is_ready {
            PodPhase::Running
        } else {
            PodPhase::Pending
        },
        start_time: is_ready.then(|| wall_time(ready_at)),
        readiness: is_ready.then(|| ReadyCondition {
            is_ready: Some(true),
            since: wall_time(ready_at),
        }),
        ..Pod::default()
    })
}

pub fn wall_time(second: u32) -> WallTime {
    WallTime::default() + Duration::from_secs(second.into())
}
