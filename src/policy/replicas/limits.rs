//! What holds a proposal back: the stabilization windows, the policies, and the bounds.

use std::time::{Duration, Instant};

use super::{Facts, Memory, memory::HPA_PERIOD};
use crate::model::{
    GoDuration,
    scaling::{Decision, Hold, HoldReason, Policy, Replicas, ScalingSpec, Select, Step},
};

pub fn stabilize(spec: &ScalingSpec, facts: &Facts, memory: &Memory, decision: &mut Decision) {
    let (current, wanted) = (facts.replicas, decision.desired_replicas);
    let (reason, word, window, limiting) = if wanted > current {
        let window = spec.behavior.up.stabilization;
        let lowest = memory
            .proposals(facts.now, window)
            .min_by_key(|(_, it)| (*it).max(current));
        (HoldReason::ScaleUpStabilized, "lower", window, lowest)
    } else {
        // With no window, one sample could shrink the target again and again.
        let window = spec.behavior.down.stabilization.max(if facts.is_guarded() {
            HPA_PERIOD
        } else {
            Duration::ZERO
        });
        let highest = memory
            .proposals(facts.now, window)
            .min_by_key(|(_, it)| std::cmp::Reverse((*it).min(current)));
        (HoldReason::ScaleDownStabilized, "higher", window, highest)
    };
    if let Some((at, proposal)) = limiting {
        let message = format!(
            "a {word} count, {proposal}, was proposed within the last {}",
            GoDuration(window)
        );
        let allowed = proposal.clamp(current.min(wanted), current.max(wanted));
        hold_at(decision, allowed, reason, message, Some(at + window), facts);
    }
}

pub fn limit_rate(spec: &ScalingSpec, facts: &Facts, memory: &Memory, decision: &mut Decision) {
    let (current, wanted) = (facts.replicas, decision.desired_replicas);
    let is_up = wanted > current;
    let (rules, reason) = if is_up {
        (&spec.behavior.up, HoldReason::ScaleUpLimit)
    } else {
        (&spec.behavior.down, HoldReason::ScaleDownLimit)
    };
    let allowance = |policy: &Policy| {
        // An earlier leader's write may have used all that the period allows.
        let inherited_end = (memory.inherited_scale_event).map(|at| at + policy.period);
        if let Some(end) =
            inherited_end.filter(|it| facts.now < *it && !matches!(policy.step, Step::UpTo(_)))
        {
            return (0, end);
        }
        let recent = || memory.changes(facts.now, policy.period);
        let base = i64::from(current) - recent().map(|(_, added)| added).sum::<i64>();
        let limit = limit_of(policy.step, base.max(0), is_up);
        let room = if is_up {
            limit - i64::from(current)
        } else {
            i64::from(current) - limit
        };
        (
            Replicas::try_from(room.max(0)).unwrap_or(Replicas::MAX),
            recent().map(|(at, _)| at).min().unwrap_or(facts.now) + policy.period,
        )
    };
    let allowances = rules.policies.iter().map(allowance);
    let chosen = match rules.select {
        Select::Max => allowances.max_by_key(|(room, _)| *room),
        Select::Min => allowances.min_by_key(|(room, _)| *room),
        Select::Disabled => None,
    };
    let room = chosen
        .map_or(0, |(room, _)| room)
        .min(current.abs_diff(wanted));
    let allowed = if is_up {
        current + room
    } else {
        current - room
    };
    // Where a bound is as tight, it is the better explanation.
    if is_up && allowed < spec.max || !is_up && allowed > spec.min {
        let message = format!("the scaling policies allow {allowed} for now");
        hold_at(
            decision,
            allowed,
            reason,
            message,
            chosen.map(|(_, until)| until),
            facts,
        );
    }
}

fn limit_of(step: Step, base: i64, is_up: bool) -> i64 {
    match (step, is_up) {
        (Step::UpTo(count), _) => count.into(),
        (Step::Pods(count), true) => base + i64::from(count),
        (Step::Pods(count), false) => base - i64::from(count),
        (Step::Percent(percent), true) => {
            base.saturating_mul(100 + i64::from(percent))
                .saturating_add(99)
                / 100
        }
        (Step::Percent(percent), false) => base.saturating_mul(100 - i64::from(percent)) / 100,
    }
}

pub fn bound(spec: &ScalingSpec, decision: &mut Decision) {
    let (reason, bound, field) = match decision.desired_replicas {
        wanted if wanted > spec.max => (HoldReason::TooManyReplicas, spec.max, "maxReplicas"),
        wanted if wanted < spec.min => (HoldReason::TooFewReplicas, spec.min, "minReplicas"),
        _ => return,
    };
    decision.desired_replicas = bound;
    decision.holds.push(Hold {
        reason,
        message: format!("{field} is {bound}"),
        until: None,
    });
}

fn hold_at(
    decision: &mut Decision,
    allowed: Replicas,
    reason: HoldReason,
    message: String,
    until: Option<Instant>,
    facts: &Facts,
) {
    if allowed != decision.desired_replicas {
        decision.desired_replicas = allowed;
        let until = until.map(|until| facts.wall + until.duration_since(facts.now));
        decision.holds.push(Hold {
            reason,
            message,
            until,
        });
    }
}
