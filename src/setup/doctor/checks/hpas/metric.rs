//! An HPA's metrics, and what one on CPU or memory needs of the target's pods.

use k8s_openapi::api::{
    autoscaling::v2::{CrossVersionObjectReference, MetricIdentifier, MetricSpec},
    core::v1::{Container, Pod, ResourceRequirements},
};
use kube::ResourceExt;

use crate::setup::doctor::install::METRICS_GROUP;

pub const CUSTOM_GROUP: &str = "custom.metrics.k8s.io";
pub const EXTERNAL_GROUP: &str = "external.metrics.k8s.io";

pub enum HpaMetric {
    Resource(ResourceMetric),
    Pods(MetricIdentifier),
    Object(MetricIdentifier, CrossVersionObjectReference),
    External(MetricIdentifier),
}

/// A Resource metric or, with a container, a `ContainerResource` one.
pub struct ResourceMetric {
    pub resource: String,
    container: Option<String>,
    is_utilization: bool,
}

/// Each variant holds the message for the user.
#[derive(Debug, PartialEq, Eq)]
pub enum PodSpecProblem {
    NoContainer(String),
    NoRequest(String),
}

impl HpaMetric {
    pub fn from_spec(spec: MetricSpec) -> Option<Self> {
        let of_pod = spec.resource.map(|it| (it.name, None, it.target));
        let of_container =
            (spec.container_resource).map(|it| (it.name, Some(it.container), it.target));
        let resource = of_pod
            .or(of_container)
            .map(|(resource, container, target)| {
                Self::Resource(ResourceMetric {
                    resource,
                    container,
                    is_utilization: target.average_value.is_none(),
                })
            });
        resource
            .or(spec.pods.map(|it| Self::Pods(it.metric)))
            .or((spec.object).map(|it| Self::Object(it.metric, it.described_object)))
            .or(spec.external.map(|it| Self::External(it.metric)))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Resource(metric) => &metric.resource,
            Self::Pods(id) | Self::Object(id, _) | Self::External(id) => &id.name,
        }
    }

    pub fn api_group(&self) -> &'static str {
        match self {
            Self::Resource(_) => METRICS_GROUP,
            Self::Pods(_) | Self::Object(..) => CUSTOM_GROUP,
            Self::External(_) => EXTERNAL_GROUP,
        }
    }

    pub fn is_per_pod(&self) -> bool {
        matches!(self, Self::Resource(_) | Self::Pods(_))
    }
}

impl ResourceMetric {
    /// The HPA sums the requests of every pod that the selector matches, even of one that has ended.
    pub fn find_pod_problem(&self, pods: &[Pod]) -> Option<PodSpecProblem> {
        if let Some(name) = &self.container
            && !pods.is_empty()
            && pods
                .iter()
                .all(|it| self.counted_containers(it).next().is_none())
        {
            let words = format!("no pod of the target has a container {name}");
            return Some(PodSpecProblem::NoContainer(words));
        }
        let is_requested = |resources: Option<&ResourceRequirements>| {
            let requests = resources.and_then(|it| it.requests.as_ref());
            requests.is_some_and(|it| it.contains_key(&self.resource))
        };
        pods.iter().filter(|_| self.is_utilization).find_map(|pod| {
            if self.container.is_none() && is_requested(pod.spec.as_ref()?.resources.as_ref()) {
                return None;
            }
            let lacking =
                (self.counted_containers(pod)).find(|it| !is_requested(it.resources.as_ref()))?;
            let (container, pod) = (&lacking.name, pod.name_any());
            Some(PodSpecProblem::NoRequest(format!(
                "the container {container} of the pod {pod} requests no {}",
                self.resource
            )))
        })
    }

    fn counted_containers<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Container> {
        let running = pod.spec.iter().flat_map(|spec| {
            let init = spec.init_containers.iter().flatten();
            let sidecars = init.filter(|it| it.restart_policy.as_deref() == Some("Always"));
            spec.containers.iter().chain(sidecars)
        });
        running.filter(|it| self.container.as_ref().is_none_or(|name| *name == it.name))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::super::from_json, *};

    #[test]
    fn a_request_is_needed_only_of_the_containers_that_a_utilization_counts() {
        let pods = [from_json(json!({"metadata": {"name": "web"}, "spec": {
            "containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}],
            "initContainers": [{"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}],
        }}))];
        let no_request = "the container proxy of the pod web requests no cpu";
        let no_container = "no pod of the target has a container setup";
        for (container, is_utilization, expected) in [
            (
                None,
                true,
                Some(PodSpecProblem::NoRequest(no_request.into())),
            ),
            (None, false, None),
            (Some("app"), true, None),
            (
                Some("setup"),
                false,
                Some(PodSpecProblem::NoContainer(no_container.into())),
            ),
        ] {
            let metric = ResourceMetric {
                resource: "cpu".into(),
                container: container.map(String::from),
                is_utilization,
            };
            assert_eq!(metric.find_pod_problem(&pods), expected);
        }
    }
}
