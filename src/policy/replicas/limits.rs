//! What holds a proposal back: the stabilization windows, the policies, and the bounds.

use std::time::{Duration, Instant};

use super::{ScalingHistory, ScalingInput};
use crate::model::{
    GoDuration,
    scaling::{
        HPA_PERIOD, HoldReason, PolicyLimit, Replicas, ScalingDecision, ScalingHold, ScalingPolicy,
        ScalingSpec, SelectPolicy,
    },
};

pub fn apply_stabilization(
    spec: &ScalingSpec,
    input: &ScalingInput,
    history: &ScalingHistory,
    decision: &mut ScalingDecision,
) {
    let (current, wanted) = (input.replicas, decision.desired_replicas);
    let (reason, word, window, limiting) = if wanted > current {
        let window = spec.behavior.up.stabilization_window;
        let lowest = history
            .proposals_within(input.now, window)
            .min_by_key(|(_, it)| (*it).max(current));
        (HoldReason::ScaleUpStabilized, "lower", window, lowest)
    } else {
        // With no window, one sample could shrink the target again and again.
        let window =
            spec.behavior
                .down
                .stabilization_window
                .max(if input.evaluates_every_sample() {
                    HPA_PERIOD
                } else {
                    Duration::ZERO
                });
        let highest = history
            .proposals_within(input.now, window)
            .min_by_key(|(_, it)| std::cmp::Reverse((*it).min(current)));
        (HoldReason::ScaleDownStabilized, "higher", window, highest)
    };
    if let Some((at, proposal)) = limiting {
        let message = format!(
            "a {word} count, {proposal}, was proposed within the last {}",
            GoDuration(window)
        );
        let allowed = proposal.clamp(current.min(wanted), current.max(wanted));
        limit_desired_replicas(decision, allowed, reason, message, Some(at + window), input);
    }
}

pub fn apply_scaling_policies(
    spec: &ScalingSpec,
    input: &ScalingInput,
    history: &ScalingHistory,
    decision: &mut ScalingDecision,
) {
    let (current, wanted) = (input.replicas, decision.desired_replicas);
    let is_up = wanted > current;
    let (rules, reason, inherited) = if is_up {
        (
            &spec.behavior.up,
            HoldReason::ScaleUpLimit,
            history.inherited_scale_up,
        )
    } else {
        (
            &spec.behavior.down,
            HoldReason::ScaleDownLimit,
            history.inherited_scale_down,
        )
    };
    let allowance = |policy: &ScalingPolicy| {
        // An earlier leader's write may have used all that the period allows.
        let inherited_end = inherited.map(|at| at + policy.period);
        if let Some(end) = inherited_end
            .filter(|it| input.now < *it && !matches!(policy.limit, PolicyLimit::UpTo(_)))
        {
            return (0, end);
        }
        let recent = || history.changes_within(input.now, policy.period);
        let base = i64::from(current) - recent().map(|(_, added)| added).sum::<i64>();
        let limit = policy_replica_limit(policy.limit, base.max(0), is_up);
        let allowed_change = if is_up {
            limit - i64::from(current)
        } else {
            i64::from(current) - limit
        };
        (
            Replicas::try_from(allowed_change.max(0)).unwrap_or(Replicas::MAX),
            recent().map(|(at, _)| at).min().unwrap_or(input.now) + policy.period,
        )
    };
    let allowances = rules.policies.iter().map(allowance);
    let chosen = match rules.select {
        SelectPolicy::Max => allowances.max_by_key(|(allowed_change, _)| *allowed_change),
        SelectPolicy::Min => allowances.min_by_key(|(allowed_change, _)| *allowed_change),
        SelectPolicy::Disabled => None,
    };
    let allowed_change = chosen
        .map_or(0, |(allowed_change, _)| allowed_change)
        .min(current.abs_diff(wanted));
    let allowed = if is_up {
        current + allowed_change
    } else {
        current - allowed_change
    };
    // Where a bound is as tight, it is the better explanation.
    if is_up && allowed < spec.max || !is_up && allowed > spec.min {
        let message = format!("the scaling policies allow a replica count of {allowed} for now");
        limit_desired_replicas(
            decision,
            allowed,
            reason,
            message,
            chosen.map(|(_, until)| until),
            input,
        );
    }
}

pub fn policy_replica_limit(step: PolicyLimit, base: i64, is_up: bool) -> i64 {
    match (step, is_up) {
        (PolicyLimit::UpTo(count), _) => count.into(),
        (PolicyLimit::Pods(count), true) => base + i64::from(count),
        (PolicyLimit::Pods(count), false) => base - i64::from(count),
        (PolicyLimit::Percent(percent), true) => {
            base.saturating_mul(100 + i64::from(percent))
                .saturating_add(99)
                / 100
        }
        (PolicyLimit::Percent(percent), false) => {
            base.saturating_mul(100 - i64::from(percent)) / 100
        }
    }
}

pub fn clamp_to_min_max(spec: &ScalingSpec, decision: &mut ScalingDecision) {
    let (reason, bound, field) = match decision.desired_replicas {
        wanted if wanted > spec.max => (HoldReason::TooManyReplicas, spec.max, "maxReplicas"),
        // The floor of a scaler that goes to zero is not a field, and its cooldown explains it.
        wanted if wanted < spec.min && spec.min == 1 && spec.lowest_replicas() == 0 => {
            decision.desired_replicas = spec.min;
            return;
        }
        wanted if wanted < spec.min => (HoldReason::TooFewReplicas, spec.min, "minReplicas"),
        _ => return,
    };
    decision.desired_replicas = bound;
    decision.holds.push(ScalingHold {
        reason,
        message: format!("{field} is {bound}"),
        until: None,
    });
}

fn limit_desired_replicas(
    decision: &mut ScalingDecision,
    allowed: Replicas,
    reason: HoldReason,
    message: String,
    until: Option<Instant>,
    input: &ScalingInput,
) {
    if allowed != decision.desired_replicas {
        decision.desired_replicas = allowed;
        let until = until.map(|until| input.wall + until.duration_since(input.now));
        decision.holds.push(ScalingHold {
            reason,
            message,
            until,
        });
    }
}
