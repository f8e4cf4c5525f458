//! An `Autoscaler`, whose spec is an HPA's with some more fields.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use k8s_openapi::{
    api::autoscaling::v2::{HorizontalPodAutoscalerSpec, MetricSpec, MetricTarget},
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::LabelSelector},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ActivationRules, Cooldown, Fallback, FormulaMetric, ProportionalParams, ScalingMetric,
    ScalingSpec, StoredStatus, TargetValue, activation::DEFAULT_COOLDOWN, behavior::parse_seconds,
    expression::Expression, spec::quote_quantities, trigger_metrics::parse_triggers,
};
use crate::model::{
    Milli, Name, Selector, Uid,
    trigger::{EnvSource, TriggerOwner, WireTrigger},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Autoscaler {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub resource_version: Option<String>,
    pub generation: Option<i64>,
    pub spec: Result<Arc<ScalingSpec>, String>,
    pub status: StoredStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NonHpaFields {
    #[serde(default)]
    dry_run: bool,
    warm_up_seconds: Option<i32>,
    proportional: Option<ProportionalSpec>,
    #[serde(default)]
    triggers: Vec<WireTrigger>,
    polling_interval_seconds: Option<NonZeroU32>,
    env_source_container_name: Option<String>,
    formula: Option<FormulaSpec>,
    fallback: Option<Fallback>,
    activation_threshold: Option<Quantity>,
    cooldown_seconds: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProportionalSpec {
    linear: Option<Value>,
    ladder: Option<Value>,
    #[serde(default)]
    node_selector: LabelSelector,
}

#[derive(Deserialize)]
struct FormulaSpec {
    expression: String,
    target: MetricTarget,
}

impl ScalingSpec {
    pub fn from_autoscaler(namespace: &Name, name: &str, spec: &Value) -> Result<Self, String> {
        let mut spec = spec.clone();
        quote_quantities(&mut spec);
        let mut hpa =
            HorizontalPodAutoscalerSpec::deserialize(&spec).map_err(|error| error.to_string())?;
        let fields = NonHpaFields::deserialize(&spec).map_err(|error| error.to_string())?;
        let expression = (fields
            .formula
            .as_ref()
            .map(|it| Expression::parse(&it.expression)))
        .transpose()?;
        let variables = expression.as_ref().map_or(&[][..], Expression::variables);
        let is_variable = |name: Option<&str>| variables.iter().any(|it| Some(&**it) == name);
        let inputs = hpa
            .metrics
            .iter_mut()
            .flatten()
            .filter(|it| is_variable(ScalingMetric::name_in(it)));
        inputs.for_each(set_placeholder_target);

        let mut spec = Self::from_hpa_fields(namespace, hpa)?;
        let owner = TriggerOwner {
            namespace: namespace.clone(),
            name: name.into(),
            env_source: EnvSource {
                target: spec.target.clone(),
                api_version: spec.target_api_version.clone(),
                container: fields.env_source_container_name,
            },
            polling_interval: fields
                .polling_interval_seconds
                .map(|it| Duration::from_secs(it.get().into())),
        };
        spec.metrics
            .extend(parse_triggers(&owner, &fields.triggers, is_variable)?);
        if let Some((expression, formula)) = expression.zip(fields.formula) {
            spec.add_formula(namespace, expression, &formula.target)?;
        }
        spec.dry_run = fields.dry_run;
        spec.warm_up = fields
            .warm_up_seconds
            .map_or(Ok(spec.warm_up), parse_seconds)?;
        spec.proportional = fields
            .proportional
            .map(ProportionalSpec::parse)
            .transpose()?;
        spec.fallback = fields.fallback.map(|it| Fallback {
            polling_interval: owner.polling_interval,
            ..it
        });
        spec.add_default_metric_if_none(namespace)?;
        if spec.min == 0 {
            spec.enable_scaling_to_zero(fields.activation_threshold, fields.cooldown_seconds)?;
        }
        Ok(spec)
    }

    #[cfg(test)]
    pub fn parse(namespace: &Name, spec: &Value) -> Result<Self, String> {
        Self::from_autoscaler(namespace, "web", spec)
    }

    /// A variable that names nothing in the spec is a metric of the target's own pods.
    fn add_formula(
        &mut self,
        namespace: &Name,
        expression: Expression,
        target: &MetricTarget,
    ) -> Result<(), String> {
        for name in expression.variables() {
            if self
                .metrics
                .iter()
                .all(|it| it.variable.as_ref() != Some(name))
            {
                let metric = match &**name {
                    "cpu" | "memory" => json!({"type": "Resource", "resource": {"name": name}}),
                    _ => json!({"type": "Pods", "pods": {"metric": {"name": name}}}),
                };
                let mut metric =
                    MetricSpec::deserialize(metric).map_err(|error| error.to_string())?;
                set_placeholder_target(&mut metric);
                self.metrics.push(ScalingMetric::parse(namespace, metric)?);
            }
        }
        let target =
            TargetValue::parse(target).filter(|it| !matches!(it, TargetValue::Utilization(_)));
        let target = target.ok_or("the formula's target needs a positive value or averageValue")?;
        self.formula =
            Some(FormulaMetric::new("formula", expression, target, &self.metrics)?.into());
        Ok(())
    }

    fn enable_scaling_to_zero(
        &mut self,
        threshold: Option<Quantity>,
        cooldown: Option<u32>,
    ) -> Result<(), String> {
        if self.proportional.is_some() || self.metrics.iter().all(ScalingMetric::is_per_pod) {
            return Err("minReplicas: 0 needs a trigger, an Object metric or an External one, and cannot be combined with proportional".into());
        }
        let threshold = threshold
            .map(|it| it.0.parse().map(Milli::from_quantity))
            .transpose();
        self.min = self.max.min(1);
        self.activation = Some(ActivationRules {
            threshold: threshold
                .map_err(|_| "activationThreshold must be a quantity")?
                .unwrap_or_default(),
            is_forced: false,
            is_paused_in_one_direction: false,
            cooldown: Some(Cooldown {
                period: cooldown.map_or(DEFAULT_COOLDOWN, |it| Duration::from_secs(it.into())),
                initial_end: None,
                may_scale_from_zero: true,
                may_scale_to_zero: true,
            }),
        });
        Ok(())
    }
}

/// A formula's input makes no proposal, and so needs no target of its own.
fn set_placeholder_target(metric: &mut MetricSpec) {
    let targets = [
        metric.resource.as_mut().map(|it| &mut it.target),
        metric.container_resource.as_mut().map(|it| &mut it.target),
        metric.pods.as_mut().map(|it| &mut it.target),
        metric.object.as_mut().map(|it| &mut it.target),
        metric.external.as_mut().map(|it| &mut it.target),
    ];
    for target in targets.into_iter().flatten() {
        (target.type_, target.average_value) = ("AverageValue".into(), Some(Quantity("1".into())));
    }
}

impl ProportionalSpec {
    fn parse(self) -> Result<(ProportionalParams, Selector), String> {
        let (term, _) = match (self.linear, self.ladder) {
            (Some(linear), None) => ProportionalParams::parse("linear", &linear)?,
            (None, Some(ladder)) => ProportionalParams::parse("ladder", &ladder)?,
            _ => return Err("proportional needs either linear or ladder".into()),
        };
        Ok((
            term,
            Selector::from_label_selector(&self.node_selector)
                .ok_or("nodeSelector has an unknown operator")?,
        ))
    }
}
