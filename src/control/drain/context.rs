//! What all drains share.

use std::{sync::Arc, time::Duration};

use tokio::sync::{Notify, Semaphore};

use super::metrics::DrainMetrics;
use crate::{
    cluster::{
        Cache, ClusterCache, ControllerGate, EventRecorder, EvictionClient, NodeClient,
        SurgeClient, UncachedReader,
    },
    model::{Name, Node, Pod, WallTime},
    policy::drain::DrainConfig,
};

/// A whole fleet can get its notices at once. The rest wait here and not in the write queue, so
/// that a pod's grace period is worked out right before its request is sent.
const MAX_REQUESTS: usize = 40;
/// The wall clock can be stepped during a wait of weeks.
const LONGEST_SLEEP: Duration = Duration::from_mins(1);

pub struct DrainController {
    pub(super) nodes: Arc<Cache<Node>>,
    pub(super) pods: Arc<Cache<Pod>>,
    pub(super) client: Arc<dyn DrainClient>,
    pub(super) gate: ControllerGate,
    pub(super) rules: DrainConfig,
    /// The pod that this process runs in.
    pub(super) own_pod: Option<Name>,
    pub(super) metrics: DrainMetrics,
    pub(super) request_permits: Semaphore,
    /// Notified when a drain may have left detached pods behind.
    pub(super) reattach_needed: Notify,
}

pub trait DrainClient:
    NodeClient + EvictionClient + SurgeClient + UncachedReader + EventRecorder
{
}

impl<T: NodeClient + EvictionClient + SurgeClient + UncachedReader + EventRecorder> DrainClient
    for T
{
}

impl DrainController {
    pub fn new(
        cache: &ClusterCache,
        client: Arc<dyn DrainClient>,
        gate: ControllerGate,
        rules: DrainConfig,
        own_pod: Option<Name>,
        metrics: DrainMetrics,
    ) -> Self {
        Self {
            nodes: cache.nodes.clone(),
            pods: cache.pods.clone(),
            client,
            // A machine ends on time, so a drain goes on with the pods that it knows.
            gate: gate.with_required_watches([&cache.nodes.status]),
            rules,
            own_pod,
            metrics,
            request_permits: Semaphore::new(MAX_REQUESTS),
            reattach_needed: Notify::new(),
        }
    }
}

/// It may be shorter than the time that is left.
pub fn delay_until(time: WallTime) -> Duration {
    time.since(WallTime::now()).min(LONGEST_SLEEP)
}
