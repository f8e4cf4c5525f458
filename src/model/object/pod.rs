//! What Plimsoll keeps of a Pod.

use std::{net::IpAddr, sync::Arc, time::Duration};

use crate::model::{Labels, Name, Needs, Requests, Uid, WallTime, custom::ScrapeHint};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub labels: Labels,
    pub node: Option<Name>,
    pub phase: Phase,
    /// When the kubelet took the pod on, by the node's clock. Unknown for a mirror pod, whose
    /// containers can be older than the object.
    pub admitted: Option<WallTime>,
    /// Sidecars and debug containers included; finished init containers are not.
    pub running: Box<[RunningContainer]>,
    pub readiness: Option<Readiness>,
    /// By the API server's clock, in whole seconds.
    pub created: WallTime,
    pub deletion: Option<Box<Deletion>>,
    pub requests: Arc<Requests>,
    pub needs: Arc<Needs>,
    /// The object that controls it.
    pub owner: Option<Arc<Owner>>,
    /// Whether it only stands for a pod that the kubelet runs from a file.
    pub is_mirror: bool,
    pub scheduling: Scheduling,
    pub mobility: Mobility,
    pub ip: Option<IpAddr>,
    pub ports: Arc<[Port]>,
    /// From the `prometheus.io` annotations.
    pub hint: Option<Arc<ScrapeHint>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub kind: Name,
    pub name: Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deletion {
    /// The end of the grace period.
    pub at: WallTime,
    pub grace: Duration,
}

/// Where a pod that has no node stands with the scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scheduling {
    /// It has not been tried yet, or room is being made for it by preemption.
    #[default]
    Queued,
    Gated,
    /// It is marked `Unschedulable`.
    Refused,
}

/// Whether a pod may be evicted for the sake of a smaller cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mobility {
    #[default]
    Unstated,
    Safe,
    Unsafe,
    /// Nothing is stated, and it has a volume on the node's disk.
    HasLocalData,
}

/// The Ready condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Readiness {
    /// `None` when it is unknown.
    pub is_ready: Option<bool>,
    pub since: WallTime,
}

impl Pod {
    pub fn is_terminating(&self) -> bool {
        self.deletion.is_some()
    }

    /// When a quota stops counting a pod that is being deleted, gone or not. The deletion time is
    /// already the end of the grace period, and a quota waits as long again.
    pub fn overdue_at(&self) -> Option<WallTime> {
        self.deletion.as_ref().map(|it| it.at + it.grace)
    }

    /// Whether it ends with its node, and is not replaced on another.
    pub fn belongs_to_its_node(&self) -> bool {
        self.is_mirror || self.is_owned_by("DaemonSet")
    }

    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner.as_ref().is_some_and(|it| &*it.kind == kind)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Whether a quota counts its requests.
    pub fn is_charged(&self, now: WallTime) -> bool {
        !self.has_ended() && self.overdue_at().is_none_or(|at| now <= at)
    }

    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Running && self.readiness.is_some_and(|it| it.is_ready == Some(true))
    }

    /// `None` unless the pod takes traffic.
    pub fn ready_since(&self) -> Option<WallTime> {
        self.readiness
            .filter(|_| self.is_ready() && !self.is_terminating())
            .map(|it| it.since)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunningContainer {
    pub name: Name,
    /// By the node's clock.
    pub started: Option<WallTime>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

impl From<&str> for Phase {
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
