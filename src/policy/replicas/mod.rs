//! How many replicas a workload should have: the HPA's rules, and the guards that make them safe
//! to apply to every sample.

mod activation;
mod formula;
mod history;
mod input;
mod limits;
mod pods;
mod proposal;
mod resolved;
mod similarity;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub use self::{
    history::ScalingHistory,
    input::{
        EvaluationMode, MetricSample, ObservedMetric, PodSampleResult, ScalingInput, TriggerSample,
    },
    limits::policy_replica_limit,
    similarity::{decisions_are_similar, is_within_noise},
};

use self::{activation::ActivationVerdict, proposal::MetricProposal, resolved::ResolvedMetric};
use crate::model::scaling::{
    HoldReason, MetricReport, Pause, Replicas, ScalingDecision, ScalingHold, ScalingSpec,
};

/// It may be called at any rate: every limit runs on `input.now`, not on the number of calls.
pub fn decide(
    spec: &ScalingSpec,
    input: &ScalingInput,
    history: &mut ScalingHistory,
) -> ScalingDecision {
    let current = input.replicas;
    let mut decision = ScalingDecision {
        current_replicas: current,
        desired_replicas: current,
        ..ScalingDecision::default()
    };
    history.record_input(spec, input);
    if let Some(pause) = spec.pause {
        // Nobody sees the load during a pause, so the stabilization windows start when it ends.
        history.restart_windows();
        if let Pause::At(replicas) = pause {
            decision.desired_replicas = replicas;
        }
        return add_scaling_hold(decision, HoldReason::Paused, "an annotation pauses scaling");
    }
    let metrics = resolved::resolve_metrics(spec, input, history);
    let Some(rules) = &spec.activation else {
        return decide_from_metrics(spec, &metrics, input, history, decision);
    };
    let activity = activation::record_activity(spec, rules, &metrics, input.wall, history);
    decision.activity = Some(activity);
    let verdict = (rules.cooldown)
        .map(|it| activation::apply_activation(spec, &it, activity, input, history));
    let hold = match verdict.unwrap_or(ActivationVerdict::LeftToMetrics(None)) {
        ActivationVerdict::Decided(replicas, hold) => {
            decision.desired_replicas = replicas;
            Some(hold)
        }
        ActivationVerdict::LeftToMetrics(hold) => {
            decision = decide_from_metrics(spec, &metrics, input, history, decision);
            hold
        }
    };
    decision.holds.extend(hold);
    if decision.metrics.is_empty() {
        decision.metrics = metrics.iter().map(|it| it.describe(spec)).collect();
    }
    decision
}

/// The HPA's part of the decision.
fn decide_from_metrics(
    spec: &ScalingSpec,
    metrics: &[ResolvedMetric],
    input: &ScalingInput,
    history: &mut ScalingHistory,
    mut decision: ScalingDecision,
) -> ScalingDecision {
    let current = input.replicas;
    if current == 0 && spec.activation.is_none() {
        return add_scaling_hold(
            decision,
            HoldReason::ScalingDisabled,
            "a target at zero replicas stays there",
        );
    }
    if !(spec.min..=spec.max).contains(&current) {
        if !spec.only_scales_up() {
            limits::clamp_to_min_max(spec, &mut decision);
        }
        return decision;
    }

    let mut proposals: Vec<_> = metrics
        .iter()
        .map(|it| it.propose(spec, input, history))
        .collect();
    proposals.extend(proportional_proposal(spec, input));
    decision.metrics = proposals.iter().map(|it| it.report.clone()).collect();
    let mut is_replaced = metrics.iter().map(|it| it.is_replaced);
    proposals.retain(|_| is_replaced.next() != Some(true));
    decision.proposal = proposals.iter().filter_map(|it| it.report.proposal).max();

    let has_failure = proposals.iter().any(|it| it.report.proposal.is_none());
    let Some(proposal) = decision
        .proposal
        .filter(|it| *it >= current || !has_failure)
    else {
        // The scale-down window must not run out unseen, or the first sample after a gap would decide.
        if input.evaluates_every_sample() {
            history.record_proposal(input.now, current);
        }
        return add_scaling_hold(
            decision,
            HoldReason::MetricFailed,
            "a metric has no value, so the target is not scaled down",
        );
    };
    if spec.only_scales_up() && proposal <= current {
        history.record_proposal(input.now, proposal);
        return decision;
    }
    let Some(proposal) = proposal_from_fresh_samples(&proposals, proposal, current) else {
        return add_scaling_hold(
            decision,
            HoldReason::AwaitingNewSamples,
            "the samples are from before the last change of the replica count",
        );
    };
    history.record_proposal(input.now, proposal);
    decision.desired_replicas = proposal;
    limits::apply_stabilization(spec, input, history, &mut decision);
    limits::apply_scaling_policies(spec, input, history, &mut decision);
    limits::clamp_to_min_max(spec, &mut decision);
    if spec.only_scales_up() && decision.desired_replicas > current {
        return limit_to_hpa_proposal(spec, input, decision);
    }
    decision
}

/// The rules for every sample leave out some pods that the HPA counts, and so can ask for more.
fn limit_to_hpa_proposal(
    spec: &ScalingSpec,
    input: &ScalingInput,
    mut decision: ScalingDecision,
) -> ScalingDecision {
    let as_hpa = ScalingInput {
        mode: EvaluationMode::Hpa,
        ..input.clone()
    };
    // Only the deciding metric's samples are held for the HPA, so they alone must bear the raise out.
    let proposal = decision.deciding_metric().and_then(|at| {
        let history = &mut ScalingHistory::default();
        proposal::propose_replicas(
            spec,
            at,
            spec.metrics.get(at)?,
            input.metrics.get(at)?,
            &as_hpa,
            history,
        )
        .report
        .proposal
    });
    let allowed = proposal.unwrap_or_default().max(input.replicas);
    if allowed >= decision.desired_replicas {
        return decision;
    }
    decision.desired_replicas = allowed;
    add_scaling_hold(
        decision,
        HoldReason::HpaProposal,
        "the HPA itself would not scale higher on these samples",
    )
}

/// Growth needs one metric with samples from after the last change. Shrinking needs that of all.
fn proposal_from_fresh_samples(
    proposals: &[MetricProposal],
    highest: Replicas,
    current: Replicas,
) -> Option<Replicas> {
    let fresh = proposals.iter().filter(|it| it.has_fresh_samples);
    match highest.cmp(&current) {
        std::cmp::Ordering::Equal => Some(current),
        std::cmp::Ordering::Greater => fresh
            .filter_map(|it| it.report.proposal)
            .max()
            .filter(|it| *it > current),
        std::cmp::Ordering::Less => (fresh.count() == proposals.len()).then_some(highest),
    }
}

fn proportional_proposal(spec: &ScalingSpec, input: &ScalingInput) -> Option<MetricProposal> {
    let (term, _) = spec.proportional.as_ref()?;
    let mut report = MetricReport {
        name: "proportional".into(),
        target: "cluster size".into(),
        ..MetricReport::default()
    };
    let decide = |size| {
        Some((
            size,
            super::proportional::compute_replicas(&term.mode, size)?,
        ))
    };
    match input.cluster_size.and_then(decide) {
        Some((size, sizing)) => {
            report.current = Some(format!("{} nodes", size.nodes));
            report.proposal = Some(sizing.replicas);
            report.arithmetic.push(sizing.explanation);
        }
        None => report.failure = Some("no node is counted in the cluster size".into()),
    }
    Some(MetricProposal {
        report,
        has_fresh_samples: true,
    })
}

fn add_scaling_hold(
    mut decision: ScalingDecision,
    reason: HoldReason,
    message: &str,
) -> ScalingDecision {
    decision.holds.push(ScalingHold {
        reason,
        message: message.into(),
        until: None,
    });
    decision
}
