//! A request for a custom metric.

use std::sync::Arc;

use super::{Recipe, cadvisor_recipe, recipes};
use crate::model::{Name, Selector, value::syntax::api_group};

const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Want {
    pub scope: Scope,
    pub query: Arc<Query>,
}

/// A metric, over the series that match a selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    metric: Name,
    selector: Selector,
    is_cadvisors: bool,
}

/// The objects that a metric is wanted of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub kind: Kind,
    /// `None` for nodes. A namespace is in itself.
    pub namespace: Option<Name>,
    pub pick: Pick,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pick {
    Named(Name),
    Matching(Selector),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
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

impl Query {
    pub fn new(metric: &str, selector: Selector) -> Result<Arc<Self>, BadMetricName> {
        let metric = metric.trim();
        let is_odd = |c: char| c == '/' || c.is_whitespace() || c.is_control();
        if !(1..=MAX_NAME_BYTES).contains(&metric.len()) || metric.contains(is_odd) {
            return Err(BadMetricName);
        }
        Ok(Arc::new(Self {
            metric: metric.into(),
            selector,
            is_cadvisors: cadvisor_recipe(metric).is_some(),
        }))
    }

    pub fn metric(&self) -> &Name {
        &self.metric
    }

    pub fn selector(&self) -> &Selector {
        &self.selector
    }

    pub fn pod_recipes(&self) -> Vec<Recipe> {
        recipes(&self.metric)
    }

    pub fn is_cadvisors(&self) -> bool {
        self.is_cadvisors
    }

    pub fn cadvisor_recipe(&self) -> Option<Recipe> {
        cadvisor_recipe(&self.metric)
    }
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Pod,
        Self::Service,
        Self::Deployment,
        Self::StatefulSet,
        Self::ReplicaSet,
        Self::Namespace,
        Self::Node,
    ];

    /// A kind of another API group is another kind. With no `group`, the name alone decides.
    pub fn of(group: Option<&str>, kind: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(kind.trim()))
            .filter(|it| group.is_none_or(|group| group == it.group()))
    }

    /// From a URL: plural or singular, with or without the group.
    pub fn of_resource(resource: &str) -> Option<Self> {
        let resource = resource.to_ascii_lowercase();
        let (name, group) = resource
            .split_once('.')
            .map_or((&*resource, None), |(name, group)| (name, Some(group)));
        Self::of(group, name.strip_suffix('s').unwrap_or(name))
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
    pub fn resource(self) -> String {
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
        for kind in Kind::ALL {
            assert_eq!(Kind::of_resource(&kind.resource()), Some(kind));
            assert_eq!(Kind::of(Some(kind.group()), kind.name()), Some(kind));
        }
        assert_eq!(Kind::of_resource("Deployment"), Some(Kind::Deployment));
        assert_eq!(Kind::of_resource("services.serving.knative.dev"), None);
        assert_eq!(Kind::of(Some("apps.kruise.io"), "StatefulSet"), None);
    }
}
