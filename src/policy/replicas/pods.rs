//! Which pods' samples count toward a metric.

use std::{sync::Arc, time::Duration};

use super::{MetricSample, PodSampleResult, ScalingHistory, ScalingInput};
use crate::model::{
    Milli, Pod, PodPhase, WallTime,
    scaling::{ExclusionReason, ScalingMetric, ScalingSpec},
};

/// kube-controller-manager's defaults.
const CPU_INITIALIZATION: Duration = Duration::from_mins(5);
const INITIAL_READINESS_DELAY: Duration = Duration::from_secs(30);

/// How long after a pod is first Ready its start-up burst is allowed for.
const START_UP_BURST: Duration = Duration::from_secs(30);

pub type SampleOrExclusion = Result<MetricSample, ExclusionReason>;

/// Returns one entry for each of `ScalingInput::pods`.
pub fn classify_pods(
    spec: &ScalingSpec,
    metric: &ScalingMetric,
    samples: &[PodSampleResult],
    input: &ScalingInput,
    history: &ScalingHistory,
) -> Vec<SampleOrExclusion> {
    let by_hpa = |(pod, sample): (&Arc<Pod>, &PodSampleResult)| {
        classify_like_hpa(metric, pod, sample, input.wall)
    };
    let mut statuses: Vec<_> = input.pods.iter().zip(samples).map(by_hpa).collect();
    if input.evaluates_every_sample() {
        // The HPA treats a Succeeded pod as one that has no sample yet.
        let pods = input.pods.iter().zip(&mut statuses);
        for (_, status) in pods.filter(|(pod, _)| pod.is_finished()) {
            *status = Err(ExclusionReason::Ended);
        }
        exclude_warming_up_pods(spec, &mut statuses, input, history);
        if spec.only_scales_up() && metric.is_cpu() {
            cap_start_up_bursts(&mut statuses, input, history);
        }
    }
    statuses
}

fn classify_like_hpa(
    metric: &ScalingMetric,
    pod: &Pod,
    sample: &PodSampleResult,
    now: WallTime,
) -> SampleOrExclusion {
    match (pod.phase, sample) {
        _ if pod.is_terminating() => Err(ExclusionReason::Ended),
        (PodPhase::Failed, _) => Err(ExclusionReason::Ended),
        (PodPhase::Pending, _) => Err(ExclusionReason::Unready),
        (_, Err(_)) => Err(ExclusionReason::NoSample),
        (_, Ok(sample)) if metric.is_cpu() && is_starting_up(pod, sample, now) => {
            Err(ExclusionReason::Unready)
        }
        (_, Ok(sample)) => Ok(*sample),
    }
}

fn is_starting_up(pod: &Pod, sample: &MetricSample, now: WallTime) -> bool {
    let Some((readiness, started)) = pod.readiness.zip(pod.start_time) else {
        return true;
    };
    let is_unready = readiness.is_ready == Some(false);
    if now.since(started) < CPU_INITIALIZATION {
        is_unready
            || sample.at < readiness.since
            || sample.at.since(readiness.since) < sample.window
    } else {
        is_unready && readiness.since.since(started) < INITIAL_READINESS_DELAY
    }
}

/// When every sample is evaluated, a new pod's first ones would count at once. They show start-up
/// bursts, zeros before any traffic, or load that the other pods' older samples still include.
fn exclude_warming_up_pods(
    spec: &ScalingSpec,
    statuses: &mut [SampleOrExclusion],
    input: &ScalingInput,
    history: &ScalingHistory,
) {
    let lookback = |sample: &MetricSample| input.now.duration_since(sample.taken) + sample.window;
    for (pod, status) in input.pods.iter().zip(&mut *statuses) {
        let Ok(sample) = status else { continue };
        let is_young = pod
            .start_time
            .is_some_and(|started| input.wall.since(started) < CPU_INITIALIZATION);
        if history
            .ready_duration(pod, input.now)
            .map_or(is_young, |ready_for| ready_for < lookback(sample))
        {
            *status = Err(ExclusionReason::Unready);
        }
    }
    let settled_after = statuses
        .iter()
        .flatten()
        .map(lookback)
        .fold(spec.warm_up, Duration::max);
    let is_new = |pod: &Pod| {
        history
            .ready_duration(pod, input.now)
            .is_some_and(|ready_for| ready_for < settled_after)
    };
    if input
        .pods
        .iter()
        .zip(&*statuses)
        .any(|(pod, status)| status.is_ok() && !is_new(pod))
    {
        for (_, status) in input
            .pods
            .iter()
            .zip(statuses)
            .filter(|(pod, it)| it.is_ok() && is_new(pod))
        {
            *status = Err(ExclusionReason::WarmingUp);
        }
    }
}

/// A new pod counts for no more than the older pods' mean, and not at all if there is none. Its
/// start-up burst would otherwise cause a raise, whose pods would burst in turn. An HPA has no
/// `warmUpSeconds` to prevent that.
fn cap_start_up_bursts(
    statuses: &mut [SampleOrExclusion],
    input: &ScalingInput,
    history: &ScalingHistory,
) {
    let (mut new, mut older_sum, mut older_count) = (Vec::new(), 0_i128, 0);
    for (pod, status) in input.pods.iter().zip(statuses) {
        let Ok(sample) = *status else { continue };
        if (history.ready_duration(pod, input.now))
            .is_some_and(|it| it < START_UP_BURST + sample.window)
        {
            new.push((status, sample));
        } else {
            (older_sum, older_count) = (older_sum + i128::from(sample.value.0), older_count + 1);
        }
    }
    let mean = older_sum
        .checked_div(older_count)
        .map(Milli::saturating_from);
    for (status, sample) in new {
        *status = (mean.map(|it| MetricSample {
            value: sample.value.min(it),
            ..sample
        }))
        .ok_or(ExclusionReason::WarmingUp);
    }
}
