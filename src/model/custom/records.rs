//! The cached fields of a Service and of a Prometheus monitor.

use super::{PortRef, ScrapeConfig};
use crate::model::{Labels, Name, Pod, Selector, object::pod::Port};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Service {
    pub namespace: Name,
    pub name: Name,
    pub labels: Labels,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub ports: Vec<Port<PortRef>>,
    pub scrape_config: Option<ScrapeConfig>,
}

/// A PodMonitor or a ServiceMonitor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrometheusMonitor {
    pub namespace: Name,
    pub name: Name,
    pub target: MonitorTarget,
    /// `None` means all.
    pub namespaces: Option<Vec<Name>>,
    pub selector: Selector,
    pub scrape_configs: Vec<ScrapeConfig>,
    /// The fields that it sets which change what Prometheus stores, but which Plimsoll ignores.
    pub ignored_fields: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MonitorTarget {
    Pods,
    Services,
}

impl Service {
    pub(super) fn selects_pod(&self, pod: &Pod) -> bool {
        (self.selector.as_ref()).is_some_and(|it| it.matches(&pod.labels))
    }
}

impl PrometheusMonitor {
    pub fn covers_namespace(&self, namespace: &Name) -> bool {
        self.namespaces
            .as_ref()
            .is_none_or(|names| names.contains(namespace))
    }

    pub fn selects(&self, target: MonitorTarget, labels: &Labels) -> bool {
        self.target == target && self.selector.matches(labels)
    }
}
