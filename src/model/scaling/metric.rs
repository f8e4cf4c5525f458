//! One metric of a spec: where its values come from, and what they should be.

use std::{cmp::min_by_key, fmt};

use k8s_openapi::{
    api::autoscaling::v2::{MetricSpec, MetricTarget},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};

use crate::model::{CustomMetric, Milli, Name};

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

impl Metric {
    pub(super) fn parse(namespace: &Name, written: MetricSpec) -> Result<Self, String> {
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

    /// An amount of this metric for a person to read, with all its digits.
    pub fn exact(&self, amount: Milli) -> String {
        match self.source {
            Source::Resource {
                resource: Resource::Memory,
                ..
            } => min_by_key(
                self.quantity(amount),
                amount.quantity().to_string(),
                String::len,
            ),
            Source::Resource { .. } => self.quantity(amount),
            _ => amount.decimal(),
        }
    }

    /// The same to three digits, for a measured amount.
    pub fn rounded(&self, amount: Milli) -> String {
        match self.source {
            Source::Resource {
                resource: Resource::Memory,
                ..
            } => amount.rounded_bytes(),
            Source::Resource { .. } => self.quantity(amount),
            _ => amount.rounded().decimal(),
        }
    }

    /// An amount of this metric, as the HPA's status holds it.
    pub fn quantity(&self, amount: Milli) -> String {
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
