//! Which pods' values count.

use std::{sync::Arc, time::Duration};

use super::{Facts, Memory, PodFacts, Sample};
use crate::model::{
    Phase, Pod, WallTime,
    scaling::{Metric, Omission, ScalingSpec},
};

/// kube-controller-manager's defaults.
const CPU_INITIALIZATION: Duration = Duration::from_mins(5);
const INITIAL_READINESS_DELAY: Duration = Duration::from_secs(30);

pub type Standing = Result<Sample, Omission>;

/// The standing of each of `facts.pods`.
pub fn classify(
    spec: &ScalingSpec,
    metric: &Metric,
    samples: &[PodFacts],
    facts: &Facts,
    memory: &Memory,
) -> Vec<Standing> {
    let by_hpa =
        |(pod, sample): (&Arc<Pod>, &PodFacts)| as_the_hpa_does(metric, pod, sample, facts.wall);
    let mut standings: Vec<_> = facts.pods.iter().zip(samples).map(by_hpa).collect();
    if facts.is_guarded() {
        // The HPA takes a Succeeded pod for one that has no sample yet.
        let pods = facts.pods.iter().zip(&mut standings);
        for (_, standing) in pods.filter(|(pod, _)| pod.has_ended()) {
            *standing = Err(Omission::Ended);
        }
        set_newcomers_aside(spec, &mut standings, facts, memory);
    }
    standings
}

fn as_the_hpa_does(metric: &Metric, pod: &Pod, sample: &PodFacts, now: WallTime) -> Standing {
    match (pod.phase, sample) {
        _ if pod.is_terminating() => Err(Omission::Ended),
        (Phase::Failed, _) => Err(Omission::Ended),
        (Phase::Pending, _) => Err(Omission::Unready),
        (_, Err(_)) => Err(Omission::NoSample),
        (_, Ok(sample)) if metric.is_cpu() && is_starting_up(pod, sample, now) => {
            Err(Omission::Unready)
        }
        (_, Ok(sample)) => Ok(*sample),
    }
}

fn is_starting_up(pod: &Pod, sample: &Sample, now: WallTime) -> bool {
    let Some((readiness, started)) = pod.readiness.zip(pod.admitted) else {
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

/// At this speed a new pod's first samples arrive at once: start-up bursts, cold zeros, and a share
/// of load that the other pods' older samples still include.
fn set_newcomers_aside(
    spec: &ScalingSpec,
    standings: &mut [Standing],
    facts: &Facts,
    memory: &Memory,
) {
    let reach = |sample: &Sample| facts.now.duration_since(sample.taken) + sample.window;
    for (pod, standing) in facts.pods.iter().zip(&mut *standings) {
        let Ok(sample) = standing else { continue };
        let is_young = pod
            .admitted
            .is_some_and(|started| facts.wall.since(started) < CPU_INITIALIZATION);
        if memory
            .ready_for(pod, facts.now)
            .map_or(is_young, |ready_for| ready_for < reach(sample))
        {
            *standing = Err(Omission::Unready);
        }
    }
    let settled_after = standings
        .iter()
        .flatten()
        .map(reach)
        .fold(spec.warm_up, Duration::max);
    let is_new = |pod: &Pod| {
        memory
            .ready_for(pod, facts.now)
            .is_some_and(|ready_for| ready_for < settled_after)
    };
    if facts
        .pods
        .iter()
        .zip(&*standings)
        .any(|(pod, standing)| standing.is_ok() && !is_new(pod))
    {
        for (_, standing) in facts
            .pods
            .iter()
            .zip(standings)
            .filter(|(pod, it)| it.is_ok() && is_new(pod))
        {
            *standing = Err(Omission::WarmingUp);
        }
    }
}
