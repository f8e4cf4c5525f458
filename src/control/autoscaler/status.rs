//! From an evaluation to an `Autoscaler`'s status, with the HPA's fields and conditions.

use serde_json::{Value, json};

use crate::{
    model::{
        Selector, WallTime,
        scaling::{Autoscaler, Decision, HoldReason, Metric, MetricReport, ScalingSpec, Target},
    },
    policy::replicas::is_alike,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub kind: &'static str,
    pub holds: bool,
    pub reason: String,
    pub message: String,
}

pub const ABLE: &str = "AbleToScale";
pub const ACTIVE: &str = "ScalingActive";
const LIMITED: &str = "ScalingLimited";

impl Condition {
    pub fn new(kind: &'static str, holds: bool, reason: &str, message: impl Into<String>) -> Self {
        Self {
            kind,
            holds,
            reason: reason.to_owned(),
            message: message.into(),
        }
    }

    /// Whether it deserves a warning Event.
    pub fn is_fault(&self) -> bool {
        !self.holds && self.kind != LIMITED && self.reason != "ScalingDisabled"
    }
}

/// The outcome of one evaluation.
#[derive(Default)]
pub struct Report {
    pub decision: Option<Decision>,
    pub selector: Option<Selector>,
    pub conditions: Vec<Condition>,
    /// Each metric that has no value. While another metric decides, no condition shows it.
    pub failed_metrics: Vec<Condition>,
}

impl Report {
    pub fn of_fault(kind: &'static str, reason: &str, message: impl Into<String>) -> Self {
        Self {
            conditions: vec![Condition::new(kind, false, reason, message)],
            ..Self::default()
        }
    }

    pub fn of_decision(spec: &ScalingSpec, decision: Decision, selector: Selector) -> Self {
        use HoldReason::{
            MetricFailed, ScaleDownLimit, ScaleDownStabilized, ScaleUpLimit, ScaleUpStabilized,
            ScalingDisabled, TooFewReplicas, TooManyReplicas,
        };

        let from_hold = |kind, holds, among: &[HoldReason]| {
            decision.hold(among).map(|hold| {
                Condition::new(kind, holds, &format!("{:?}", hold.reason), &*hold.message)
            })
        };
        let failed_metrics: Vec<_> = decision
            .metrics
            .iter()
            .enumerate()
            .filter_map(|(at, report)| {
                let kind = spec
                    .metrics
                    .get(at)
                    .map_or("Proportional", |metric| &metric.written.type_);
                let message = format!("{}: {}", report.name, report.failure.as_ref()?);
                Some(Condition::new(
                    ACTIVE,
                    false,
                    &format!("FailedGet{kind}Metric"),
                    message,
                ))
            })
            .collect();
        let failure = failed_metrics.first().cloned();
        let conditions = vec![
            from_hold(ABLE, true, &[ScaleUpStabilized, ScaleDownStabilized]).unwrap_or_else(|| {
                Condition::new(
                    ABLE,
                    true,
                    "ReadyForNewScale",
                    "no stabilization window holds the count",
                )
            }),
            from_hold(ACTIVE, false, &[ScalingDisabled])
                .or(failure.filter(|_| decision.hold(&[MetricFailed]).is_some()))
                .unwrap_or_else(|| {
                    Condition::new(ACTIVE, true, "ValidMetricFound", "a count was worked out")
                }),
            from_hold(
                LIMITED,
                true,
                &[
                    ScaleUpLimit,
                    ScaleDownLimit,
                    TooManyReplicas,
                    TooFewReplicas,
                ],
            )
            .unwrap_or_else(|| {
                Condition::new(
                    LIMITED,
                    false,
                    "DesiredWithinRange",
                    "no policy or bound holds the count",
                )
            }),
        ];
        Self {
            decision: Some(decision),
            selector: Some(selector),
            conditions,
            failed_metrics,
        }
    }

    /// What deserves a warning Event, each once.
    pub fn faults(&self) -> impl Iterator<Item = &Condition> {
        let is_other = |it: &&Condition| it.is_fault() && !self.failed_metrics.contains(it);
        (self.conditions.iter().filter(is_other)).chain(&self.failed_metrics)
    }

    pub fn set(&mut self, condition: Condition) {
        if let Some(own) = self
            .conditions
            .iter_mut()
            .find(|own| own.kind == condition.kind)
        {
            *own = condition;
        }
    }

    /// Whether the two differ in more than their numbers and words.
    pub fn is_news_after(&self, other: &Self) -> bool {
        let counts = |report: &Self| {
            report
                .decision
                .as_ref()
                .map(|it| (it.current_replicas, it.desired_replicas))
        };
        let states = |report: &Self| -> Vec<_> {
            report
                .conditions
                .iter()
                .map(|it| (it.kind, it.holds, (!it.holds).then(|| it.reason.clone())))
                .collect()
        };
        counts(self) != counts(other)
            || states(self) != states(other)
            || self.selector != other.selector
    }

    /// Whether they differ at most by noise in their values.
    pub fn is_like(&self, before: &Self) -> bool {
        self.conditions == before.conditions
            && match (&before.decision, &self.decision) {
                (Some(before), Some(now)) => is_alike(before, now),
                (before, now) => before == now,
            }
    }

    /// A merge patch: a null removes what an earlier status had.
    pub fn status(
        &self,
        autoscaler: &Autoscaler,
        last_scale: Option<WallTime>,
        now: WallTime,
    ) -> Value {
        let before = autoscaler.status["conditions"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let condition = |it: &Condition| {
            let status = if it.holds { "True" } else { "False" };
            let unchanged = before
                .iter()
                .find(|old| old["type"] == it.kind && old["status"] == status);
            let since = unchanged.map_or(json!(now), |old| old["lastTransitionTime"].clone());
            json!({"type": it.kind, "status": status, "reason": it.reason, "message": it.message, "lastTransitionTime": since})
        };
        let mut status = json!({
            "observedGeneration": autoscaler.generation,
            "conditions": self.conditions.iter().map(condition).collect::<Vec<_>>(),
            "selector": self.selector.as_ref().map(ToString::to_string),
            "decision": self.decision,
            "currentMetrics": null,
            "targets": "<unknown>",
        });
        if let Some(time) = last_scale {
            status["lastScaleTime"] = json!(time);
        }
        if let Ok(spec) = &autoscaler.spec {
            status["reference"] = format!("{}/{}", spec.target.kind, spec.target.name).into();
        }
        if let (Some(decision), Ok(spec)) = (&self.decision, &autoscaler.spec) {
            status["decision"]["time"] = json!(now);
            status["currentReplicas"] = decision.current_replicas.into();
            status["desiredReplicas"] = decision.desired_replicas.into();
            status["currentMetrics"] = spec
                .metrics
                .iter()
                .zip(&decision.metrics)
                .map(current_metric)
                .collect();
            if !decision.metrics.is_empty() {
                status["targets"] = decision
                    .metrics
                    .iter()
                    .map(column)
                    .collect::<Vec<_>>()
                    .join(", ")
                    .into();
            }
        }
        status
    }
}

fn column(report: &MetricReport) -> String {
    format!(
        "{}: {}/{}",
        report.name,
        report.current.as_deref().unwrap_or("<unknown>"),
        report.target
    )
}

/// The metric as it was written, with `current` in place of `target`.
fn current_metric((metric, report): (&Metric, &MetricReport)) -> Value {
    let Some(amount) = report.amount else {
        return json!({"type": ""});
    };
    let field = if matches!(metric.target, Target::Value(_)) {
        "value"
    } else {
        "averageValue"
    };
    let mut current = json!({field: metric.quantity(amount)});
    if let Some(percent) = report.utilization {
        current["averageUtilization"] = percent.into();
    }
    let mut status = json!(metric.written);
    for source in status
        .as_object_mut()
        .into_iter()
        .flatten()
        .filter_map(|(_, it)| it.as_object_mut())
    {
        source.remove("target");
        source.insert("current".into(), current.clone());
    }
    status
}
