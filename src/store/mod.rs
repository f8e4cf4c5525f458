//! Samples in memory: each node's last scrape, and the usage worked out from it.

mod snapshot;
mod track;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::RwLock;
pub use snapshot::{NodeReadings, PodUsage};
pub use track::{Reading, Usage};

use self::{snapshot::Snapshot, track::Rules};
use crate::model::{Name, Nanocores, Node, Pod};

/// The longest that a healthy kubelet goes on repeating one sample.
const KUBELET_REFRESH: Duration = Duration::from_secs(30);

pub struct Store {
    resolution: Duration,
    nodes: RwLock<HashMap<Name, Arc<Slot>>>,
}

/// Where one node's scrapes are published. A snapshot is replaced whole, never edited.
type Slot = RwLock<Arc<Snapshot>>;

/// The right to publish one node's scrapes.
pub struct NodeWriter {
    slot: Arc<Slot>,
    resolution: Duration,
}

impl Store {
    pub fn new(resolution: Duration) -> Self {
        Self {
            resolution,
            nodes: RwLock::default(),
        }
    }

    /// Starts a node afresh. What an earlier writer publishes from now on is never seen.
    pub fn add_node(&self, node: Name) -> NodeWriter {
        let slot = Arc::<Slot>::default();
        self.nodes.write().insert(node, slot.clone());
        NodeWriter {
            slot,
            resolution: self.resolution,
        }
    }

    pub fn remove_node(&self, node: &str) {
        self.nodes.write().remove(node);
    }

    pub fn node_usage(&self, node: &str, now: Instant) -> Option<Usage> {
        self.snapshot(node)?
            .node_usage(now, max_age(self.resolution))
    }

    /// `None` unless the pod runs and each of its running containers has a current value.
    pub fn pod_usage(&self, pod: &Pod, now: Instant) -> Option<PodUsage> {
        self.snapshot(pod.node.as_ref()?)?
            .pod_usage(pod, now, max_age(self.resolution))
    }

    fn snapshot(&self, node: &str) -> Option<Arc<Snapshot>> {
        Some(self.nodes.read().get(node)?.read().clone())
    }
}

impl NodeWriter {
    pub fn publish(&self, node: &Node, readings: &NodeReadings, now: Instant) {
        let rules = Rules {
            resolution: self.resolution,
            max_age: max_age(self.resolution),
            // Twice the capacity leaves room for jitter between a counter and its timestamp.
            max_cpu: node
                .cpu_capacity
                .map_or(Nanocores(4096 * 1_000_000_000), |all| all + all),
        };
        let previous = self.slot.read().clone();
        *self.slot.write() = Arc::new(previous.advance(readings, now, &rules));
    }

    /// Whether the node or a container has one sample, and needs a second to have a rate.
    pub fn awaits_rates(&self) -> bool {
        self.slot.read().awaits_rates()
    }
}

/// How long after it was first seen a sample is served: enough to ride out one failed scrape.
fn max_age(resolution: Duration) -> Duration {
    resolution * 2 + KUBELET_REFRESH
}
