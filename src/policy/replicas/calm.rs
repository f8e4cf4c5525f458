//! When a decision need not be made again, and when it need not be told again.

use std::time::Duration;

use crate::model::{
    WallTime,
    scaling::{Decision, Hold, HoldReason, MetricReport, ScalingSpec, Source},
};

/// Well within the HPA's tolerance.
const NEAR_PERCENT: u128 = 3;
/// The end of a hold is worked out anew each time, from two clocks.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

pub fn is_near(before: i128, now: i128) -> bool {
    now.abs_diff(before) * 100 <= before.unsigned_abs() * NEAR_PERCENT
}

/// For how long the decision would come out the same while its pods' total usage stays near.
/// `None` if it rests on more than that.
pub fn stands_for(spec: &ScalingSpec, decision: &Decision, now: WallTime) -> Option<Duration> {
    let is_of_whole_pods = |source: &Source| matches!(source, Source::Resource { container, .. } if container.is_none());
    let is_steady = spec.metrics.iter().all(|it| is_of_whole_pods(&it.source))
        && spec.proportional.is_none()
        && decision.desired_replicas == decision.current_replicas
        && decision.metrics.iter().all(|it| it.left_out.is_empty());
    let shorten = |lifetime: Duration, hold: &Hold| match hold.reason {
        HoldReason::TooFewReplicas | HoldReason::TooManyReplicas => Some(lifetime),
        HoldReason::ScaleDownStabilized => Some(lifetime.min(hold.until?.since(now))),
        _ => None,
    };
    let lifetime = decision.holds.iter().try_fold(Duration::MAX, shorten);
    lifetime.filter(|_| is_steady)
}

/// Whether two decisions differ only by noise in their values.
pub fn is_alike(before: &Decision, now: &Decision) -> bool {
    let counts = |it: &Decision| (it.current_replicas, it.proposal, it.desired_replicas);
    counts(before) == counts(now)
        && pairwise(&before.metrics, &now.metrics, metrics_are_alike)
        && pairwise(&before.holds, &now.holds, holds_are_alike)
}

fn pairwise<T>(before: &[T], now: &[T], are_alike: fn(&T, &T) -> bool) -> bool {
    before.len() == now.len() && before.iter().zip(now).all(|(a, b)| are_alike(a, b))
}

fn metrics_are_alike(before: &MetricReport, now: &MetricReport) -> bool {
    let are_near = |a: Option<i64>, b: Option<i64>| {
        a.zip(b)
            .map_or(a == b, |(a, b)| is_near(a.into(), b.into()))
    };
    (before.proposal, before.counted_pods) == (now.proposal, now.counted_pods)
        && (&before.left_out, &before.failure) == (&now.left_out, &now.failure)
        && are_near(before.utilization, now.utilization)
        && match before.amount.zip(now.amount) {
            Some((before, now)) => is_near(before.0.into(), now.0.into()),
            None => before.current == now.current,
        }
}

fn holds_are_alike(before: &Hold, now: &Hold) -> bool {
    let shift = |(a, b): (WallTime, WallTime)| a.since(b).max(b.since(a));
    (before.reason, &before.message) == (now.reason, &now.message)
        && (before.until.zip(now.until))
            .map_or(before.until == now.until, |ends| shift(ends) <= CLOCK_SLACK)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Milli;

    fn now() -> WallTime {
        WallTime::from_millis(1_800_000_000_000).unwrap()
    }

    fn held(reason: HoldReason, for_millis: u64, amount: i64) -> Decision {
        Decision {
            metrics: vec![MetricReport {
                amount: Some(Milli(amount)),
                current: Some(amount.to_string()),
                ..MetricReport::default()
            }],
            holds: vec![Hold {
                reason,
                message: String::new(),
                until: Some(now() + Duration::from_millis(for_millis)),
            }],
            ..Decision::default()
        }
    }

    #[test]
    fn a_decision_stands_until_its_window_ends_and_not_while_data_is_missing() {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let spec = json!({"scaleTargetRef": target, "maxReplicas": 9});
        let spec = ScalingSpec::parse(&"shop".into(), &spec).unwrap();
        let lifetime = |reason| stands_for(&spec, &held(reason, 4000, 1), now());
        assert_eq!(
            lifetime(HoldReason::ScaleDownStabilized),
            Some(Duration::from_secs(4))
        );
        assert_eq!(lifetime(HoldReason::TooFewReplicas), Some(Duration::MAX));
        assert_eq!(lifetime(HoldReason::ScaleUpStabilized), None);
        assert_eq!(lifetime(HoldReason::MetricFailed), None);
    }

    #[test]
    fn noise_in_a_value_or_a_clock_changes_no_decision() {
        let decision = |millis, amount| held(HoldReason::ScaleDownStabilized, millis, amount);
        let is_like_first = |it| is_alike(&decision(4000, 100), &it);
        assert!(is_like_first(decision(3999, 103)));
        assert!(!is_like_first(decision(4000, 104)));
        assert!(!is_like_first(decision(4000, -100)));
        assert!(!is_like_first(decision(9000, 100)));
        assert!(!is_like_first(held(HoldReason::MetricFailed, 4000, 100)));
    }
}
