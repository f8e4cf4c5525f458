//! What Plimsoll keeps of a Service and of a monitor.

use super::{PortRef, ScrapeHint};
use crate::model::{Labels, Name, Pod, Selector, object::pod::Port};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Service {
    pub namespace: Name,
    pub name: Name,
    pub labels: Labels,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub ports: Vec<Port<PortRef>>,
    pub hint: Option<ScrapeHint>,
}

/// A PodMonitor or a ServiceMonitor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Monitor {
    pub namespace: Name,
    pub name: Name,
    pub target: MonitorTarget,
    /// `None` means all.
    pub namespaces: Option<Vec<Name>>,
    pub selector: Selector,
    pub hints: Vec<ScrapeHint>,
    /// Those of its fields that change what Prometheus stores, and that Plimsoll does not apply.
    pub ignored_fields: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MonitorTarget {
    Pods,
    Services,
}

impl Service {
    pub(super) fn selects(&self, pod: &Pod) -> bool {
        (self.selector.as_ref()).is_some_and(|it| it.matches(&pod.labels))
    }
}

impl Monitor {
    pub fn covers(&self, namespace: &Name) -> bool {
        self.namespaces
            .as_ref()
            .is_none_or(|names| names.contains(namespace))
    }

    pub fn selects(&self, target: MonitorTarget, labels: &Labels) -> bool {
        self.target == target && self.selector.matches(labels)
    }
}
