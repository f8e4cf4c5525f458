//! The messages between an agent and the server. A container's id is a [`ContainerId`]'s bits.

use std::num::NonZeroU64;

use prost::Message;

use crate::model::ContainerId;

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct AgentCredentials {
    /// A ServiceAccount token that is bound to the agent's pod.
    #[prost(string, tag = "1")]
    pub token: String,
}

/// It replaces the request before it.
#[derive(Clone, PartialEq, Message)]
pub struct WatchRequest {
    #[prost(fixed64, repeated, tag = "1")]
    pub container_ids: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct UsageReport {
    /// When the cgroups were read, by the node's clock.
    #[prost(int64, tag = "1")]
    pub unix_milliseconds: i64,
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<ContainerReport>,
    /// The watched containers that have no cgroup that can be read.
    #[prost(fixed64, repeated, tag = "3")]
    pub without_cgroup: Vec<u64>,
    /// Why no cgroup at all can be read.
    #[prost(string, tag = "4")]
    pub error: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct ContainerReport {
    #[prost(fixed64, tag = "1")]
    pub id: u64,
    /// The cgroup's CPU counter.
    #[prost(uint64, tag = "2")]
    pub cpu_nanoseconds: u64,
    /// How much of that it gained in the window.
    #[prost(uint64, tag = "3")]
    pub cpu_nanoseconds_in_window: u64,
    #[prost(uint32, tag = "4")]
    pub window_milliseconds: u32,
    #[prost(uint64, tag = "5")]
    pub working_set_bytes: u64,
}

impl WatchRequest {
    pub fn ids(&self) -> impl Iterator<Item = ContainerId> {
        (self.container_ids.iter()).filter_map(|it| NonZeroU64::new(*it).map(ContainerId))
    }
}
