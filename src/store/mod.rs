//! Samples in memory: each node's last scrape, and the usage worked out from it.

pub mod custom;
mod snapshot;
mod total;
mod track;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use jiff::SignedDuration;
use parking_lot::RwLock;
pub use snapshot::{NodeReadings, PodUsage};
use tokio::sync::watch;
pub use total::{Tally, TotalUsage};
pub use track::{Reading, Usage};

pub use self::track::KUBELET_REFRESH;
use self::{snapshot::Snapshot, track::Rules};
use crate::model::{
    Name, Nanocores, Node, NodeTargetStatus, Phase, Pod, ScrapeFault, TargetState, WallTime,
};

pub struct Store {
    pub custom: custom::CustomStore,
    resolution: Duration,
    nodes: RwLock<HashMap<Name, Arc<Slot>>>,
}

/// Where one node's scrapes are published.
type Slot = RwLock<Published>;

#[derive(Default)]
struct Published {
    /// Replaced whole, never edited.
    snapshot: Arc<Snapshot>,
    last_attempt: Option<Attempt>,
    clock_skew: Option<SignedDuration>,
    news: watch::Sender<()>,
}

pub struct Samples(Arc<Snapshot>);

#[derive(Clone)]
pub struct Attempt {
    pub ended: WallTime,
    pub took: Duration,
    pub fault: Option<ScrapeFault>,
}

pub struct Census {
    pub containers: usize,
    /// The age of the oldest sample that is still served.
    pub oldest_served: Duration,
}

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
            custom: custom::CustomStore::default(),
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

    pub fn resolution(&self) -> Duration {
        self.resolution
    }

    pub fn remove_node(&self, node: &str) {
        self.nodes.write().remove(node);
    }

    /// Changes with each scrape from now on, and closes when the node is removed.
    fn scrapes_of(&self, node: &str) -> Option<watch::Receiver<()>> {
        Some(self.nodes.read().get(node)?.read().news.subscribe())
    }

    /// The node's last scrape, which later ones do not change.
    pub fn samples(&self, node: &str) -> Option<Samples> {
        Some(Samples(
            self.nodes.read().get(node)?.read().snapshot.clone(),
        ))
    }

    pub fn node_usage(&self, node: &str, now: Instant) -> Option<Usage> {
        self.node_usage_in(&self.samples(node)?, now)
    }

    pub fn node_usage_in(&self, samples: &Samples, now: Instant) -> Option<Usage> {
        samples.0.node_usage(now, max_age(self.resolution))
    }

    /// `None` unless the pod runs and each of its running containers has a current value.
    pub fn pod_usage(&self, pod: &Pod, now: Instant) -> Option<PodUsage> {
        self.pod_usage_in(&self.samples(pod.node.as_ref()?)?, pod, now)
    }

    pub fn pod_usage_in(&self, samples: &Samples, pod: &Pod, now: Instant) -> Option<PodUsage> {
        samples.0.pod_usage(pod, now, max_age(self.resolution))
    }

    /// How scraping `node` goes. `pods` are those bound to it.
    pub fn node_status(&self, node: &str, pods: &[Arc<Pod>], now: Instant) -> NodeTargetStatus {
        let slot = self.nodes.read().get(node).cloned();
        let (attempt, skew) = slot
            .as_ref()
            .map(|slot| slot.read())
            .map_or((None, None), |it| (it.last_attempt.clone(), it.clock_skew));
        let fault = attempt.as_ref().and_then(|attempt| attempt.fault.as_ref());
        let running = pods.iter().filter(|pod| pod.phase == Phase::Running);
        NodeTargetStatus {
            state: match (slot, &attempt, fault) {
                (None, ..) => TargetState::NotSelected,
                (_, None, _) => TargetState::Pending,
                (.., Some(_)) => TargetState::Failing,
                _ if self.node_usage(node, now).is_some() => TargetState::Healthy,
                _ => TargetState::NoValue,
            },
            last_scrape: attempt.as_ref().map(|attempt| attempt.ended),
            duration_milliseconds: attempt
                .as_ref()
                .and_then(|it| it.took.as_millis().try_into().ok()),
            cause: fault.map(|fault| fault.cause),
            message: fault.map(ToString::to_string),
            fix: fault.map(|fault| fault.cause.kubelet_fix().to_owned()),
            clock_skew_seconds: skew.map(|skew| skew.as_secs()),
            running_pods: running.clone().count(),
            served_pods: running
                .filter(|pod| self.pod_usage(pod, now).is_some())
                .count(),
        }
    }

    pub fn census(&self, now: Instant) -> Census {
        let snapshots: Vec<_> = self
            .nodes
            .read()
            .values()
            .map(|slot| slot.read().snapshot.clone())
            .collect();
        let ages = snapshots
            .iter()
            .flat_map(|it| it.tracks())
            .map(|track| track.age(now));
        Census {
            containers: snapshots
                .iter()
                .map(|snapshot| snapshot.container_count())
                .sum(),
            oldest_served: ages
                .filter(|age| *age <= max_age(self.resolution))
                .max()
                .unwrap_or_default(),
        }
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
        let previous = self.slot.read().snapshot.clone();
        let snapshot = Arc::new(previous.advance(readings, now, &rules));
        let mut slot = self.slot.write();
        (slot.snapshot, slot.clock_skew) = (snapshot, readings.clock_skew);
        slot.news.send_replace(());
    }

    pub fn record(&self, attempt: Attempt) {
        self.slot.write().last_attempt = Some(attempt);
    }

    /// Whether the node or a container has one sample, and needs a second to have a rate.
    pub fn awaits_rates(&self) -> bool {
        self.slot.read().snapshot.awaits_rates()
    }
}

/// How long after it was first seen a sample is served: enough to ride out one failed scrape.
pub fn max_age(resolution: Duration) -> Duration {
    resolution * 2 + KUBELET_REFRESH
}
