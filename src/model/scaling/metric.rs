//! One metric of an autoscaler's spec: its source and its target value.

use std::{cmp::min_by_key, fmt};

use k8s_openapi::{
    api::autoscaling::v2::{MetricSpec, MetricTarget},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};

use crate::model::{Bytes, CustomMetric, Milli, Name, Nanocores};

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingMetric {
    pub source: MetricSourceSpec,
    pub target: TargetValue,
    /// This is kept because the status repeats parts of it.
    pub raw_spec: MetricSpec,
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
    /// Valid for an HPA, but not measured by Plimsoll. Only this metric fails, with this reason.
    Unsupported(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceName {
    Cpu,
    Memory,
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
        let (source, target) = parts.ok_or("a metric lacks the field that its type names")?;
        let target = TargetValue::parse(target)
            .ok_or("a metric's target needs a positive value of the type that it names")?;
        Ok(Self {
            source,
            target,
            raw_spec: written,
        })
    }

    pub fn is_cpu(&self) -> bool {
        matches!(
            self.source,
            MetricSourceSpec::Resource {
                resource: ResourceName::Cpu,
                ..
            }
        )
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
        } = &self.raw_spec;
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

impl ResourceName {
    pub fn name(self) -> &'static str {
        if self == Self::Cpu { "cpu" } else { "memory" }
    }

    /// A pod's value, or that of its container named `only`. Like the HPA, it rounds each container up.
    pub fn sum_containers<'a>(
        self,
        only: Option<&str>,
        containers: impl Iterator<Item = (&'a Name, Nanocores, Bytes)>,
    ) -> Option<Milli> {
        let counted = containers.filter(|(name, ..)| only.is_none_or(|it| it == &***name));
        let amounts = counted.map(|(_, cpu, memory)| match self {
            Self::Cpu => Milli::from(cpu),
            Self::Memory => memory.into(),
        });
        amounts.reduce(|sum, next| sum + next)
    }
}

impl TargetValue {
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
