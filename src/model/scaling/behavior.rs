//! An HPA's `behavior`, with its defaults filled in.

use std::time::Duration;

use k8s_openapi::api::autoscaling::v2::{
    HPAScalingPolicy, HPAScalingRules, HorizontalPodAutoscalerBehavior,
};

use crate::model::Quantity;

/// How often the HPA controller evaluates an HPA, and the period of the default policies.
pub const HPA_PERIOD: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScalingBehavior {
    pub up: ScalingRules,
    pub down: ScalingRules,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScalingRules {
    pub tolerance: Quantity,
    pub stabilization_window: Duration,
    pub select: SelectPolicy,
    /// Never empty.
    pub policies: Vec<ScalingPolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectPolicy {
    Max,
    Min,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalingPolicy {
    pub limit: PolicyLimit,
    pub period: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicyLimit {
    Pods(u32),
    Percent(u32),
    /// Up to this many replicas in all. It lets a small target scale up when `behavior` is absent.
    UpTo(u32),
}

impl ScalingBehavior {
    /// An absent `behavior` differs from an empty one: the limit is then twice the count, or 4.
    pub fn from_hpa(given: Option<&HorizontalPodAutoscalerBehavior>) -> Result<Self, String> {
        let floor = if given.is_some() {
            PolicyLimit::Pods(4)
        } else {
            PolicyLimit::UpTo(4)
        };
        let up = ScalingRules::new(Duration::ZERO, &[floor, PolicyLimit::Percent(100)]);
        let down = ScalingRules::new(Duration::from_mins(5), &[PolicyLimit::Percent(100)]);
        Ok(Self {
            up: up.with_overrides(given.and_then(|it| it.scale_up.as_ref()))?,
            down: down.with_overrides(given.and_then(|it| it.scale_down.as_ref()))?,
        })
    }
}

impl ScalingRules {
    fn new(stabilization: Duration, steps: &[PolicyLimit]) -> Self {
        let policies = steps
            .iter()
            .map(|step| ScalingPolicy {
                limit: *step,
                period: HPA_PERIOD,
            })
            .collect();
        Self {
            tolerance: Quantity::from_nanos(100_000_000),
            stabilization_window: stabilization,
            select: SelectPolicy::Max,
            policies,
        }
    }

    fn with_overrides(mut self, given: Option<&HPAScalingRules>) -> Result<Self, String> {
        let Some(given) = given else { return Ok(self) };
        if let Some(tolerance) = &given.tolerance {
            let parsed = tolerance
                .0
                .parse::<Quantity>()
                .ok()
                .filter(|it| it.nanos() >= 0);
            self.tolerance = parsed.ok_or("a tolerance must be a quantity of 0 or more")?;
        }
        if let Some(window) = given.stabilization_window_seconds {
            self.stabilization_window = parse_seconds(window)?;
        }
        self.select = match given.select_policy.as_deref() {
            None | Some("Max") => SelectPolicy::Max,
            Some("Min") => SelectPolicy::Min,
            Some("Disabled") => SelectPolicy::Disabled,
            Some(_) => return Err("selectPolicy must be Max, Min or Disabled".into()),
        };
        if let Some(policies) = given.policies.as_ref().filter(|it| !it.is_empty()) {
            self.policies = policies
                .iter()
                .map(ScalingPolicy::from_hpa)
                .collect::<Result<_, _>>()?;
        }
        Ok(self)
    }
}

impl ScalingPolicy {
    fn from_hpa(given: &HPAScalingPolicy) -> Result<Self, String> {
        let step = match (&*given.type_, u32::try_from(given.value)) {
            ("Pods", Ok(value)) => PolicyLimit::Pods(value),
            ("Percent", Ok(value)) => PolicyLimit::Percent(value),
            _ => {
                return Err("a policy needs the type Pods or Percent, and a positive value".into());
            }
        };
        Ok(Self {
            limit: step,
            period: parse_seconds(given.period_seconds)?,
        })
    }
}

pub(super) fn parse_seconds(count: i32) -> Result<Duration, String> {
    let count = u64::try_from(count).ok().filter(|count| *count <= 3600);
    count
        .map(Duration::from_secs)
        .ok_or_else(|| "a number of seconds must be from 0 to 3600".into())
}
