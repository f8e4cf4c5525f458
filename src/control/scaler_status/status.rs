//! From an evaluation to a scaler's status, with the HPA's fields and conditions.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    engine::{Competitor, Evaluation, EvaluationError, EvaluationReport, ScaleAction},
    model::{
        Selector, WallTime,
        scaling::{
            ActivityState, HoldReason, LastScaleTimes, MetricReport, ScaledObjectReport,
            ScalingDecision, ScalingMetric, ScalingSpec, StoredStatus, TargetValue,
        },
    },
    policy::replicas::decisions_are_similar,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub kind: &'static str,
    pub is_true: bool,
    pub reason: String,
    pub message: String,
}

pub const ABLE_TO_SCALE: &str = "AbleToScale";
pub const SCALING_ACTIVE: &str = "ScalingActive";
const SCALING_LIMITED: &str = "ScalingLimited";
const ACTIVE: &str = "Active";
const FALLBACK: &str = "Fallback";

impl Condition {
    pub fn new(
        kind: &'static str,
        is_true: bool,
        reason: &str,
        message: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            is_true,
            reason: reason.to_owned(),
            message: message.into(),
        }
    }

    /// Whether it deserves a warning Event.
    pub fn is_failure(&self) -> bool {
        !self.is_true
            && ![SCALING_LIMITED, ACTIVE, FALLBACK].contains(&self.kind)
            && self.reason != "ScalingDisabled"
    }
}

/// An evaluation, in the terms of the status.
#[derive(Default)]
pub struct ScalerStatus {
    generation: Option<i64>,
    last_scale_times: LastScaleTimes,
    pub spec: Option<Arc<ScalingSpec>>,
    pub decision: Option<ScalingDecision>,
    selector: Option<Selector>,
    pub conditions: Vec<Condition>,
    /// Each metric that has no value. While another metric decides, no condition shows it.
    failed_metrics: Vec<Condition>,
}

impl From<&EvaluationReport> for ScalerStatus {
    fn from(report: &EvaluationReport) -> Self {
        Self {
            spec: report.spec.clone(),
            generation: report.generation,
            last_scale_times: report.last_scale_times,
            ..(report.result.as_ref()).map_or_else(Self::from_error, Self::from_evaluation)
        }
    }
}

impl ScalerStatus {
    fn from_error(error: &EvaluationError) -> Self {
        let (kind, reason) = match error {
            EvaluationError::InvalidSpec(_) => (SCALING_ACTIVE, "InvalidSpec"),
            EvaluationError::InvalidSelector => (SCALING_ACTIVE, "InvalidSelector"),
            EvaluationError::StaleWatch(_) => (ABLE_TO_SCALE, "FailedWatch"),
            EvaluationError::TargetNotFound(_) | EvaluationError::GetScale(_) => {
                (ABLE_TO_SCALE, "FailedGetScale")
            }
        };
        Self {
            conditions: vec![Condition::new(kind, false, reason, error.to_string())],
            ..Self::default()
        }
    }

    fn from_evaluation(evaluation: &Evaluation) -> Self {
        let Evaluation { spec, decision, .. } = evaluation;
        let mut report = Self::from_decision(spec, decision.clone(), evaluation.selector.clone());
        report.set_condition(match &evaluation.action {
            ScaleAction::NotNeeded => return report,
            ScaleAction::DryRun => Condition::new(
                ABLE_TO_SCALE,
                true,
                "DryRun",
                "dry run: the replica count is calculated, but the target is not scaled",
            ),
            ScaleAction::LeftToCompetitor(Competitor::Conflicting(competitor)) => {
                let message = format!("not scaling: {competitor} has the same target");
                Condition::new(SCALING_ACTIVE, false, "AmbiguousSelector", message)
            }
            ScaleAction::LeftToCompetitor(Competitor::Keda) => Condition::new(
                SCALING_ACTIVE,
                false,
                "ScalingDisabled",
                ScaledObjectReport::RUN_BY_KEDA,
            ),
            ScaleAction::Written => Condition::new(
                ABLE_TO_SCALE,
                true,
                "SucceededRescale",
                decision.rescale_message(),
            ),
            ScaleAction::WriteFailed(error) => {
                Condition::new(ABLE_TO_SCALE, false, "FailedUpdateScale", error.to_string())
            }
        });
        report
    }

    fn from_decision(spec: &ScalingSpec, decision: ScalingDecision, selector: Selector) -> Self {
        use HoldReason::{
            MetricFailed, ScaleDownLimit, ScaleDownStabilized, ScaleUpLimit, ScaleUpStabilized,
            ScalingDisabled, TooFewReplicas, TooManyReplicas,
        };

        let from_hold = |kind, is_true, among: &[HoldReason]| {
            decision.last_hold_with_reason(among).map(|hold| {
                Condition::new(kind, is_true, &format!("{:?}", hold.reason), &*hold.message)
            })
        };
        let failed_metrics: Vec<_> = decision
            .metrics
            .iter()
            .enumerate()
            .filter_map(|(at, report)| {
                let kind = spec
                    .metric_at(at)
                    .map_or("Proportional", |metric| &metric.raw_spec.type_);
                let message = format!("{}: {}", report.name, report.failure.as_ref()?);
                Some(Condition::new(
                    SCALING_ACTIVE,
                    false,
                    &format!("FailedGet{kind}Metric"),
                    message,
                ))
            })
            .collect();
        let failure = failed_metrics.first().cloned();
        let paused = spec.pause.map(|_| match &spec.error_while_paused {
            Some(error) => Condition::new(SCALING_ACTIVE, false, "InvalidSpec", &**error),
            None => Condition::new(
                SCALING_ACTIVE,
                false,
                "ScalingDisabled",
                "an annotation pauses scaling",
            ),
        });
        let mut conditions = vec![
            from_hold(
                ABLE_TO_SCALE,
                true,
                &[ScaleUpStabilized, ScaleDownStabilized],
            )
            .unwrap_or_else(|| {
                Condition::new(
                    ABLE_TO_SCALE,
                    true,
                    "ReadyForNewScale",
                    "no stabilization window limits the replica count",
                )
            }),
            from_hold(SCALING_ACTIVE, false, &[ScalingDisabled])
                .or(paused)
                .or(failure.filter(|_| decision.last_hold_with_reason(&[MetricFailed]).is_some()))
                .unwrap_or_else(|| {
                    Condition::new(
                        SCALING_ACTIVE,
                        true,
                        "ValidMetricFound",
                        "the replica count was calculated successfully",
                    )
                }),
            from_hold(
                SCALING_LIMITED,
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
                    SCALING_LIMITED,
                    false,
                    "DesiredWithinRange",
                    "the replica count is not limited by a scaling policy, minReplicas or maxReplicas",
                )
            }),
        ];
        conditions.extend(activity_condition(spec, &decision));
        conditions.extend(paused_condition(spec));
        conditions.extend(spec.fallback.map(|_| fallback_condition(&decision)));
        Self {
            decision: Some(decision),
            selector: Some(selector),
            conditions,
            failed_metrics,
            ..Self::default()
        }
    }

    /// What deserves a warning Event, each once.
    pub fn failures(&self) -> impl Iterator<Item = &Condition> {
        let is_other = |it: &&Condition| it.is_failure() && !self.failed_metrics.contains(it);
        (self.conditions.iter().filter(is_other)).chain(&self.failed_metrics)
    }

    fn set_condition(&mut self, condition: Condition) {
        if let Some(own) = self
            .conditions
            .iter_mut()
            .find(|own| own.kind == condition.kind)
        {
            *own = condition;
        }
    }

    pub fn is_waiting_for_samples(&self) -> bool {
        !self.failed_metrics.is_empty()
    }

    /// A pause or an error removes the condition `Active`. The time from the `stored` status is then
    /// kept, or else a restart would cut the cooldown short.
    pub fn last_active_time(&self, stored: Option<WallTime>) -> Option<WallTime> {
        let activity = self.decision.as_ref().and_then(|it| it.activity);
        activity.and_then(|it| it.last_active_time).or(stored)
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.kind == kind)
    }

    /// Whether it differs from an earlier one only in its metrics' values and its messages. A queue
    /// can be empty every other second, so ceasing to be active is no change of state either.
    pub fn has_same_state_as(&self, other: &Self) -> bool {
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
                .filter(|it| it.kind != ACTIVE)
                .map(|it| {
                    (
                        it.kind,
                        it.is_true,
                        (!it.is_true).then(|| it.reason.clone()),
                    )
                })
                .collect()
        };
        let is_active = |report: &Self| report.condition(ACTIVE).is_some_and(|it| it.is_true);
        counts(self) == counts(other)
            && (is_active(other) || !is_active(self))
            && states(self) == states(other)
            && (&self.selector, self.generation) == (&other.selector, other.generation)
            && self.last_scale_times == other.last_scale_times
    }

    /// The same, for the status that is stored.
    pub fn matches_stored_state(&self, stored: &StoredStatus) -> bool {
        let fields = [
            "observedGeneration",
            "selector",
            "currentReplicas",
            "desiredReplicas",
            "lastScaleTime",
        ];
        self.matches_stored(stored, &fields, &["type", "status"])
    }

    /// Whether the stored status has the values and messages too.
    pub fn matches_stored_values(&self, stored: &StoredStatus) -> bool {
        // A new leader starts its windows anew, so a stored end of one is out of date.
        let mut holds = self.decision.iter().flat_map(|it| &it.holds);
        holds.all(|it| it.until.is_none())
            // The cache does not hold why a metric failed, so the stored cause may be another.
            && self.failed_metrics.is_empty()
            && self.matches_stored_state(stored)
            && self.matches_stored(stored, &["targets"], &["reason", "message"])
    }

    fn matches_stored(
        &self,
        stored: &StoredStatus,
        fields: &[&str],
        condition_fields: &[&str],
    ) -> bool {
        let (patch, stored) = (
            self.to_status_patch(stored, WallTime::now()),
            stored.fields(),
        );
        let conditions = |status: &Value| -> Vec<Value> {
            let conditions = status["conditions"].as_array().into_iter().flatten();
            (conditions.flat_map(|it| condition_fields.iter().map(|field| it[field].clone())))
                .collect()
        };
        (fields.iter()).all(|field| patch.get(field).is_none_or(|it| *it == stored[field]))
            && conditions(&patch) == conditions(&stored)
    }

    /// Whether they differ at most by noise in their values.
    pub fn is_similar_to(&self, before: &Self) -> bool {
        self.conditions == before.conditions
            && match (&before.decision, &self.decision) {
                (Some(before), Some(now)) => decisions_are_similar(before, now),
                (before, now) => before == now,
            }
    }

    /// A merge patch: a null removes what an earlier status had.
    pub fn to_status_patch(&self, stored: &StoredStatus, now: WallTime) -> Value {
        let (last_active_time, stored) = (stored.last_active_time(now), stored.fields());
        let before = stored["conditions"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let condition = |it: &Condition| {
            let status = if it.is_true { "True" } else { "False" };
            let unchanged = before
                .iter()
                .find(|old| old["type"] == it.kind && old["status"] == status);
            let since = unchanged.map_or(json!(now), |old| old["lastTransitionTime"].clone());
            json!({"type": it.kind, "status": status, "reason": it.reason, "message": it.message, "lastTransitionTime": since})
        };
        let mut status = json!({
            "observedGeneration": self.generation,
            "conditions": self.conditions.iter().map(condition).collect::<Vec<_>>(),
            "decision": self.decision,
            "currentMetrics": null,
            "targets": "<unknown>",
        });
        self.last_scale_times.write_to_status(&mut status);
        if let Some(time) = self.last_active_time(last_active_time) {
            status["lastActiveTime"] = json!(time);
        }
        // After an error, the last selector stays: every replica picks the pods to scrape by it.
        if let Some(selector) = &self.selector {
            status["selector"] = selector.to_string().into();
        }
        if let Some(spec) = &self.spec {
            status["reference"] = format!("{}/{}", spec.target.kind, spec.target.name).into();
        }
        if let (Some(decision), Some(spec)) = (&self.decision, &self.spec) {
            status["decision"]["time"] = json!(now);
            // A merge patch would keep that of an earlier spec.
            status["decision"]["activity"] = json!(decision.activity);
            status["currentReplicas"] = decision.current_replicas.into();
            status["desiredReplicas"] = decision.desired_replicas.into();
            status["currentMetrics"] = (0..)
                .map_while(|at| spec.metric_at(at))
                .zip(&decision.metrics)
                .map(metric_status)
                .collect();
            if !decision.metrics.is_empty() {
                status["targets"] = decision
                    .metrics
                    .iter()
                    .filter(|it| it.target != MetricReport::FORMULA_TARGET)
                    .map(format_target)
                    .collect::<Vec<_>>()
                    .join(", ")
                    .into();
            }
        }
        status
    }
}

/// With the reasons of KEDA's condition of the same name.
fn activity_condition(spec: &ScalingSpec, decision: &ScalingDecision) -> Option<Condition> {
    let (is_true, reason, message) = match decision.activity?.state {
        ActivityState::Active if spec.activation.as_ref()?.is_forced => {
            (true, "ScalerActive", "an annotation keeps it active")
        }
        ActivityState::Active if decision.metrics.iter().any(|it| it.uses_fallback) => {
            (true, "ScalerActive", "a metric uses its fallback")
        }
        ActivityState::Active => (
            true,
            "ScalerActive",
            "a metric is above its activation threshold",
        ),
        ActivityState::Unknown => (
            false,
            "UnknownState",
            "a metric has no value, and none is active",
        ),
        ActivityState::Inactive => match decision.last_hold_with_reason(&[HoldReason::Cooldown]) {
            Some(hold) => (false, "ScalerCooldown", &*hold.message),
            None => (
                false,
                "ScalerNotActive",
                "no metric is above its activation threshold",
            ),
        },
    };
    Some(Condition::new(ACTIVE, is_true, reason, message))
}

fn paused_condition(spec: &ScalingSpec) -> Option<Condition> {
    let message = match (spec.pause, &spec.activation) {
        (Some(_), _) => "ScaledObject is paused",
        (None, Some(rules)) if rules.is_paused_in_one_direction => {
            "an annotation pauses scaling in or scaling out"
        }
        _ => return None,
    };
    Some(Condition::new(
        "Paused",
        true,
        "ScaledObjectPaused",
        message,
    ))
}

fn fallback_condition(decision: &ScalingDecision) -> Condition {
    match decision.metrics.iter().find(|it| it.uses_fallback) {
        Some(metric) => {
            let message = format!(
                "the fallback is used for {}: {}",
                metric.name,
                metric.failure.as_deref().unwrap_or_default()
            );
            Condition::new(FALLBACK, true, "FallbackExists", message)
        }
        None => Condition::new(
            FALLBACK,
            false,
            "NoFallbackFound",
            "no metric has reached the fallback's failureThreshold",
        ),
    }
}

fn format_target(report: &MetricReport) -> String {
    format!(
        "{}: {}/{}",
        report.name,
        report.current.as_deref().unwrap_or("<unknown>"),
        report.target
    )
}

/// The metric as it was written, with `current` in place of `target`.
fn metric_status((metric, report): (&ScalingMetric, &MetricReport)) -> Value {
    let Some(amount) = report.amount else {
        return json!({"type": ""});
    };
    let field = if matches!(metric.target, TargetValue::Value(_)) {
        "value"
    } else {
        "averageValue"
    };
    let mut current = json!({field: metric.format_quantity(amount)});
    if let Some(percent) = report.utilization {
        current["averageUtilization"] = percent.into();
    }
    let mut status = json!(*metric.raw_spec);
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
