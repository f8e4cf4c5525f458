//! An `Autoscaler`'s spec, which is an HPA's with three more fields.

use std::{fmt, sync::Arc, time::Duration};

use k8s_openapi::{
    api::autoscaling::v2::{HorizontalPodAutoscalerSpec, MetricSpec, MetricTarget},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Behavior, Proportional, Replicas, behavior::seconds};
use crate::model::{CustomMetric, Milli, Name, ObjectRef, Selector, Uid};

/// It delays the next step of growth, so it is less than the HPA's mean wait for its next turn.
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
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingSpec {
    pub target: ObjectRef,
    pub target_api_version: String,
    pub min: Replicas,
    pub max: Replicas,
    pub metrics: Vec<Metric>,
    pub behavior: Behavior,
    pub dry_run: bool,
    pub warm_up: Duration,
    /// With the nodes that it counts.
    pub proportional: Option<(Proportional, Selector)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub source: Source,
    pub target: Target,
    /// As the user wrote it, since the status repeats parts of it.
    pub written: MetricSpec,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Resource {
        resource: Resource,
        container: Option<Name>,
    },
    Custom(CustomMetric),
    External {
        name: String,
        selector: Option<LabelSelector>,
    },
    /// Valid for an HPA, but nothing that Plimsoll measures. It fails alone, with this reason.
    Unmeasured(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Cpu,
    Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Percent of the requests.
    Utilization(u32),
    AverageValue(Milli),
    Value(Milli),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extensions {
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
        let extensions = Extensions::deserialize(&spec).map_err(|error| error.to_string())?;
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
                .map(|it| Metric::parse(namespace, it))
                .collect::<Result<_, _>>()?,
            behavior: Behavior::of(hpa.behavior.as_ref())?,
            dry_run: extensions.dry_run,
            warm_up: extensions
                .warm_up_seconds
                .map_or(Ok(DEFAULT_WARM_UP), seconds)?,
            proportional: extensions
                .proportional
                .map(ProportionalSpec::parse)
                .transpose()?,
        })
    }

    pub fn custom_metrics(&self) -> impl Iterator<Item = &CustomMetric> {
        self.metrics.iter().filter_map(|it| {
            if let Source::Custom(metric) = &it.source {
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
    fn parse(self) -> Result<(Proportional, Selector), String> {
        let (term, _) = match (self.linear, self.ladder) {
            (Some(linear), None) => Proportional::parse("linear", &linear)?,
            (None, Some(ladder)) => Proportional::parse("ladder", &ladder)?,
            _ => return Err("proportional needs either linear or ladder".into()),
        };
        Ok((
            term,
            Selector::from_object(&self.node_selector)
                .ok_or("nodeSelector has an unknown operator")?,
        ))
    }
}

impl Metric {
    fn parse(namespace: &Name, written: MetricSpec) -> Result<Self, String> {
        let resource = |name: &str, container: Option<&str>| {
            let container = container.map(Name::from);
            match &*name.trim().to_ascii_lowercase() {
                "cpu" => Source::Resource {
                    resource: Resource::Cpu,
                    container,
                },
                "memory" => Source::Resource {
                    resource: Resource::Memory,
                    container,
                },
                _ => Source::Unmeasured("only cpu and memory are measured"),
            }
        };
        let custom = || {
            let unknown = "Plimsoll has no such custom metric: its object's kind or its name is not supported";
            CustomMetric::of(namespace, &written)
                .map_or(Source::Unmeasured(unknown), Source::Custom)
        };
        let parts = match &*written.type_ {
            "Resource" => written
                .resource
                .as_ref()
                .map(|it| (resource(&it.name, None), &it.target)),
            "ContainerResource" => (written.container_resource.as_ref())
                .map(|it| (resource(&it.name, Some(&it.container)), &it.target)),
            "Pods" => written.pods.as_ref().map(|it| (custom(), &it.target)),
            "Object" => written.object.as_ref().map(|it| (custom(), &it.target)),
            "External" => written.external.as_ref().map(|it| {
                (
                    Source::External {
                        name: it.metric.name.clone(),
                        selector: it.metric.selector.clone(),
                    },
                    &it.target,
                )
            }),
            _ => None,
        };
        let (source, target) = parts.ok_or("a metric lacks the field that its type names")?;
        let target = Target::parse(target)
            .ok_or("a metric's target needs a positive value of the type that it names")?;
        Ok(Self {
            source,
            target,
            written,
        })
    }

    pub fn is_cpu(&self) -> bool {
        matches!(
            self.source,
            Source::Resource {
                resource: Resource::Cpu,
                ..
            }
        )
    }

    /// An amount of this metric, as kubectl would print it.
    pub fn amount(&self, amount: Milli) -> String {
        match self.source {
            Source::Resource {
                resource: Resource::Memory,
                ..
            } => Milli(amount.0 / 1000 * 1000)
                .quantity()
                .binary()
                .to_string(),
            _ => amount.quantity().to_string(),
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MetricSpec {
            resource,
            container_resource,
            pods,
            object,
            external,
            type_,
        } = &self.written;
        match (resource, container_resource, pods, object, external) {
            (Some(it), ..) => f.write_str(&it.name),
            (_, Some(it), ..) => write!(f, "{} of container {}", it.name, it.container),
            (_, _, Some(it), ..) => f.write_str(&it.metric.name),
            (.., Some(it), _) => write!(
                f,
                "{} of {}/{}",
                it.metric.name, it.described_object.kind, it.described_object.name
            ),
            (.., Some(it)) => write!(f, "external {}", it.metric.name),
            _ => f.write_str(type_),
        }
    }
}

impl Resource {
    pub fn name(self) -> &'static str {
        if self == Self::Cpu { "cpu" } else { "memory" }
    }
}

impl Target {
    fn parse(target: &MetricTarget) -> Option<Self> {
        let amount = |text: &str| {
            text.parse()
                .ok()
                .map(Milli::from_quantity)
                .filter(|it| it.0 > 0)
        };
        match &*target.type_ {
            "Utilization" => target
                .average_utilization?
                .try_into()
                .ok()
                .filter(|it| *it > 0)
                .map(Self::Utilization),
            "AverageValue" => amount(&target.average_value.as_ref()?.0).map(Self::AverageValue),
            "Value" => amount(&target.value.as_ref()?.0).map(Self::Value),
            _ => None,
        }
    }
}
