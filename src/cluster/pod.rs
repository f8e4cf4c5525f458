//! From the API's Pod to the slim one.

use k8s_openapi::api::core::v1 as core;
use serde::Deserialize;

use super::{
    Record,
    condition::{Condition, readiness},
    decode::{Decode, Partial},
    pool::Pools,
};
use crate::model::{
    Milli, Name, Phase, Pod, Request, Requests, RunningContainer, WallTime, custom::Port,
};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    node_name: Option<String>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Resources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    restart_policy: Option<String>,
    ports: Vec<core::ContainerPort>,
    resources: Resources,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    phase: Phase,
    start_time: Option<WallTime>,
    #[serde(rename = "podIP")]
    pod_ip: String,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    state: State,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct State {
    running: Option<Running>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    started_at: Option<WallTime>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Resources {
    requests: Amounts,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Amounts {
    cpu: Option<String>,
    memory: Option<String>,
}

impl Resources {
    fn request(&self) -> Request {
        let amount = |text: Option<&str>| text?.parse().ok().map(Milli::from_quantity);
        Request {
            cpu: amount(self.requests.cpu.as_deref()),
            memory: amount(self.requests.memory.as_deref()),
        }
    }
}

impl Spec {
    /// The containers that are meant to keep running: the regular ones, and sidecars.
    fn long_lived(&self) -> impl Iterator<Item = &Container> {
        let is_sidecar = |it: &&Container| it.restart_policy.as_deref() == Some("Always");
        self.containers
            .iter()
            .chain(self.init_containers.iter().filter(is_sidecar))
    }

    fn tcp_ports(&self, pools: &mut Pools) -> Vec<Port> {
        let ports = self.long_lived().flat_map(|container| &container.ports);
        let tcp = ports.filter(|port| port.protocol.as_deref().is_none_or(|it| it == "TCP"));
        let slim = |port: &core::ContainerPort| {
            let name = port.name.as_deref().map(|name| pools.name(name));
            Some(Port {
                name,
                target: port.container_port.try_into().ok()?,
            })
        };
        tcp.filter_map(slim).collect()
    }
}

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
    type Kind = core::Pod;
    type Spec = Spec;
    type Status = Status;
    type Record = Self;

    fn decode(pod: Partial<Self>, pools: &mut Pools) -> Self {
        let is_mirror = pod.annotation("kubernetes.io/config.mirror").is_some();
        let ports = pod.spec.tcp_ports(pools);
        let containers = pod
            .spec
            .long_lived()
            .map(|it| (pools.name(&it.name), it.resources.request()))
            .collect();
        Self {
            requests: pools.requests(&Requests {
                containers,
                pod: pod.spec.resources.request(),
            }),
            readiness: readiness(&pod.status.conditions),
            is_terminating: pod.metadata.deletion_timestamp.is_some(),
            ip: pod.status.pod_ip.parse().ok(),
            ports: pools.ports(&ports),
            hint: pod.scrape_hint().map(|hint| pools.hint(&hint)),
            namespace: pools.name(pod.namespace()),
            name: pod.name().into(),
            uid: pod.uid().into(),
            labels: pools.labels(pod.metadata.labels.as_ref()),
            node: pod.spec.node_name.as_deref().map(|node| pools.name(node)),
            phase: pod.status.phase,
            admitted: pod.status.start_time.filter(|_| !is_mirror),
            running: running_containers(&pod.spec, &pod.status)
                .map(|(name, started)| RunningContainer {
                    name: pools.name(name),
                    started,
                })
                .collect(),
        }
    }
}

/// A long-lived container with no status counts as running, so that the pod is not served
/// without it.
fn running_containers<'a>(
    spec: &'a Spec,
    status: &'a Status,
) -> impl Iterator<Item = (&'a str, Option<WallTime>)> {
    let statuses = (status.container_statuses.iter())
        .chain(&status.init_container_statuses)
        .chain(&status.ephemeral_container_statuses);
    let reported = statuses
        .clone()
        .filter_map(|it| Some((it.name.as_str(), it.state.running.as_ref()?.started_at)));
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
    use crate::cluster::decode::from_json;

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
