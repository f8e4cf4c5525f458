//! How many replicas a workload should have: the HPA's rules, and the guards that make them safe
//! to apply to every sample.

mod facts;
mod limits;
mod memory;
mod pods;
mod proposal;
mod similarity;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub use facts::{Cadence, Facts, Observed, PodFacts, Sample};
pub use memory::Memory;
pub use similarity::{is_alike, is_near};

use self::proposal::Proposal;
use crate::model::scaling::{Decision, Hold, HoldReason, MetricReport, Replicas, ScalingSpec};

/// It may be called at any rate: every limit runs on `facts.now`, not on the number of calls.
pub fn decide(spec: &ScalingSpec, facts: &Facts, memory: &mut Memory) -> Decision {
    let current = facts.replicas;
    let mut decision = Decision {
        current_replicas: current,
        desired_replicas: current,
        ..Decision::default()
    };
    memory.observe(spec, facts);
    if current == 0 {
        return held(
            decision,
            HoldReason::ScalingDisabled,
            "a target at zero replicas stays there",
        );
    }
    if !(spec.min..=spec.max).contains(&current) {
        limits::bound(spec, &mut decision);
        return decision;
    }

    let propose = |(at, metric)| proposal::propose(spec, at, metric, facts, memory);
    let mut proposals: Vec<Proposal> = spec.metrics.iter().enumerate().map(propose).collect();
    proposals.extend(proportional(spec, facts));
    decision.metrics = proposals.iter().map(|it| it.report.clone()).collect();
    decision.proposal = proposals.iter().filter_map(|it| it.report.proposal).max();

    let has_failure = proposals.iter().any(|it| it.report.proposal.is_none());
    let Some(proposal) = decision
        .proposal
        .filter(|it| *it >= current || !has_failure)
    else {
        // The scale-down window must not run out unseen, or the first sample after a gap would decide.
        if facts.is_guarded() {
            memory.proposed(facts.now, current);
        }
        return held(
            decision,
            HoldReason::MetricFailed,
            "a metric has no value, so nothing shrinks",
        );
    };
    let Some(proposal) = justified(&proposals, proposal, current) else {
        return held(
            decision,
            HoldReason::AwaitingNewSamples,
            "the samples are from before the last change",
        );
    };
    memory.proposed(facts.now, proposal);
    decision.desired_replicas = proposal;
    limits::stabilize(spec, facts, memory, &mut decision);
    limits::limit_rate(spec, facts, memory, &mut decision);
    limits::bound(spec, &mut decision);
    decision
}

/// Growth needs one metric with news since the last change. Shrinking needs them all to have it.
fn justified(proposals: &[Proposal], highest: Replicas, current: Replicas) -> Option<Replicas> {
    let with_news = proposals.iter().filter(|it| it.is_news);
    match highest.cmp(&current) {
        std::cmp::Ordering::Equal => Some(current),
        std::cmp::Ordering::Greater => with_news
            .filter_map(|it| it.report.proposal)
            .max()
            .filter(|it| *it > current),
        std::cmp::Ordering::Less => (with_news.count() == proposals.len()).then_some(highest),
    }
}

fn proportional(spec: &ScalingSpec, facts: &Facts) -> Option<Proposal> {
    let (term, _) = spec.proportional.as_ref()?;
    let mut report = MetricReport {
        name: "proportional".into(),
        target: "cluster size".into(),
        ..MetricReport::default()
    };
    let decide = |size| Some((size, super::proportional::decide(&term.rule, size)?));
    match facts.cluster_size.and_then(decide) {
        Some((size, sizing)) => {
            report.current = Some(format!("{} nodes", size.nodes));
            report.proposal = Some(sizing.replicas);
            report.arithmetic.push(sizing.arithmetic);
        }
        None => report.failure = Some("no node counts".into()),
    }
    Some(Proposal {
        report,
        is_news: true,
    })
}

fn held(mut decision: Decision, reason: HoldReason, message: &str) -> Decision {
    decision.holds.push(Hold {
        reason,
        message: message.into(),
        until: None,
    });
    decision
}
