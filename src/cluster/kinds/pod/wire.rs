//! The fields of the API's Pod that Plimsoll reads, in JSON and in protobuf.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

use super::{
    present::IgnoredFieldContent,
    wire_scheduling::{Affinity, Toleration, TopologySpreadConstraint},
};
use crate::cluster::decode::{
    condition::Condition,
    metadata::{WireMetadata, WireTime},
};

pub type ResourceList = BTreeMap<String, Quantity>;

#[derive(Message)]
pub struct Pod {
    #[prost(message, required, tag = "1")]
    pub metadata: WireMetadata,
    #[prost(message, required, tag = "2")]
    pub spec: PodSpec,
    #[prost(message, required, tag = "3")]
    pub status: PodStatus,
}

#[derive(Clone, PartialEq, Deserialize, Message)]
#[serde(transparent)]
pub struct Quantity {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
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
    pub topology_spread_constraints: Vec<TopologySpreadConstraint>,
    #[prost(message, repeated, tag = "39")]
    pub resource_claims: Vec<PodResourceClaim>,
    #[prost(message, required, tag = "40")]
    pub resources: ResourceRequirements,
}

impl PodSpec {
    pub fn app_and_sidecars(&self) -> impl Iterator<Item = &Container> {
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
    pub ports: Vec<ContainerPort>,
    #[prost(message, required, tag = "8")]
    pub resources: ResourceRequirements,
    #[prost(string, tag = "24")]
    restart_policy: String,
    #[prost(message, repeated, tag = "25")]
    restart_policy_rules: Vec<ContainerRestartRule>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct ContainerRestartRule {
    #[prost(string, tag = "1")]
    action: String,
}

impl Container {
    /// This is meaningful only for an init container.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }

    pub fn may_restart_all_containers(&self) -> bool {
        (self.restart_policy_rules.iter()).any(|it| it.action == "RestartAllContainers")
    }
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct ContainerPort {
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

impl ContainerPort {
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
pub struct ResourceRequirements {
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
    pub host_path: Option<IgnoredFieldContent>,
    #[prost(message, optional, tag = "2")]
    pub empty_dir: Option<EmptyDir>,
    #[prost(message, optional, tag = "3")]
    gce_persistent_disk: Option<IgnoredFieldContent>,
    #[prost(message, optional, tag = "4")]
    aws_elastic_block_store: Option<IgnoredFieldContent>,
    #[prost(message, optional, tag = "8")]
    iscsi: Option<IgnoredFieldContent>,
    #[prost(message, optional, tag = "10")]
    pub persistent_volume_claim: Option<ClaimVolumeSource>,
    #[prost(message, optional, tag = "22")]
    azure_disk: Option<IgnoredFieldContent>,
    #[prost(message, optional, tag = "29")]
    pub ephemeral: Option<IgnoredFieldContent>,
}

impl VolumeSource {
    pub fn is_inline_disk(&self) -> bool {
        [
            self.gce_persistent_disk,
            self.aws_elastic_block_store,
            self.iscsi,
            self.azure_disk,
        ]
        .iter()
        .any(Option::is_some)
    }
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimVolumeSource {
    #[prost(string, tag = "1")]
    pub claim_name: String,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct PodResourceClaim {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, optional, tag = "3")]
    pub resource_claim_name: Option<String>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct PodResourceClaimStatus {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, optional, tag = "2")]
    pub resource_claim_name: Option<String>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct EmptyDir {
    #[prost(string, tag = "1")]
    pub medium: String,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    #[prost(string, tag = "1")]
    pub phase: String,
    #[prost(message, repeated, tag = "2")]
    pub conditions: Vec<Condition>,
    #[serde(rename = "podIP")]
    #[prost(string, tag = "6")]
    pub pod_ip: String,
    #[prost(message, optional, tag = "7")]
    pub start_time: Option<WireTime>,
    #[prost(message, repeated, tag = "8")]
    container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    init_container_statuses: Vec<ContainerStatus>,
    #[prost(string, tag = "11")]
    pub nominated_node_name: String,
    #[prost(message, repeated, tag = "13")]
    ephemeral_container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "15")]
    pub resource_claim_statuses: Vec<PodResourceClaimStatus>,
    #[prost(btree_map = "string, message", tag = "19")]
    pub allocated_resources: ResourceList,
    #[prost(message, optional, tag = "20")]
    pub resources: Option<ResourceRequirements>,
}

impl PodStatus {
    pub fn all_container_statuses(&self) -> impl Iterator<Item = &ContainerStatus> + Clone {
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
    pub state: ContainerState,
    #[serde(rename = "containerID")]
    #[prost(string, tag = "8")]
    pub container_id: String,
    #[prost(btree_map = "string, message", tag = "10")]
    pub allocated_resources: ResourceList,
    #[prost(message, optional, tag = "11")]
    pub resources: Option<ResourceRequirements>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default)]
pub struct ContainerState {
    #[prost(message, optional, tag = "2")]
    pub running: Option<ContainerStateRunning>,
}

#[derive(Clone, Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStateRunning {
    #[prost(message, optional, tag = "1")]
    pub started_at: Option<WireTime>,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A length-delimited field.
    fn field(number: usize, content: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for varint in [number * 8 + 2, content.len()] {
            prost::encode_length_delimiter(varint, &mut bytes).unwrap();
        }
        bytes.extend_from_slice(content);
        bytes
    }

    /// The lab's API server is too old to send these fields.
    #[test]
    fn the_size_of_a_whole_pod_is_read_from_protobuf() {
        let cpu = |amount: &[u8]| [field(1, b"cpu"), field(2, &field(1, amount))].concat();
        let status = [field(19, &cpu(b"2")), field(20, &field(2, &cpu(b"3")))].concat();
        let status = Pod::decode(field(3, &status).as_slice()).unwrap().status;
        assert_eq!(status.allocated_resources["cpu"].text, "2");
        assert_eq!(status.resources.unwrap().requests["cpu"].text, "3");
    }

    #[test]
    fn restart_rules_are_read_from_protobuf() {
        let container = field(25, &field(1, b"RestartAllContainers"));
        let pod = Pod::decode(field(2, &field(2, &container)).as_slice()).unwrap();
        assert!(pod.spec.containers[0].may_restart_all_containers());
    }
}
