//! One metric of an autoscaler's spec: its source and its target value.

use std::{cmp::min_by_key, fmt, sync::Arc};

use k8s_openapi::{
    api::autoscaling::v2::{ExternalMetricSource, MetricIdentifier, MetricSpec, MetricTarget},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};

use super::resource_name::ResourceName;
use crate::model::{CustomMetric, Milli, Name, trigger::TriggerSpec};

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingMetric {
    pub source: MetricSourceSpec,
    pub target: TargetValue,
    /// This is kept because the status repeats parts of it. It is several times the size of the rest.
    pub raw_spec: Arc<MetricSpec>,
    /// What a formula calls it.
    pub variable: Option<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MetricSourceSpec {
    Resource {
        resource: ResourceName,
        container: Option<Name>,
    },
    Custom(CustomMetric),
    External {
        name: String,
        selector: Option<LabelSelector>,
    },
    Trigger(Arc<TriggerSpec>),
    /// The result of the spec's formula, which no source measures.
    Formula,
    /// Valid for an HPA, but not measured by Plimsoll. Only this metric fails, with this reason.
    Unsupported(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetValue {
    /// Percent of the requests.
    Utilization(u32),
    AverageValue(Milli),
    Value(Milli),
}

impl ScalingMetric {
    pub(super) fn parse(namespace: &Name, written: MetricSpec) -> Result<Self, String> {
        let resource = |name: &str, container: Option<&str>| {
            let container = container.map(Name::from);
            match &*name.trim().to_ascii_lowercase() {
                "cpu" => MetricSourceSpec::Resource {
                    resource: ResourceName::Cpu,
                    container,
                },
                "memory" => MetricSourceSpec::Resource {
                    resource: ResourceName::Memory,
                    container,
                },
                _ => MetricSourceSpec::Unsupported("only cpu and memory are measured"),
            }
        };
        let custom = || {
            let unknown = "Plimsoll has no such custom metric: its object's kind or its name is not supported";
            CustomMetric::from_metric_spec(namespace, &written).map_or(
                MetricSourceSpec::Unsupported(unknown),
                MetricSourceSpec::Custom,
            )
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
                    MetricSourceSpec::External {
                        name: it.metric.name.clone(),
                        selector: it.metric.selector.clone(),
                    },
                    &it.target,
                )
            }),
            _ => None,
        };
        let (source, target) = parts.ok_or(
            "a metric lacks the field that its type names, such as resource for the type Resource",
        )?;
        let target = TargetValue::parse(target)
            .ok_or("a metric's target needs a positive value of the type that it names, such as averageValue for the type AverageValue")?;
        Ok(Self {
            source,
            target,
            variable: Self::name_in(&written).map(Into::into),
            raw_spec: written.into(),
        })
    }

    /// The name of its resource, or of its custom or external metric.
    pub(super) fn name_in(spec: &MetricSpec) -> Option<&str> {
        let identifier = (spec.pods.as_ref().map(|it| &it.metric))
            .or(spec.object.as_ref().map(|it| &it.metric))
            .or(spec.external.as_ref().map(|it| &it.metric));
        let name = (spec.resource.as_ref().map(|it| &it.name))
            .or(spec.container_resource.as_ref().map(|it| &it.name))
            .or(identifier.map(|it| &it.name));
        name.map(|it| it.trim())
    }

    /// For a trigger or a formula, which a status shows as an `External` metric.
    pub(super) fn with_single_value(
        name: &str,
        source: MetricSourceSpec,
        target: TargetValue,
    ) -> Self {
        let external = ExternalMetricSource {
            metric: MetricIdentifier {
                name: name.into(),
                selector: None,
            },
            target: MetricTarget::default(),
        };
        let raw_spec = MetricSpec {
            type_: "External".into(),
            external: Some(external),
            ..MetricSpec::default()
        };
        Self {
            source,
            target,
            raw_spec: raw_spec.into(),
            variable: None,
        }
    }

    pub fn trigger(&self) -> Option<&Arc<TriggerSpec>> {
        match &self.source {
            MetricSourceSpec::Trigger(trigger) => Some(trigger),
            _ => None,
        }
    }

    pub fn resource(&self) -> Option<ResourceName> {
        match self.source {
            MetricSourceSpec::Resource { resource, .. } => Some(resource),
            _ => None,
        }
    }

    /// Whether it is measured on the target's own pods, and so has no value at zero replicas.
    pub fn is_per_pod(&self) -> bool {
        self.raw_spec.object.is_none() && self.raw_spec.external.is_none()
    }

    pub fn is_cpu(&self) -> bool {
        self.resource() == Some(ResourceName::Cpu)
    }

    pub fn format_exact(&self, amount: Milli) -> String {
        match self.source {
            MetricSourceSpec::Resource {
                resource: ResourceName::Memory,
                ..
            } => min_by_key(
                self.format_quantity(amount),
                amount.to_quantity().to_string(),
                String::len,
            ),
            MetricSourceSpec::Resource { .. } => self.format_quantity(amount),
            _ => amount.format_decimal(),
        }
    }

    /// Rounds to three digits, which suits a measured amount.
    pub fn format_rounded(&self, amount: Milli) -> String {
        match self.source {
            MetricSourceSpec::Resource {
                resource: ResourceName::Memory,
                ..
            } => amount.format_bytes(),
            MetricSourceSpec::Resource { .. } => self.format_quantity(amount),
            _ => amount.rounded().format_decimal(),
        }
    }

    /// Formats the amount as the HPA's status does.
    pub fn format_quantity(&self, amount: Milli) -> String {
        match self.source {
            MetricSourceSpec::Resource {
                resource: ResourceName::Memory,
                ..
            } => Milli(amount.0 / 1000 * 1000)
                .to_quantity()
                .display_binary()
                .to_string(),
            _ => amount.to_quantity().to_string(),
        }
    }
}

impl fmt::Display for ScalingMetric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MetricSpec {
            resource,
            container_resource,
            pods,
            object,
            external,
            type_,
        } = &*self.raw_spec;
        match (resource, container_resource, pods, object, external) {
            (Some(it), ..) => f.write_str(&it.name),
            (_, Some(it), ..) => write!(f, "{} of container {}", it.name, it.container),
            (_, _, Some(it), ..) => f.write_str(&it.metric.name),
            (.., Some(it), _) => write!(
                f,
                "{} of {}/{}",
                it.metric.name, it.described_object.kind, it.described_object.name
            ),
            (.., Some(it)) => match self.source {
                MetricSourceSpec::External { .. } => write!(f, "external {}", it.metric.name),
                _ => f.write_str(self.variable.as_deref().unwrap_or(&it.metric.name)),
            },
            _ => f.write_str(type_),
        }
    }
}

impl TargetValue {
    /// From KEDA's `metricType`.
    pub(super) fn from_metric_type(
        metric_type: Option<&str>,
        amount: Milli,
    ) -> Result<Self, String> {
        match &*metric_type.unwrap_or_default().trim().to_ascii_lowercase() {
            "" | "averagevalue" => Ok(Self::AverageValue(amount)),
            "value" => Ok(Self::Value(amount)),
            _ => Err("metricType must be AverageValue or Value".into()),
        }
    }

    #[must_use]
    pub fn with_amount(self, amount: Milli) -> Self {
        match self {
            Self::Value(_) => Self::Value(amount),
            _ => Self::AverageValue(amount),
        }
    }

    pub(super) fn parse(target: &MetricTarget) -> Option<Self> {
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
