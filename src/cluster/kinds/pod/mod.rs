//! From the API's Pod to the slim one.

mod daemon_set;
mod mobility;
mod needs;
mod present;
mod requests;
mod wire;
mod wire_rules;

use k8s_openapi::api::core::v1 as core;
use kube::api::ObjectMeta;
use prost::Message;

use self::{
    needs::seconds,
    wire::{Spec, Status},
};
use crate::{
    cluster::{
        Record,
        decode::{
            condition::{has_reason, readiness},
            interner::Pools,
            metadata::Time,
            partial::{Decode, Partial},
        },
        watch::FromProtobuf,
    },
    model::{
        Deletion, Name, Needs, Pod, RunningContainer, Scheduling, WallTime, bare, custom::Port,
        marks,
    },
};

impl Record for Pod {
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
    const FROM_PROTOBUF: Option<FromProtobuf<Partial<Self>>> = Some(|bytes| {
        wire::Pod::decode(bytes).map(|pod| Partial {
            metadata: pod.metadata.into(),
            spec: pod.spec,
            status: pod.status,
        })
    });

    type Kind = core::Pod;
    type Spec = Spec;
    type Status = Status;
    type Record = Self;

    fn decode(pod: Partial<Self>, pools: &mut Pools) -> Self {
        let is_mirror = pod.annotation("kubernetes.io/config.mirror").is_some();
        let ports = tcp_ports(&pod.spec, pools);
        let requests = requests::by_container(&pod.spec, pools);
        let needs = Needs {
            enforcement: pod.annotation(marks::NODE_AFFINITY).map(Into::into),
            wants_surge: pod.annotation(marks::SURGE).is_some_and(is_true),
            ..needs::needs(pod.namespace(), &pod.spec, &pod.status, pools)
        };
        Self {
            requests: pools.requests(&requests),
            needs: pools.needs(&needs),
            owner: pod.controller().map(|it| pools.owner(&it.kind, &it.name)),
            is_mirror,
            scheduling: scheduling(&pod),
            mobility: mobility::mobility(&pod),
            readiness: readiness(&pod.status.conditions),
            created: (pod.metadata.creation_timestamp.as_ref())
                .map_or_else(WallTime::default, |it| it.0.into()),
            deletion: deletion(&pod.metadata),
            ip: pod.status.pod_ip.parse().ok(),
            ports: pools.ports(&ports),
            hint: pod.scrape_hint().map(|hint| pools.hint(&hint)),
            namespace: pools.name(pod.namespace()),
            name: pod.name().into(),
            uid: pod.uid().into(),
            labels: pools.labels(pod.metadata.labels.as_ref()),
            node: (!pod.spec.node_name.is_empty()).then(|| pools.name(&pod.spec.node_name)),
            phase: pod.status.phase.as_str().into(),
            admitted: pod
                .status
                .start_time
                .and_then(Time::wall)
                .filter(|_| !is_mirror),
            running: running_containers(&pod.spec, &pod.status)
                .map(|(name, started)| RunningContainer {
                    name: pools.name(name),
                    started,
                })
                .collect(),
        }
    }
}

fn scheduling(pod: &Partial<Pod>) -> Scheduling {
    let is = |reason| {
        pod.spec.node_name.is_empty() && has_reason(&pod.status.conditions, "PodScheduled", reason)
    };
    if is("SchedulingGated") {
        Scheduling::Gated
    } else if is("Unschedulable") && pod.status.nominated_node_name.is_empty() {
        Scheduling::Refused
    } else {
        Scheduling::Queued
    }
}

fn deletion(metadata: &ObjectMeta) -> Option<Box<Deletion>> {
    Some(Box::new(Deletion {
        at: metadata.deletion_timestamp.as_ref()?.0.into(),
        grace: seconds(metadata.deletion_grace_period_seconds.unwrap_or(0)),
    }))
}

/// YAML 1.1 tools have several ways to write it.
fn is_true(text: &str) -> bool {
    let word = bare(text);
    ["true", "yes", "on", "1"]
        .iter()
        .any(|it| word.eq_ignore_ascii_case(it))
}

fn tcp_ports(spec: &Spec, pools: &mut Pools) -> Vec<Port> {
    let ports = spec.long_lived().flat_map(|container| &container.ports);
    let tcp = ports.filter(|port| port.protocol() == "TCP");
    let slim = |port: &wire::Port| {
        let name = (!port.name.is_empty()).then(|| pools.name(&port.name));
        Some(Port {
            name,
            target: port.in_container.try_into().ok()?,
        })
    };
    tcp.filter_map(slim).collect()
}

/// A long-lived container with no status counts as running, so that the pod is not served
/// without it.
fn running_containers<'a>(
    spec: &'a Spec,
    status: &'a Status,
) -> impl Iterator<Item = (&'a str, Option<WallTime>)> {
    let statuses = status.containers();
    let reported = statuses.clone().filter_map(|it| {
        Some((
            it.name.as_str(),
            it.state.running.as_ref()?.started_at.and_then(Time::wall),
        ))
    });
    let unreported = spec
        .long_lived()
        .filter(move |container| statuses.clone().all(|it| it.name != container.name))
        .map(|container| (container.name.as_str(), None));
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
        let names: Vec<&str> = pod.running.iter().map(|it| &*it.name).collect();
        assert_eq!(names, ["main", "proxy", "unreported"]);
    }
}
