//! What is wrong with a scaler, for `plimsoll status` and the self-metrics.

use std::sync::Arc;

use super::quota::find_quota_shortfall;
use crate::model::{
    Pod, Selector, WallTime,
    quota::Quota,
    scaling::{
        AccelerationStatus, Replicas, ScalerCondition, ScalerProblem,
        ScalerProblemKind::{
            self, AtMaximum, BlockedByQuota, CannotScale, CompetingScaler, NoMetrics, NoRequests,
            NotAccelerated, NotEvaluated, ScrapesSlowed,
        },
    },
};

pub fn problems_in_conditions(conditions: &[ScalerCondition]) -> Vec<ScalerProblem> {
    if conditions.is_empty() {
        return vec![ScalerProblem {
            reason: NotEvaluated,
            message: "its controller has not evaluated it yet".into(),
        }];
    }
    let problem = |it: &ScalerCondition| {
        Some(ScalerProblem {
            reason: classify_condition(it)?,
            message: it.message.to_string(),
        })
    };
    conditions.iter().filter_map(problem).collect()
}

fn classify_condition(condition: &ScalerCondition) -> Option<ScalerProblemKind> {
    match (&*condition.kind, condition.is_true(), &*condition.reason) {
        ("ScalingLimited", true, "TooManyReplicas") => Some(AtMaximum),
        ("Fallback", true, _) => Some(NoMetrics),
        // On purpose, the target is at zero replicas, the scaler is paused, or KEDA runs it.
        (_, true, _) | (_, _, "ScalingDisabled") => None,
        ("FitsQuota", ..) => Some(BlockedByQuota),
        ("ScrapedOnTime", ..) => Some(ScrapesSlowed),
        (.., "AmbiguousSelector") => Some(CompetingScaler),
        ("ScalingActive", ..) if condition.message.contains("missing request for") => {
            Some(NoRequests)
        }
        ("ScalingActive", _, reason) if reason.starts_with("FailedGet") => Some(NoMetrics),
        ("ScalingActive" | "AbleToScale", ..) => Some(CannotScale),
        _ => None,
    }
}

/// An HPA has no condition for this. `quotas` and `pods` are all those of its namespace.
pub fn quota_problem(
    quotas: &[Arc<Quota>],
    pods: &[Arc<Pod>],
    selector: &Selector,
    desired: Replicas,
    now: WallTime,
) -> Option<ScalerProblem> {
    let own: Vec<_> = pods
        .iter()
        .filter(|it| selector.matches(&it.labels))
        .cloned()
        .collect();
    let short = find_quota_shortfall(quotas, &own, pods, desired, now)?;
    let message = format!(
        "{} of {} more pods fit the quota {}",
        short.fitting, short.missing, short.quota
    );
    Some(ScalerProblem {
        reason: BlockedByQuota,
        message,
    })
}

pub fn acceleration_problem(status: &AccelerationStatus) -> Option<ScalerProblem> {
    status.needs_attention().then(|| ScalerProblem {
        reason: NotAccelerated,
        message: status.message.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_condition_names_its_problem() {
        let no_request =
            "failed to get cpu utilization: missing request for cpu in container app of Pod web-1";
        for (kind, status, reason, message, expected) in [
            ("ScalingActive", "True", "ValidMetricFound", "", None),
            ("ScalingActive", "False", "ScalingDisabled", "", None),
            (
                "ScrapedOnTime",
                "False",
                "ScrapesSlowed",
                "",
                Some(ScrapesSlowed),
            ),
            ("ScalingLimited", "False", "DesiredWithinRange", "", None),
            ("ScalingLimited", "True", "TooFewReplicas", "", None),
            (
                "ScalingLimited",
                "True",
                "TooManyReplicas",
                "",
                Some(AtMaximum),
            ),
            (
                "ScalingActive",
                "False",
                "FailedGetResourceMetric",
                no_request,
                Some(NoRequests),
            ),
            (
                "ScalingActive",
                "False",
                "FailedGetPodsMetric",
                "",
                Some(NoMetrics),
            ),
            (
                "ScalingActive",
                "False",
                "AmbiguousSelector",
                "",
                Some(CompetingScaler),
            ),
            (
                "ScalingActive",
                "False",
                "InvalidSpec",
                "",
                Some(CannotScale),
            ),
            (
                "AbleToScale",
                "False",
                "FailedGetScale",
                "",
                Some(CannotScale),
            ),
            (
                "FitsQuota",
                "False",
                "QuotaExceeded",
                "",
                Some(BlockedByQuota),
            ),
        ] {
            let [kind, status, reason, message] = [kind, status, reason, message].map(Into::into);
            let condition = ScalerCondition {
                kind,
                status,
                reason,
                message,
            };
            assert_eq!(classify_condition(&condition), expected, "{condition:?}");
        }
    }
}
