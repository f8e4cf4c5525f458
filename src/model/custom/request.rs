//! A request for a custom metric.

use std::sync::Arc;

use super::{MetricRule, cadvisor_rule_for, rules_for_metric};
use crate::model::{Name, Selector, value::syntax::api_group};

const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SeriesRequest {
    pub scope: ObjectScope,
    pub query: Arc<MetricQuery>,
}

/// A metric's name, and a selector on the labels of its series.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MetricQuery {
    metric: Name,
    selector: Selector,
    is_cadvisor_metric: bool,
}

/// The objects that a metric is requested for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectScope {
    pub kind: ObjectKind,
    /// `None` for nodes. For a Namespace, this is its own name.
    pub namespace: Option<Name>,
    pub filter: ObjectFilter,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ObjectFilter {
    Named(Name),
    Matching(Selector),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectKind {
    Pod,
    Service,
    Deployment,
    StatefulSet,
    ReplicaSet,
    Namespace,
    Node,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "a metric's name has 1 to {MAX_NAME_BYTES} bytes, and no slash, space or control character"
)]
pub struct BadMetricName;

impl MetricQuery {
    pub fn new(metric: &str, selector: Selector) -> Result<Arc<Self>, BadMetricName> {
        let metric = metric.trim();
        let is_odd = |c: char| c == '/' || c.is_whitespace() || c.is_control();
        if !(1..=MAX_NAME_BYTES).contains(&metric.len()) || metric.contains(is_odd) {
            return Err(BadMetricName);
        }
        Ok(Arc::new(Self {
            metric: metric.into(),
            selector,
            is_cadvisor_metric: cadvisor_rule_for(metric).is_some(),
        }))
    }

    pub fn metric(&self) -> &Name {
        &self.metric
    }

    pub fn selector(&self) -> &Selector {
        &self.selector
    }

    pub fn pod_rules(&self) -> Vec<MetricRule> {
        rules_for_metric(&self.metric)
    }

    pub fn is_cadvisor_metric(&self) -> bool {
        self.is_cadvisor_metric
    }

    pub fn cadvisor_rule(&self) -> Option<MetricRule> {
        cadvisor_rule_for(&self.metric)
    }
}

impl ObjectKind {
    pub const ALL: [Self; 7] = [
        Self::Pod,
        Self::Service,
        Self::Deployment,
        Self::StatefulSet,
        Self::ReplicaSet,
        Self::Namespace,
        Self::Node,
    ];

    /// The group must match too. With no `group`, the kind's name alone decides.
    pub fn from_group_kind(group: Option<&str>, kind: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(kind.trim()))
            .filter(|it| group.is_none_or(|group| group == it.group()))
    }

    /// Parses a URL's resource segment: plural or singular, with or without the group.
    pub fn from_resource_name(resource: &str) -> Option<Self> {
        let resource = resource.to_ascii_lowercase();
        let (name, group) = resource
            .split_once('.')
            .map_or((&*resource, None), |(name, group)| (name, Some(group)));
        Self::from_group_kind(group, name.strip_suffix('s').unwrap_or(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pod => "Pod",
            Self::Service => "Service",
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::ReplicaSet => "ReplicaSet",
            Self::Namespace => "Namespace",
            Self::Node => "Node",
        }
    }

    pub fn api_version(self) -> &'static str {
        match self {
            Self::Deployment | Self::StatefulSet | Self::ReplicaSet => "apps/v1",
            Self::Pod | Self::Service | Self::Namespace | Self::Node => "v1",
        }
    }

    /// As in discovery: `pods`, `deployments.apps`.
    pub fn resource_name(self) -> String {
        let plural = format!("{}s", self.name().to_ascii_lowercase());
        match self.group() {
            "" => plural,
            group => format!("{plural}.{group}"),
        }
    }

    pub fn group(self) -> &'static str {
        api_group(self.api_version())
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Namespace | Self::Node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_known_by_its_group_too() {
        for kind in ObjectKind::ALL {
            assert_eq!(
                ObjectKind::from_resource_name(&kind.resource_name()),
                Some(kind)
            );
            assert_eq!(
                ObjectKind::from_group_kind(Some(kind.group()), kind.name()),
                Some(kind)
            );
        }
        assert_eq!(
            ObjectKind::from_resource_name("Deployment"),
            Some(ObjectKind::Deployment)
        );
        assert_eq!(
            ObjectKind::from_resource_name("services.serving.knative.dev"),
            None
        );
        assert_eq!(
            ObjectKind::from_group_kind(Some("apps.kruise.io"), "StatefulSet"),
            None
        );
    }
}
