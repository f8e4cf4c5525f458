//! Decodes a Pod for the cache.

mod claims;
mod constraints;
mod daemon_set;
mod present;
mod requests;
mod safe_to_evict;
mod wire;
pub(super) mod wire_scheduling;

use k8s_openapi::api::core::v1 as core;
use kube::api::ObjectMeta;
use prost::Message;

use self::{
    constraints::duration_from_seconds,
    wire::{PodSpec, PodStatus},
};
use crate::{
    cluster::{
        CachedObject,
        decode::{
            condition::{has_reason, parse_readiness},
            interner::InternPools,
            metadata::WireTime,
            partial::{Decode, PartialObject},
        },
        watch::FromProtobuf,
    },
    model::{
        ContainerId, GoDuration, Name, Pod, PodDeletion, RunningContainer, SchedulingConstraints,
        SchedulingStatus, WallTime, custom::Port, keys, trim_quotes,
    },
};

const SCALE_UP_DELAY: &str = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";

impl CachedObject for Pod {
    fn namespace(&self) -> Option<&Name> {
        Some(&self.namespace)
    }

    fn name(&self) -> &Name {
        &self.name
    }

    fn node(&self) -> Option<&Name> {
        self.node.as_ref()
    }
}

impl Decode for Pod {
    const FROM_PROTOBUF: Option<FromProtobuf<PartialObject<Self>>> = Some(|bytes| {
        wire::Pod::decode(bytes).map(|pod| PartialObject {
            metadata: pod.metadata.into(),
            spec: pod.spec,
            status: pod.status,
        })
    });

    type Kind = core::Pod;
    type Spec = PodSpec;
    type Status = PodStatus;
    type Record = Self;

    fn decode(pod: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let is_mirror = pod.annotation("kubernetes.io/config.mirror").is_some();
        let ports = tcp_ports(&pod.spec, pools);
        let requests = requests::requests_by_container(&pod.spec, pools);
        let labels = pools.intern_labels(pod.metadata.labels.as_ref());
        let constraints = SchedulingConstraints {
            affinity_enforcement: pod.annotation(keys::NODE_AFFINITY).map(Into::into),
            wants_surge: pod.annotation(keys::SURGE).is_some_and(is_yaml_true),
            scale_up_delay: (pod.annotation(SCALE_UP_DELAY))
                .and_then(|it| trim_quotes(it).parse::<GoDuration>().ok())
                .map(|it| it.0),
            ..constraints::from_pod_spec(pod.namespace(), &labels, &pod.spec, &pod.status, pools)
        };
        Self {
            requests: pools.intern_requests(&requests),
            constraints: pools.intern_constraints(&constraints),
            claims: claims::claims_of(&pod),
            owner: pod
                .controller_ref()
                .map(|it| pools.intern_owner(&it.kind, &it.name)),
            is_mirror,
            scheduling: scheduling_state(&pod),
            safe_to_evict: safe_to_evict::safe_to_evict(&pod),
            readiness: parse_readiness(&pod.status.conditions),
            created: (pod.metadata.creation_timestamp.as_ref())
                .map_or_else(WallTime::default, |it| it.0.into()),
            deletion: pending_deletion(&pod.metadata),
            ip: pod.status.pod_ip.parse().ok(),
            ports: pools.intern_ports(&ports),
            scrape_config: pod
                .scrape_config()
                .map(|hint| pools.intern_scrape_config(&hint)),
            namespace: pools.intern(pod.namespace()),
            name: pod.name().into(),
            uid: pod.uid().into(),
            labels,
            node: (!pod.spec.node_name.is_empty()).then(|| pools.intern(&pod.spec.node_name)),
            phase: pod.status.phase.as_str().into(),
            start_time: pod
                .status
                .start_time
                .and_then(WireTime::to_wall_time)
                .filter(|_| !is_mirror),
            running_containers: running_containers(&pod.spec, &pod.status)
                .map(|(name, id, started)| RunningContainer {
                    id,
                    name: pools.intern(name),
                    started,
                })
                .collect(),
        }
    }
}

fn scheduling_state(pod: &PartialObject<Pod>) -> SchedulingStatus {
    let is = |reason| {
        pod.spec.node_name.is_empty() && has_reason(&pod.status.conditions, "PodScheduled", reason)
    };
    if is("SchedulingGated") {
        SchedulingStatus::Gated
    } else if is("Unschedulable") && pod.status.nominated_node_name.is_empty() {
        SchedulingStatus::Unschedulable
    } else {
        SchedulingStatus::Queued
    }
}

fn pending_deletion(metadata: &ObjectMeta) -> Option<Box<PodDeletion>> {
    Some(Box::new(PodDeletion {
        at: metadata.deletion_timestamp.as_ref()?.0.into(),
        grace: duration_from_seconds(metadata.deletion_grace_period_seconds.unwrap_or(0)),
    }))
}

/// YAML 1.1 tools have several ways to write `true`.
fn is_yaml_true(text: &str) -> bool {
    let word = trim_quotes(text);
    ["true", "yes", "on", "1"]
        .iter()
        .any(|it| word.eq_ignore_ascii_case(it))
}

fn tcp_ports(spec: &PodSpec, pools: &mut InternPools) -> Vec<Port> {
    let ports = spec
        .app_and_sidecars()
        .flat_map(|container| &container.ports);
    let tcp = ports.filter(|port| port.protocol() == "TCP");
    let convert = |port: &wire::ContainerPort| {
        let name = (!port.name.is_empty()).then(|| pools.intern(&port.name));
        Some(Port {
            name,
            target: port.in_container.try_into().ok()?,
        })
    };
    tcp.filter_map(convert).collect()
}

/// An app container or sidecar with no status counts as running, so that the pod's usage is not
/// served without it.
fn running_containers<'a>(
    spec: &'a PodSpec,
    status: &'a PodStatus,
) -> impl Iterator<Item = (&'a str, Option<ContainerId>, Option<WallTime>)> {
    let statuses = status.all_container_statuses();
    let reported = statuses.clone().filter_map(|it| {
        Some((
            it.name.as_str(),
            ContainerId::from_status(&it.container_id),
            it.state
                .running
                .as_ref()?
                .started_at
                .and_then(WireTime::to_wall_time),
        ))
    });
    let unreported = spec
        .app_and_sidecars()
        .filter(move |container| statuses.clone().all(|it| it.name != container.name))
        .map(|container| (container.name.as_str(), None, None));
    reported.chain(unreported)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::decode::partial::from_json;

    #[test]
    fn sidecars_run_and_finished_or_crashed_containers_do_not() {
        let running = json!({"running": {"startedAt": "2026-01-01T00:00:00Z"}});
        let pod: Pod = from_json(json!({
            "metadata": {"name": "p", "namespace": "a"},
            "spec": {
                "containers": [{"name": "main"}, {"name": "crashed"}, {"name": "unreported"}],
                "initContainers": [{"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}],
            },
            "status": {
                "phase": "Running",
                "containerStatuses": [
                    {"name": "main", "state": running},
                    {"name": "crashed", "state": {"waiting": {}}},
                ],
                "initContainerStatuses": [
                    {"name": "setup", "state": {"terminated": {"startedAt": null}}},
                    {"name": "proxy", "state": running},
                ],
            },
        }));
        let names: Vec<&str> = pod.running_containers.iter().map(|it| &*it.name).collect();
        assert_eq!(names, ["main", "proxy", "unreported"]);
    }

    #[test]
    fn a_pod_with_a_nominated_node_is_not_unschedulable() {
        for (node, expected) in [
            ("", SchedulingStatus::Unschedulable),
            ("a", SchedulingStatus::Queued),
        ] {
            let conditions = json!([{"type": "PodScheduled", "reason": "Unschedulable"}]);
            let status = json!({"conditions": conditions, "nominatedNodeName": node});
            let pod: Pod = from_json(json!({"metadata": {}, "status": status}));
            assert_eq!(pod.scheduling, expected);
        }
    }
}
