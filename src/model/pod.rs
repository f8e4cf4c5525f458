//! What Plimsoll keeps of a Pod.

use serde::Deserialize;

use super::{Labels, Name, Uid, WallTime};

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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunningContainer {
    pub name: Name,
    /// By the node's clock.
    pub started: Option<WallTime>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}
