//! The samples that caused a raise, which every replica serves to the HPA until it has read them.

use std::collections::HashMap;

use k8s_openapi::api::autoscaling::v2::MetricSpec;
use serde::{Deserialize, Serialize};

use super::{Replicas, ResourceName};
use crate::model::{
    Bytes, CustomMetric, Milli, Name, Nanocores, Selector, WallTime,
    custom::{ObjectFilter, ObjectKind, SeriesRequest},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldSamples {
    /// When the raise was decided.
    pub time: WallTime,
    /// The count that the raise was to.
    pub replicas: Replicas,
    /// As in the HPA's spec.
    pub metric: MetricSpec,
    /// Of the target's pods.
    pub selector: String,
    pub ready_pods: Replicas,
    pub items: Vec<HeldSample>,
}

/// The sample of one pod, or of an `Object` metric's object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldSample {
    pub name: Name,
    pub timestamp: WallTime,
    pub window_milliseconds: u64,
    /// For a custom metric.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub milli_value: Option<Milli>,
    /// For a resource metric.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<HeldContainer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeldContainer {
    pub name: Name,
    pub cpu: Nanocores,
    pub memory: Bytes,
}

impl HeldSamples {
    /// Whether a list of `PodMetrics` with this selector is the HPA's query.
    pub fn answers_pod_metrics(&self, selector: &Selector) -> bool {
        let is_resource =
            self.metric.resource.is_some() || self.metric.container_resource.is_some();
        is_resource && self.has_selector(selector)
    }

    /// Whether this request to the custom metrics API is the HPA's.
    pub fn answers_custom_metric(&self, namespace: &Name, request: &SeriesRequest) -> bool {
        match (
            CustomMetric::from_metric_spec(namespace, &self.metric),
            &request.scope.filter,
        ) {
            (Some(CustomMetric::Object(own)), _) => own == *request,
            (Some(CustomMetric::Pods(query)), ObjectFilter::Matching(selector)) => {
                request.scope.kind == ObjectKind::Pod
                    && query == request.query
                    && self.has_selector(selector)
            }
            _ => false,
        }
    }

    /// What the HPA computes with, from one pod's containers. `None` for a custom metric.
    pub fn resource_value<'a>(
        &self,
        containers: impl Iterator<Item = (&'a Name, Nanocores, Bytes)>,
    ) -> Option<Milli> {
        let (resource, container) = match (&self.metric.resource, &self.metric.container_resource) {
            (Some(it), _) => (&it.name, None),
            (_, Some(it)) => (&it.name, Some(&it.container)),
            _ => return None,
        };
        let resource = if resource == "cpu" {
            ResourceName::Cpu
        } else {
            ResourceName::Memory
        };
        resource.sum_containers(container.map(String::as_str), containers)
    }

    /// By the name of the pod or object.
    pub fn values(&self) -> HashMap<Name, Milli> {
        let value = |sample: &HeldSample| {
            let containers = sample
                .containers
                .iter()
                .map(|it| (&it.name, it.cpu, it.memory));
            Some((
                sample.name.clone(),
                sample
                    .milli_value
                    .or_else(|| self.resource_value(containers))?,
            ))
        };
        self.items.iter().filter_map(value).collect()
    }

    fn has_selector(&self, selector: &Selector) -> bool {
        self.selector
            .parse::<Selector>()
            .is_ok_and(|it| it == *selector)
    }
}
