//! The cached fields of a Pod.

use std::{hint::black_box, net::IpAddr, num::NonZeroU64, sync::Arc, time::Duration};

use crate::model::{
    Labels, Name, PodClaims, PodRequests, ReadyCondition, SchedulingConstraints, Uid, WallTime,
    custom::ScrapeConfig,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub labels: Labels,
    pub node: Option<Name>,
    pub phase: PodPhase,
    /// When the kubelet admitted the pod, by the node's clock. It is unknown for a mirror pod, whose
    /// containers can be older than the object.
    pub start_time: Option<WallTime>,
    /// Sidecars and debug containers included; finished init containers are not.
    pub running_containers: Box<[RunningContainer]>,
    pub readiness: Option<ReadyCondition>,
    /// By the API server's clock, in whole seconds.
    pub created: WallTime,
    pub deletion: Option<Box<PodDeletion>>,
    pub requests: Arc<PodRequests>,
    pub constraints: Arc<SchedulingConstraints>,
    pub claims: Option<Box<PodClaims>>,
    pub owner: Option<Arc<ControllerRef>>,
    pub is_mirror: bool,
    pub scheduling: SchedulingStatus,
    pub safe_to_evict: SafeToEvict,
    pub ip: Option<IpAddr>,
    pub ports: Arc<[Port]>,
    /// From the `prometheus.io` annotations.
    pub scrape_config: Option<Arc<ScrapeConfig>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ControllerRef {
    pub kind: Name,
    pub name: Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PodDeletion {
    /// The end of the grace period.
    pub at: WallTime,
    pub grace: Duration,
}

/// The scheduler's status for a pod that has no node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SchedulingStatus {
    /// The scheduler has not tried it yet, or is preempting other pods for it.
    #[default]
    Queued,
    Gated,
    Unschedulable,
}

/// Whether a pod may be evicted for a scale-down, by cluster-autoscaler's annotation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SafeToEvict {
    #[default]
    Unset,
    Yes,
    No,
    /// The annotation is unset, and the pod has a volume on the node's disk.
    HasLocalStorage,
}

impl Pod {
    /// Loads into the CPU's cache what scrapes and lists read of these pods. The cache misses of a loop
    /// this short overlap, whereas a loop that does the work waits for each in turn.
    pub fn prefetch(pods: &[Arc<Self>]) {
        for pod in pods {
            let containers = &pod.running_containers;
            black_box((
                (Arc::strong_count(pod), pod.start_time, pod.phase),
                (pod.name.as_bytes().last().copied(), pod.namespace.len()),
                containers.first().map(|it| it.name.len()),
                containers.last().map(|it| it.started),
            ));
        }
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion.is_some()
    }

    /// When a quota stops counting a terminating pod, even if it still exists. The deletion time is
    /// already the end of the grace period, and a quota waits as long again.
    pub fn quota_release_time(&self) -> Option<WallTime> {
        self.deletion.as_ref().map(|it| it.at + it.grace)
    }

    /// Such a pod ends with its node, and is not replaced on another.
    pub fn is_daemon_or_mirror(&self) -> bool {
        self.is_mirror || self.has_controller_kind("DaemonSet")
    }

    pub fn has_controller_kind(&self, kind: &str) -> bool {
        self.owner.as_ref().is_some_and(|it| &*it.kind == kind)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    pub fn counts_toward_quota(&self, now: WallTime) -> bool {
        !self.is_finished() && self.quota_release_time().is_none_or(|at| now <= at)
    }

    pub fn is_ready(&self) -> bool {
        self.phase == PodPhase::Running
            && self.readiness.is_some_and(|it| it.is_ready == Some(true))
    }

    /// `None` unless the pod is Ready and not terminating.
    pub fn ready_since(&self) -> Option<WallTime> {
        self.readiness
            .filter(|_| self.is_ready() && !self.is_terminating())
            .map(|it| it.since)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunningContainer {
    pub name: Name,
    pub id: Option<ContainerId>,
    /// By the node's clock.
    pub started: Option<WallTime>,
}

/// The first 64 bits of the runtime's id, which tell the containers of one node apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId(pub NonZeroU64);

impl ContainerId {
    /// Reads an id of 64 hexadecimal digits.
    pub fn from_hex(digits: &str) -> Option<Self> {
        let is_id = digits.len() == 64 && digits.bytes().all(|it| it.is_ascii_hexdigit());
        let bits = u64::from_str_radix(digits.get(..16).filter(|_| is_id)?, 16).ok()?;
        NonZeroU64::new(bits).map(Self)
    }

    /// Reads a pod status's `containerID`, such as `containerd://…`.
    pub fn from_status(text: &str) -> Option<Self> {
        Self::from_hex(text.split_once("://")?.1)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

impl From<&str> for PodPhase {
    fn from(text: &str) -> Self {
        match text {
            "" | "Pending" => Self::Pending,
            "Running" => Self::Running,
            "Succeeded" => Self::Succeeded,
            "Failed" => Self::Failed,
            _ => Self::Unknown,
        }
    }
}

/// A TCP port of a container or, with a `PortRef`, of a Service.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port<T = u16> {
    pub name: Option<Name>,
    pub target: T,
}
