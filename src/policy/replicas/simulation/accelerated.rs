//! Compares an accelerated HPA with a plain one on CPU. Both have the agent's samples.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    sync::LazyLock,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{
    HPA_PERIOD, RunStatistics,
    scenario::{POD_TARGET, Scenario, random_numbers},
    workload::{START_SECOND, WorkloadState, pod, wall_time},
};
use crate::{
    model::{
        Milli, Quantity, Uid,
        scaling::{Replicas, ScalingSpec},
    },
    policy::acceleration::{current_values_suffice, raise_only_spec},
    policy::replicas::{
        EvaluationMode, MetricSample, ObservedMetric, PodSampleResult, ScalingHistory,
        ScalingInput, decide,
    },
};

/// The agent's.
const WINDOW: usize = 15;
/// The seconds at which the HPA's period begins, in the runs that are averaged.
const HPA_PHASES: [u32; 5] = [0, 3, 6, 9, 12];

/// CPU that a pod uses beside its share of the load, given a random number and its seconds since Ready.
type Overhead = fn(u32, u32) -> u32;

const NONE: Overhead = |_, _| 0;
/// As of a garbage collector: a second at three times the target, once in 30 s on average.
const SPIKES: Overhead = |random, _| if random % 30 == 0 { 2 * POD_TARGET } else { 0 };
const START_UP_BURST: Overhead = |_, age| if age < 30 { 2 * POD_TARGET } else { 0 };

static COMPARISONS: LazyLock<[AccelerationComparison; 7]> = LazyLock::new(|| {
    [
        (Scenario::step(), NONE),
        (Scenario::ramp(), NONE),
        (Scenario::spike(), NONE),
        (Scenario::plateau(), NONE),
        (Scenario::slow_start(), NONE),
        (
            Scenario {
                name: "Step, with 1 s spikes",
                ..Scenario::step()
            },
            SPIKES,
        ),
        (
            Scenario {
                name: "Step, with a 30 s start-up burst",
                ..Scenario::step()
            },
            START_UP_BURST,
        ),
    ]
    .map(|(scenario, overhead)| {
        let [accelerated, plain] = [true, false].map(|is_accelerated| {
            let runs = HPA_PHASES.map(|phase| simulate(&scenario, overhead, phase, is_accelerated));
            RunStatistics::from_runs(&scenario, runs.into())
        });
        AccelerationComparison {
            name: scenario.name,
            accelerated,
            plain,
        }
    })
});

struct AccelerationComparison {
    name: &'static str,
    accelerated: RunStatistics,
    plain: RunStatistics,
}

struct SimulatedPod {
    ready_at: u32,
    /// In each second since then.
    usage: Vec<u32>,
}

impl AccelerationComparison {
    /// The row for the table in `docs/reference/acceleration.md`.
    fn table_row(&self) -> String {
        let Self {
            name,
            accelerated: ours,
            plain,
        } = self;
        format!(
            "| {name} | {:.1} / {:.1} | {:.0} / {:.0} | {:.1} / {:.1} |",
            ours.under_capacity,
            plain.under_capacity,
            ours.replica_seconds,
            plain.replica_seconds,
            ours.changes_of_direction,
            plain.changes_of_direction,
        )
    }
}

impl SimulatedPod {
    fn sample(&self, second: u32, now: Instant) -> PodSampleResult {
        let window = self.usage.last_chunk::<WINDOW>().ok_or_else(String::new)?;
        Ok(MetricSample {
            value: Milli(
                window.iter().copied().map(i64::from).sum::<i64>() / i64::try_from(WINDOW).unwrap(),
            ),
            at: wall_time(second),
            taken: now,
            window: Duration::from_secs(WINDOW as u64),
            is_slow: false,
        })
    }
}

fn simulate(
    scenario: &Scenario,
    overhead: Overhead,
    hpa_phase: u32,
    is_accelerated: bool,
) -> Vec<WorkloadState> {
    let hpa_spec = hpa_spec();
    let own_spec = raise_only_spec(&hpa_spec, Quantity::default());
    let (mut hpa_history, mut own_history) = (ScalingHistory::default(), ScalingHistory::default());
    let (origin, mut random) = (Instant::now(), random_numbers(hpa_phase.into()));
    let first_pod = || SimulatedPod {
        ready_at: 0,
        usage: vec![scenario.load[0] / scenario.replicas; WINDOW],
    };
    let mut pods: Vec<_> = (0..scenario.replicas).map(|_| first_pod()).collect();
    let mut held: Option<(Replicas, HashMap<Uid, PodSampleResult>)> = None;
    let mut states = Vec::new();
    for (second, load) in (START_SECOND..).zip(&scenario.load) {
        let ready = pods.iter().map(|it| u32::from(it.ready_at <= second)).sum();
        states.push(WorkloadState {
            replicas: pods.len().try_into().unwrap(),
            ready,
        });
        for pod in pods.iter_mut().filter(|it| it.ready_at <= second) {
            pod.usage
                .push(load / ready + overhead(random.next().unwrap(), second - pod.ready_at));
        }
        let now = origin + Duration::from_secs(second.into());
        let scale =
            |spec, input: &ScalingInput, history: &mut ScalingHistory, pods: &mut Vec<_>| {
                let desired = decide(spec, input, history).desired_replicas;
                if desired != input.replicas {
                    history.record_scale(now, input.replicas, desired);
                    pods.resize_with(desired as usize, || SimulatedPod {
                        ready_at: second + scenario.start_up,
                        usage: Vec::new(),
                    });
                }
                desired
            };
        if second % HPA_PERIOD == hpa_phase {
            let (mut input, current) = observe(EvaluationMode::Hpa, &pods, second, now);
            let current = values(&by_uid(&input, current));
            if let Some((_, samples)) = &held
                && !current_values_suffice(&values(samples), &current)
            {
                let held_sample = |uid| samples.get(uid).cloned().unwrap_or(Err(String::new()));
                input.metrics = vec![ObservedMetric::PerPod(
                    input.pods.iter().map(|it| held_sample(&it.uid)).collect(),
                )];
            }
            let desired = scale(&hpa_spec, &input, &mut hpa_history, &mut pods);
            let released = held.take();
            assert!(
                released.is_none_or(|(raised_to, _)| desired >= raised_to),
                "{}: a raise was undone",
                scenario.name
            );
        }
        if is_accelerated {
            let (input, samples) = observe(EvaluationMode::EverySample, &pods, second, now);
            let desired = scale(&own_spec, &input, &mut own_history, &mut pods);
            if desired > input.replicas {
                held = Some((desired, by_uid(&input, samples)));
            }
        }
    }
    states
}

fn observe(
    mode: EvaluationMode,
    pods: &[SimulatedPod],
    second: u32,
    now: Instant,
) -> (ScalingInput, Vec<PodSampleResult>) {
    let samples: Vec<_> = pods.iter().map(|it| it.sample(second, now)).collect();
    let input = ScalingInput {
        mode,
        now,
        unchanged_until: None,
        wall: wall_time(second),
        replicas: pods.len().try_into().unwrap(),
        pods: (pods.iter().enumerate())
            .map(|(place, it)| pod(place, it.ready_at, second))
            .collect(),
        metrics: vec![ObservedMetric::PerPod(samples.clone())],
        cluster_size: None,
    };
    (input, samples)
}

fn by_uid(input: &ScalingInput, samples: Vec<PodSampleResult>) -> HashMap<Uid, PodSampleResult> {
    input
        .pods
        .iter()
        .map(|it| it.uid.clone())
        .zip(samples)
        .collect()
}

fn values(samples: &HashMap<Uid, PodSampleResult>) -> HashMap<Uid, Milli> {
    samples
        .iter()
        .filter_map(|(uid, it)| Some((uid.clone(), it.as_ref().ok()?.value)))
        .collect()
}

fn hpa_spec() -> ScalingSpec {
    let target = json!({"type": "AverageValue", "averageValue": format!("{POD_TARGET}m")});
    let spec = json!({
        "scaleTargetRef": {"kind": "Deployment", "name": "web"},
        "maxReplicas": 100,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        "behavior": {},
    });
    ScalingSpec::parse(&"default".into(), &spec).unwrap()
}

#[test]
fn it_is_under_capacity_for_less_time_at_a_tenth_more_cost_and_no_more_changes_of_direction() {
    let table = COMPARISONS
        .each_ref()
        .map(AccelerationComparison::table_row)
        .join("\n");
    for AccelerationComparison {
        name,
        accelerated,
        plain,
    } in &*COMPARISONS
    {
        // The spike is over within a second. On the plateau the plain HPA never scales, so any
        // raise would add a change of direction.
        let can_gain = ![Scenario::spike().name, Scenario::plateau().name].contains(name);
        assert!(
            accelerated.under_capacity <= plain.under_capacity,
            "{name}:\n{table}"
        );
        assert!(
            accelerated.under_capacity < plain.under_capacity || !can_gain,
            "{name}:\n{table}"
        );
        assert!(
            accelerated.replica_seconds <= plain.replica_seconds * 1.1,
            "{name}:\n{table}"
        );
        assert!(
            accelerated.changes_of_direction <= plain.changes_of_direction,
            "{name}:\n{table}"
        );
    }
    let manual = fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference/acceleration.md"),
    )
    .unwrap();
    assert!(
        manual.contains(&table),
        "docs/reference/acceleration.md should have:\n{table}"
    );
}

#[test]
fn a_start_up_burst_of_every_pod_causes_no_raise() {
    let spec = raise_only_spec(&hpa_spec(), Quantity::default());
    for (age, expected) in [(20, 1), (44, 1), (45, 3)] {
        let (now, second) = (Instant::now(), START_SECOND + age);
        let busy = SimulatedPod {
            ready_at: START_SECOND,
            usage: vec![3 * POD_TARGET; WINDOW],
        };
        let (input, _) = observe(EvaluationMode::EverySample, &[busy], second, now);
        assert_eq!(
            decide(&spec, &input, &mut ScalingHistory::default()).desired_replicas,
            expected,
            "{age}"
        );
    }
}
