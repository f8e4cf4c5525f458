//! The usual mistakes in setting up an autoscaler.

use std::sync::Arc;

use serde::Serialize;

use crate::model::{
    Pod,
    scaling::{Metric, Resource, ScalingSpec, Source, Target},
};

#[derive(Serialize)]
pub struct Warning {
    pub id: &'static str,
    pub message: String,
}

pub fn about(spec: &ScalingSpec, pods: &[Arc<Pod>]) -> Vec<Warning> {
    let requests = spec.metrics.iter().filter_map(|it| no_requests(it, pods));
    requests
        .chain(memory_target(spec))
        .chain(daemon_set(spec))
        .collect()
}

fn no_requests(metric: &Metric, pods: &[Arc<Pod>]) -> Option<Warning> {
    let (
        Source::Resource {
            resource,
            container,
        },
        Target::Utilization(_),
    ) = (&metric.source, metric.target)
    else {
        return None;
    };
    pods.iter().find_map(|pod| {
        let lacking = pod.requests.total(*resource, container.as_deref()).err()?;
        Some(Warning {
            id: "no-requests",
            message: format!(
                "Container {lacking} of pod {} requests no {}, and a utilization is a share of \
                 the requests. Give it one, or use an AverageValue target.",
                pod.name,
                resource.name()
            ),
        })
    })
}

fn memory_target(spec: &ScalingSpec) -> Option<Warning> {
    let is_memory = |it: &Metric| {
        matches!(
            it.source,
            Source::Resource {
                resource: Resource::Memory,
                ..
            }
        )
    };
    spec.metrics.iter().any(is_memory).then(|| Warning {
        id: "memory-target",
        message: "Most programs keep their memory when load moves to other pods. If more replicas \
                  do not lower it, the count climbs to maxReplicas and stays there."
            .into(),
    })
}

fn daemon_set(spec: &ScalingSpec) -> Option<Warning> {
    spec.target
        .kind
        .eq_ignore_ascii_case("DaemonSet")
        .then(|| Warning {
            id: "daemonset-target",
            message:
                "A DaemonSet runs one pod on each node and cannot be scaled. Use a Deployment."
                    .into(),
        })
}
