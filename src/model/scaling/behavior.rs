//! An HPA's `behavior`, with its defaults filled in.

use std::time::Duration;

use k8s_openapi::api::autoscaling::v2::{
    HPAScalingPolicy, HPAScalingRules, HorizontalPodAutoscalerBehavior,
};

use crate::model::Quantity;

const DEFAULT_PERIOD: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Behavior {
    pub up: Direction,
    pub down: Direction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Direction {
    pub tolerance: Quantity,
    pub stabilization: Duration,
    pub select: Select,
    /// Never empty.
    pub policies: Vec<Policy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    Max,
    Min,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub step: Step,
    pub period: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Pods(u32),
    Percent(u32),
    /// Up to this many in all. It is what lets a small target grow when `behavior` is absent.
    UpTo(u32),
}

impl Behavior {
    /// No `behavior` is not the same as an empty one: growth is then to twice the count, or to 4.
    pub fn of(given: Option<&HorizontalPodAutoscalerBehavior>) -> Result<Self, String> {
        let floor = if given.is_some() {
            Step::Pods(4)
        } else {
            Step::UpTo(4)
        };
        let up = Direction::new(Duration::ZERO, &[floor, Step::Percent(100)]);
        let down = Direction::new(Duration::from_mins(5), &[Step::Percent(100)]);
        Ok(Self {
            up: up.with(given.and_then(|it| it.scale_up.as_ref()))?,
            down: down.with(given.and_then(|it| it.scale_down.as_ref()))?,
        })
    }
}

impl Direction {
    fn new(stabilization: Duration, steps: &[Step]) -> Self {
        let policies = steps
            .iter()
            .map(|step| Policy {
                step: *step,
                period: DEFAULT_PERIOD,
            })
            .collect();
        Self {
            tolerance: Quantity::from_nanos(100_000_000),
            stabilization,
            select: Select::Max,
            policies,
        }
    }

    fn with(mut self, given: Option<&HPAScalingRules>) -> Result<Self, String> {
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
            self.stabilization = seconds(window)?;
        }
        self.select = match given.select_policy.as_deref() {
            None | Some("Max") => Select::Max,
            Some("Min") => Select::Min,
            Some("Disabled") => Select::Disabled,
            Some(_) => return Err("selectPolicy must be Max, Min or Disabled".into()),
        };
        if let Some(policies) = given.policies.as_ref().filter(|it| !it.is_empty()) {
            self.policies = policies.iter().map(Policy::of).collect::<Result<_, _>>()?;
        }
        Ok(self)
    }
}

impl Policy {
    fn of(given: &HPAScalingPolicy) -> Result<Self, String> {
        let step = match (&*given.type_, u32::try_from(given.value)) {
            ("Pods", Ok(value)) => Step::Pods(value),
            ("Percent", Ok(value)) => Step::Percent(value),
            _ => {
                return Err("a policy needs the type Pods or Percent, and a positive value".into());
            }
        };
        Ok(Self {
            step,
            period: seconds(given.period_seconds)?,
        })
    }
}

pub(super) fn seconds(count: i32) -> Result<Duration, String> {
    let count = u64::try_from(count).ok().filter(|count| *count <= 3600);
    count
        .map(Duration::from_secs)
        .ok_or_else(|| "a number of seconds must be from 0 to 3600".into())
}
