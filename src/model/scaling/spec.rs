//! An `Autoscaler`'s spec, which is an HPA's with three more fields.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::autoscaling::v2::{HorizontalPodAutoscalerSpec, MetricSpec},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    MetricSourceSpec, ProportionalParams, Replicas, ScalingBehavior, ScalingMetric,
    behavior::parse_seconds,
};
use crate::model::{CustomMetric, Name, ObjectRef, Selector, Uid, WallTime};

/// It delays the next scale-up, so it is kept below the HPA's mean wait for its next sync.
const DEFAULT_WARM_UP: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub struct Autoscaler {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub resource_version: Option<String>,
    pub generation: Option<i64>,
    pub spec: Result<Arc<ScalingSpec>, String>,
    /// As last written, without the decision.
    pub status: Value,
    /// From `status.decision`.
    pub decision_time: Option<WallTime>,
}

impl Autoscaler {
    /// Whether the status is about the present spec.
    pub fn has_current_status(&self) -> bool {
        self.generation.is_some() && self.status["observedGeneration"].as_i64() == self.generation
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingSpec {
    pub target: ObjectRef,
    pub target_api_version: String,
    pub min: Replicas,
    pub max: Replicas,
    pub metrics: Vec<ScalingMetric>,
    pub behavior: ScalingBehavior,
    pub directions: ScalingDirections,
    pub dry_run: bool,
    pub warm_up: Duration,
    /// The selector picks the nodes that are counted.
    pub proportional: Option<(ProportionalParams, Selector)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalingDirections {
    UpAndDown,
    /// The spec is an HPA's, which goes on scaling the same target in both directions.
    UpBesideHpa,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NonHpaFields {
    #[serde(default)]
    dry_run: bool,
    warm_up_seconds: Option<i32>,
    proportional: Option<ProportionalSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProportionalSpec {
    linear: Option<Value>,
    ladder: Option<Value>,
    #[serde(default)]
    node_selector: LabelSelector,
}

impl ScalingSpec {
    /// Reads the spec of an `Autoscaler` or of an HPA.
    pub fn parse(namespace: &Name, spec: &Value) -> Result<Self, String> {
        let mut spec = spec.clone();
        quote_quantities(&mut spec);
        let hpa =
            HorizontalPodAutoscalerSpec::deserialize(&spec).map_err(|error| error.to_string())?;
        let extensions = NonHpaFields::deserialize(&spec).map_err(|error| error.to_string())?;
        Self::new(namespace, hpa, extensions)
    }

    pub fn from_hpa(namespace: &Name, hpa: HorizontalPodAutoscalerSpec) -> Result<Self, String> {
        Self::new(namespace, hpa, NonHpaFields::default())
    }

    fn new(
        namespace: &Name,
        hpa: HorizontalPodAutoscalerSpec,
        extensions: NonHpaFields,
    ) -> Result<Self, String> {
        let mut metrics = hpa.metrics.unwrap_or_default();
        if metrics.is_empty() && extensions.proportional.is_none() {
            let cpu = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}});
            metrics.extend(MetricSpec::deserialize(cpu));
        }
        let bounds = hpa
            .min_replicas
            .unwrap_or(1)
            .try_into()
            .ok()
            .zip(hpa.max_replicas.try_into().ok());
        let (min, max) = bounds
            .filter(|(min, max)| min <= max)
            .ok_or("minReplicas must be from 1 to maxReplicas")?;
        Ok(Self {
            target: (&hpa.scale_target_ref).into(),
            target_api_version: hpa
                .scale_target_ref
                .api_version
                .unwrap_or_default()
                .trim()
                .to_owned(),
            min,
            max,
            metrics: metrics
                .into_iter()
                .map(|it| ScalingMetric::parse(namespace, it))
                .collect::<Result<_, _>>()?,
            behavior: ScalingBehavior::from_hpa(hpa.behavior.as_ref())?,
            directions: ScalingDirections::UpAndDown,
            dry_run: extensions.dry_run,
            warm_up: extensions
                .warm_up_seconds
                .map_or(Ok(DEFAULT_WARM_UP), parse_seconds)?,
            proportional: extensions
                .proportional
                .map(ProportionalSpec::parse)
                .transpose()?,
        })
    }

    pub fn only_scales_up(&self) -> bool {
        self.directions == ScalingDirections::UpBesideHpa
    }

    pub fn has_resource_metric(&self) -> bool {
        (self.metrics.iter()).any(|it| matches!(it.source, MetricSourceSpec::Resource { .. }))
    }

    pub fn custom_metrics(&self) -> impl Iterator<Item = &CustomMetric> {
        self.metrics.iter().filter_map(|it| {
            if let MetricSourceSpec::Custom(metric) = &it.source {
                Some(metric)
            } else {
                None
            }
        })
    }
}

/// People write `averageValue: 0.5`, and a custom resource keeps that as a number.
fn quote_quantities(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(quote_quantities),
        Value::Object(fields) => {
            let is_target = fields
                .get("type")
                .is_some_and(|kind| kind != "Pods" && kind != "Percent");
            for (key, field) in fields {
                if field.is_number()
                    && (key == "tolerance" || key == "averageValue" || is_target && key == "value")
                {
                    *field = field.to_string().into();
                }
                quote_quantities(field);
            }
        }
        _ => {}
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
