//! Whether Plimsoll may scale an HPA's target up, and how long the HPA is served the samples that
//! caused a raise.

#[cfg(test)]
mod tests;

use std::{collections::HashMap, hash::Hash, iter::successors, time::Duration};

use super::replicas::policy_replica_limit;
use crate::model::{
    ControllerRef, Hpa, Milli, Name, Quantity, WallTime,
    scaling::{
        AccelerationMode, HPA_PERIOD, HeldSamples, HpaStatus, InvalidAccelerationMode,
        MetricSourceSpec, PolicyLimit, Replicas, ScalingDirections, ScalingMetric, ScalingPolicy,
        ScalingRules, ScalingSpec, SelectPolicy,
    },
};

/// Four of the HPA's periods. An HPA controller that has not read the samples by then is down, and
/// when it starts it holds the present count for a whole scale-down window.
pub const MAX_HOLD: Duration = Duration::from_mins(1);
/// `lastScaleTime` has whole seconds, and is by another machine's clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// 2 %, which is how far an agent lets a value drift before it reports again. Without it, fifteen
/// times as many evaluations would also find peaks of noise that the HPA misses.
const EXTRA_TOLERANCE_NANOS: i128 = 20_000_000;

/// Which of the metrics APIs the aggregator routes to Plimsoll.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OwnMetricsApis {
    pub resource: bool,
    pub custom: bool,
}

/// Why an HPA that has opted in is left alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotAccelerated {
    #[error(transparent)]
    InvalidValue(#[from] InvalidAccelerationMode),
    #[error("the {} {} controls this HPA", .0.kind, .0.name)]
    OwnedByController(ControllerRef),
    #[error("the HPA is paused, or its scale-up is disabled")]
    Paused,
    #[error("Plimsoll cannot use the HPA's spec: {0}")]
    UnsupportedSpec(String),
    #[error(
        "behavior.scaleUp allows less than the default policies do. The HPA does not count \
         Plimsoll's scale-ups, so together they could exceed that limit, and only the HPA \
         scales. Add the policies 4 Pods and 100 Percent per 15 s to allow acceleration"
    )]
    StrictScaleUpPolicy,
    #[error(
        "the HPA reads all its metrics from another server, or reads none that Plimsoll measures"
    )]
    OtherMetricsProvider,
    #[error("the HPA itself is not scaling: {0}")]
    HpaNotActive(Name),
}

impl NotAccelerated {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::InvalidValue(_) => "InvalidValue",
            Self::OwnedByController(_) => "OwnedByController",
            Self::Paused => "Paused",
            Self::UnsupportedSpec(_) => "UnsupportedSpec",
            Self::StrictScaleUpPolicy => "StrictScaleUpPolicy",
            Self::OtherMetricsProvider => "OtherMetricsProvider",
            Self::HpaNotActive(_) => "HPANotActive",
        }
    }

    /// Whether it lasts until someone changes the HPA or the cluster's set-up.
    pub fn is_lasting(&self) -> bool {
        !matches!(self, Self::HpaNotActive(_))
    }
}

/// The spec by which the engine raises the target, or `None` for an HPA that has not opted in. It
/// has only the metrics that Plimsoll can follow: the HPA takes the highest proposal of all.
pub fn accelerated_spec(
    hpa: &Hpa,
    namespace_value: Option<&str>,
    apis: OwnMetricsApis,
    cluster_tolerance: Quantity,
) -> Option<Result<ScalingSpec, NotAccelerated>> {
    match AccelerationMode::resolve(hpa.accelerate.as_deref(), namespace_value) {
        Ok(AccelerationMode::Off) => None,
        Ok(mode) => Some(check_hpa(hpa, mode, apis, cluster_tolerance)),
        Err(error) => Some(Err(error.into())),
    }
}

fn check_hpa(
    hpa: &Hpa,
    mode: AccelerationMode,
    apis: OwnMetricsApis,
    cluster_tolerance: Quantity,
) -> Result<ScalingSpec, NotAccelerated> {
    if let Some(controller) = &hpa.controller {
        return Err(NotAccelerated::OwnedByController((**controller).clone()));
    }
    let spec = hpa
        .spec
        .as_deref()
        .map_err(|error| NotAccelerated::UnsupportedSpec(error.clone()))?;
    if hpa.has_pause_annotation || spec.behavior.up.select == SelectPolicy::Disabled {
        return Err(NotAccelerated::Paused);
    }
    if is_stricter_than_default(&spec.behavior.up, spec.min, spec.max) {
        return Err(NotAccelerated::StrictScaleUpPolicy);
    }
    let mut spec = ScalingSpec {
        dry_run: mode == AccelerationMode::DryRun,
        ..raise_only_spec(spec, cluster_tolerance)
    };
    spec.metrics.retain(|it| can_follow(it, apis));
    if spec.metrics.is_empty() {
        return Err(NotAccelerated::OtherMetricsProvider);
    }
    // An HPA that is not active could not take a raise back.
    let condition = |kind| hpa.status.conditions.iter().find(|it| &*it.kind == kind);
    match condition("ScalingActive") {
        Some(active) if active.is_true() => Ok(spec),
        // It has no such condition until it has read its target.
        active => Err(NotAccelerated::HpaNotActive(
            (active.or(condition("AbleToScale")))
                .map_or("it has not been evaluated yet".into(), |it| {
                    it.reason.clone()
                }),
        )),
    }
}

/// An HPA's spec, with the guards that evaluating it on every sample needs.
pub fn raise_only_spec(hpa: &ScalingSpec, cluster_tolerance: Quantity) -> ScalingSpec {
    let mut spec = ScalingSpec {
        directions: ScalingDirections::UpBesideHpa,
        ..hpa.clone()
    };
    let rules = &mut spec.behavior.up;
    rules.tolerance = Quantity::from_nanos(
        rules
            .tolerance
            .nanos()
            .max(cluster_tolerance.nanos())
            .saturating_add(EXTRA_TOLERANCE_NANOS),
    );
    // The HPA takes one step in each of its periods, however short a policy's is.
    for policy in &mut rules.policies {
        policy.period = policy.period.max(HPA_PERIOD);
    }
    spec
}

/// Another server's values can differ from Plimsoll's, and the HPA would undo a raise by them. An
/// `External` metric is read from the same server by both.
fn can_follow(metric: &ScalingMetric, apis: OwnMetricsApis) -> bool {
    match metric.source {
        MetricSourceSpec::Resource { .. } => apis.resource,
        MetricSourceSpec::Custom(_) => apis.custom,
        MetricSourceSpec::External { .. } => true,
        MetricSourceSpec::Trigger(_)
        | MetricSourceSpec::Formula
        | MetricSourceSpec::Unsupported(_) => false,
    }
}

/// Whether, from some count between the bounds, the policies allow less than the default ones do in
/// the same time.
fn is_stricter_than_default(rules: &ScalingRules, min: Replicas, max: Replicas) -> bool {
    // Only an HPA without `behavior` has such a policy.
    if (rules.policies.iter()).any(|it| matches!(it.limit, PolicyLimit::UpTo(_))) {
        return false;
    }
    let max = i64::from(max);
    let allows_less = |policy: &ScalingPolicy, count: i64| {
        let steps = policy
            .period
            .as_secs()
            .div_ceil(HPA_PERIOD.as_secs())
            .max(1);
        let by_default = (0..steps).fold(count, |it, _| (it + it.max(4)).min(max));
        policy_replica_limit(policy.limit, count, true) < by_default
    };
    // Every small count is tried, and the large ones in steps of 6 %.
    let counts = successors(Some(i64::from(min.max(1))), |it| Some(it + 1 + it / 16));
    counts.take_while(|it| *it < max).any(|count| {
        let mut policies = rules.policies.iter();
        match rules.select {
            SelectPolicy::Max => policies.all(|it| allows_less(it, count)),
            SelectPolicy::Min | SelectPolicy::Disabled => policies.any(|it| allows_less(it, count)),
        }
    })
}

/// Whether the HPA has yet to read the samples of a raise. Once it wants that count itself, its
/// scale-down window keeps it.
pub fn must_serve_held_samples(held: &HeldSamples, hpa: &HpaStatus, now: WallTime) -> bool {
    hpa.desired_replicas < held.replicas
        // It may have wanted that count and then scaled down again, before the samples were removed.
        && hpa.last_scale_time.is_none_or(|it| it <= held.time + CLOCK_SLACK)
        && now.since(held.time) < MAX_HOLD
}

/// The HPA multiplies a `Value` target's ratio by the pods that are Ready when it reads the value.
/// With more of them than at the raise, the held value would make it overshoot.
pub fn held_value_would_overshoot(held: &HeldSamples, ready_pods: Replicas) -> bool {
    let has_value_target =
        (held.metric.object.as_ref()).is_some_and(|it| it.target.type_ == "Value");
    has_value_target && ready_pods > held.ready_pods
}

/// Whether the HPA may have the current values after all. With a mean as high as the held one, it
/// proposes at least as much, and the held values would only keep it from going further.
pub fn current_values_suffice<K: Eq + Hash>(
    held: &HashMap<K, Milli>,
    current: &HashMap<K, Milli>,
) -> bool {
    let total = |(sum, count): (i128, i128), it: &Milli| (sum + i128::from(it.0), count + 1);
    let (held_sum, held_count) = held.values().fold((0, 0), total);
    let is_as_high =
        |(sum, count): (i128, i128)| count >= held_count && sum * held_count >= held_sum * count;
    // The HPA may count the newer pods, or not.
    is_as_high(
        held.keys()
            .filter_map(|it| current.get(it))
            .fold((0, 0), total),
    ) && is_as_high(current.values().fold((0, 0), total))
}
