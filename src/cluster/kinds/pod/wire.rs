//! The fields of the API's Pod that Plimsoll reads, in JSON and in protobuf.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

use super::{
    present::Present,
    wire_rules::{Affinity, Spread, Toleration},
};
use crate::cluster::decode::{
    condition::Condition,
    metadata::{Metadata, Time},
};

pub type ResourceList = BTreeMap<String, Quantity>;

#[derive(Message)]
pub struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: Metadata,
    #[prost(message, required, tag = "2")]
    pub spec: Spec,
    #[prost(message, required, tag = "3")]
    pub status: Status,
}

#[derive(Clone, PartialEq, Deserialize, Message)]
#[serde(transparent)]
pub struct Quantity {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[prost(message, repeated, tag = "1")]
    pub volumes: Vec<Volume>,
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<Container>,
    #[prost(int64, optional, tag = "4")]
    pub termination_grace_period_seconds: Option<i64>,
    #[prost(btree_map = "string, string", tag = "7")]
    pub node_selector: BTreeMap<String, String>,
    #[prost(string, tag = "10")]
    pub node_name: String,
    #[prost(message, required, tag = "18")]
    pub affinity: Affinity,
    #[prost(message, repeated, tag = "20")]
    pub init_containers: Vec<Container>,
    #[prost(message, repeated, tag = "22")]
    pub tolerations: Vec<Toleration>,
    #[prost(int32, tag = "25")]
    pub priority: i32,
    #[prost(btree_map = "string, message", tag = "32")]
    pub overhead: ResourceList,
    #[prost(message, repeated, tag = "33")]
    pub topology_spread_constraints: Vec<Spread>,
    #[prost(message, repeated, tag = "39")]
    pub resource_claims: Vec<Present>,
    #[prost(message, required, tag = "40")]
    pub resources: Requirements,
}

impl Spec {
    /// The containers that are meant to keep running: the regular ones, and sidecars.
    pub fn long_lived(&self) -> impl Iterator<Item = &Container> {
        let sidecars = self.init_containers.iter().filter(|it| it.is_sidecar());
        self.containers.iter().chain(sidecars)
    }
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "6")]
    pub ports: Vec<Port>,
    #[prost(message, required, tag = "8")]
    pub resources: Requirements,
    #[prost(string, tag = "24")]
    restart_policy: String,
}

impl Container {
    /// Has a meaning only for an init container.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct Port {
    #[prost(string, tag = "1")]
    pub name: String,
    #[serde(rename = "hostPort")]
    #[prost(int32, tag = "2")]
    pub on_host: i32,
    #[serde(rename = "containerPort")]
    #[prost(int32, tag = "3")]
    pub in_container: i32,
    #[prost(string, tag = "4")]
    protocol: String,
    #[serde(rename = "hostIP")]
    #[prost(string, tag = "5")]
    pub host_ip: String,
}

impl Port {
    pub fn protocol(&self) -> &str {
        if self.protocol.is_empty() {
            "TCP"
        } else {
            &self.protocol
        }
    }
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct Requirements {
    #[prost(btree_map = "string, message", tag = "2")]
    pub requests: ResourceList,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct Volume {
    #[prost(string, tag = "1")]
    pub name: String,
    #[serde(flatten)]
    #[prost(message, required, tag = "2")]
    pub source: VolumeSource,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSource {
    #[prost(message, optional, tag = "1")]
    pub host_path: Option<Present>,
    #[prost(message, optional, tag = "2")]
    pub empty_dir: Option<EmptyDir>,
    #[prost(message, optional, tag = "10")]
    pub persistent_volume_claim: Option<Present>,
    #[prost(message, optional, tag = "29")]
    pub ephemeral: Option<Present>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct EmptyDir {
    #[prost(string, tag = "1")]
    pub medium: String,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[prost(string, tag = "1")]
    pub phase: String,
    #[prost(message, repeated, tag = "2")]
    pub conditions: Vec<Condition>,
    #[serde(rename = "podIP")]
    #[prost(string, tag = "6")]
    pub pod_ip: String,
    #[prost(message, optional, tag = "7")]
    pub start_time: Option<Time>,
    #[prost(message, repeated, tag = "8")]
    container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    init_container_statuses: Vec<ContainerStatus>,
    #[prost(string, tag = "11")]
    pub nominated_node_name: String,
    #[prost(message, repeated, tag = "13")]
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

impl Status {
    pub fn containers(&self) -> impl Iterator<Item = &ContainerStatus> + Clone {
        (self.container_statuses.iter())
            .chain(&self.init_container_statuses)
            .chain(&self.ephemeral_container_statuses)
    }
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub state: State,
    #[prost(btree_map = "string, message", tag = "10")]
    pub allocated_resources: ResourceList,
    #[prost(message, optional, tag = "11")]
    pub resources: Option<Requirements>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct State {
    #[prost(message, optional, tag = "2")]
    pub running: Option<Running>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct Running {
    #[prost(message, optional, tag = "1")]
    pub started_at: Option<Time>,
}
