//! Which pods a drain evicts, and in which order.

use std::time::Duration;

use super::DrainConfig;
use crate::model::{Pod, TaintEffect, WallTime, keys};

const NAME_LABEL: &str = "app.kubernetes.io/name";
/// The priority of `system-node-critical`. No user-defined class can have it.
const NODE_CRITICAL_PRIORITY: i32 = 2_000_001_000;
/// How long after a drain starts the scheduler may still not know of it.
const SCHEDULER_LAG: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EvictionTier {
    Regular,
    /// `kube-system` and DaemonSet pods, which regular pods depend on until they stop.
    System,
    /// Plimsoll's server.
    Plimsoll,
}

impl EvictionTier {
    pub const ALL: [Self; 3] = [Self::Regular, Self::System, Self::Plimsoll];
}

/// `None` for a pod that a drain does not evict.
pub fn eviction_tier(pod: &Pod, config: &DrainConfig) -> Option<EvictionTier> {
    let is_daemon = pod.has_controller_kind("DaemonSet");
    let is_named = |(namespace, name): &(_, _)| pod.namespace == *namespace && pod.name == *name;
    if pod.is_mirror
        || is_plimsoll_pod(pod, config, "plimsoll-agent")
        || (is_daemon && pod.constraints.priority >= NODE_CRITICAL_PRIORITY)
        || config.excluded.iter().any(is_named)
    {
        None
    } else if is_plimsoll_server(pod, config) {
        Some(EvictionTier::Plimsoll)
    } else if is_daemon || &*pod.namespace == "kube-system" {
        Some(EvictionTier::System)
    } else {
        Some(EvictionTier::Regular)
    }
}

pub fn is_plimsoll_server(pod: &Pod, config: &DrainConfig) -> bool {
    is_plimsoll_pod(pod, config, "plimsoll")
}

fn is_plimsoll_pod(pod: &Pod, config: &DrainConfig, name: &str) -> bool {
    pod.namespace == config.own_namespace && pod.labels.get(NAME_LABEL) == Some(name)
}

/// Such a pod was placed in spite of the drain. If it were evicted, so would its replacement be.
pub(super) fn was_created_during_drain(pod: &Pod, started: WallTime) -> bool {
    let mut tolerations = pod.constraints.tolerations.iter();
    if tolerations.any(|it| it.tolerates(keys::TERMINATING_TAINT, "", TaintEffect::NoSchedule)) {
        pod.created >= started
    } else {
        pod.created >= started + SCHEDULER_LAG
    }
}
