//! The fields of the API's Pod that Plimsoll reads.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as core;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    cluster::condition::Condition,
    model::{Phase, WallTime},
};

pub type ResourceList = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_name: Option<String>,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: Requirements,
    pub overhead: ResourceList,
    pub node_selector: BTreeMap<String, String>,
    pub affinity: Affinity,
    pub tolerations: Vec<core::Toleration>,
    pub topology_spread_constraints: Vec<Spread>,
    pub volumes: Vec<Volume>,
    pub resource_claims: Vec<IgnoredAny>,
    pub priority: i32,
    pub termination_grace_period_seconds: Option<i64>,
}

impl Spec {
    /// The containers that are meant to keep running: the regular ones, and sidecars.
    pub fn long_lived(&self) -> impl Iterator<Item = &Container> {
        let sidecars = self.init_containers.iter().filter(|it| it.is_sidecar());
        self.containers.iter().chain(sidecars)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    restart_policy: Option<String>,
    pub ports: Vec<core::ContainerPort>,
    pub resources: Requirements,
}

impl Container {
    /// Has a meaning only for an init container.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub requests: ResourceList,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(rename = "nodeAffinity")]
    pub to_nodes: Rules<Option<core::NodeSelector>>,
    #[serde(rename = "podAffinity")]
    pub to_pods: Rules<Vec<IgnoredAny>>,
    #[serde(rename = "podAntiAffinity")]
    pub against_pods: Rules<Vec<core::PodAffinityTerm>>,
}

/// Preferred rules only score nodes, and are not read.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Rules<T> {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: T,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    pub when_unsatisfiable: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Volume {
    pub persistent_volume_claim: Option<IgnoredAny>,
    pub ephemeral: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Phase,
    pub start_time: Option<WallTime>,
    #[serde(rename = "podIP")]
    pub pod_ip: String,
    pub conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

impl Status {
    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> + Clone {
        (self.container_statuses.iter())
            .chain(&self.init_container_statuses)
            .chain(&self.ephemeral_container_statuses)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    pub state: State,
    pub allocated_resources: Option<ResourceList>,
    pub resources: Option<Requirements>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct State {
    pub running: Option<Running>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Running {
    pub started_at: Option<WallTime>,
}
