//! Samples in memory: each node's last scrape, and the usage computed from it.

pub mod custom;
mod snapshot;
mod total;
mod tracker;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::{
    snapshot::{NodeReadings, PodUsage},
    total::{TotalUsage, TotalUsageCache},
    tracker::{MAX_KUBELET_REFRESH, Reading, ResourceUsage},
};
use foldhash::HashMap;
use jiff::SignedDuration;
use parking_lot::RwLock;
use tokio::sync::watch;

use self::{snapshot::NodeSnapshot, tracker::SampleLimits};
use crate::model::{
    Name, Nanocores, Node, NodeTargetStatus, Pod, PodPhase, ScrapeError, TargetState, WallTime,
};

pub struct MetricStore {
    pub custom: custom::CustomMetricStore,
    resolution: Duration,
    nodes: RwLock<HashMap<Name, Arc<SharedNodeEntry>>>,
}

type SharedNodeEntry = RwLock<NodeEntry>;

#[derive(Default)]
struct NodeEntry {
    /// Replaced whole, never edited.
    snapshot: Arc<NodeSnapshot>,
    last_attempt: Option<LastScrapeStatus>,
    clock_skew: Option<SignedDuration>,
    scrape_notifier: watch::Sender<()>,
}

pub struct NodeSnapshotHandle(Arc<NodeSnapshot>);

#[derive(Clone)]
pub struct LastScrapeStatus {
    pub ended: WallTime,
    pub took: Duration,
    pub error: Option<ScrapeError>,
}

pub struct StoreStats {
    pub containers: usize,
    /// The age of the oldest sample that is still served.
    pub oldest_served: Duration,
}

pub struct NodeSampleWriter {
    entry: Arc<SharedNodeEntry>,
    resolution: Duration,
}

impl MetricStore {
    pub fn new(resolution: Duration) -> Self {
        Self {
            resolution,
            nodes: RwLock::default(),
            custom: custom::CustomMetricStore::default(),
        }
    }

    /// Discards the node's samples, and whatever an earlier writer publishes afterwards.
    pub fn add_node(&self, node: Name) -> NodeSampleWriter {
        let slot = Arc::<SharedNodeEntry>::default();
        self.nodes.write().insert(node, slot.clone());
        NodeSampleWriter {
            entry: slot,
            resolution: self.resolution,
        }
    }

    pub fn resolution(&self) -> Duration {
        self.resolution
    }

    pub fn remove_node(&self, node: &str) {
        self.nodes.write().remove(node);
    }

    /// The receiver is notified of each later scrape, and closes when the node is removed.
    fn subscribe_to_node(&self, node: &str) -> Option<watch::Receiver<()>> {
        Some(
            self.nodes
                .read()
                .get(node)?
                .read()
                .scrape_notifier
                .subscribe(),
        )
    }

    /// Returns the node's last scrape. Later scrapes do not change the result.
    pub fn node_samples(&self, node: &str) -> Option<NodeSnapshotHandle> {
        Some(NodeSnapshotHandle(
            self.nodes.read().get(node)?.read().snapshot.clone(),
        ))
    }

    pub fn node_usage(&self, node: &str, now: Instant) -> Option<ResourceUsage> {
        self.node_usage_from(&self.node_samples(node)?, now)
    }

    pub fn node_usage_from(
        &self,
        samples: &NodeSnapshotHandle,
        now: Instant,
    ) -> Option<ResourceUsage> {
        samples.0.node_usage(now, max_sample_age(self.resolution))
    }

    /// `None` unless the pod runs and each of its running containers has a current value.
    pub fn pod_usage(&self, pod: &Pod, now: Instant) -> Option<PodUsage> {
        self.pod_usage_from(&self.node_samples(pod.node.as_ref()?)?, pod, now)
    }

    pub fn pod_usage_from(
        &self,
        samples: &NodeSnapshotHandle,
        pod: &Pod,
        now: Instant,
    ) -> Option<PodUsage> {
        samples
            .0
            .pod_usage(pod, now, max_sample_age(self.resolution))
    }

    /// `pods` are the pods bound to `node`.
    pub fn node_scrape_status(
        &self,
        node: &str,
        pods: &[Arc<Pod>],
        now: Instant,
    ) -> NodeTargetStatus {
        let slot = self.nodes.read().get(node).cloned();
        let (attempt, skew) = slot
            .as_ref()
            .map(|slot| slot.read())
            .map_or((None, None), |it| (it.last_attempt.clone(), it.clock_skew));
        let fault = attempt.as_ref().and_then(|attempt| attempt.error.as_ref());
        let running = pods.iter().filter(|pod| pod.phase == PodPhase::Running);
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
            fix: fault.map(|fault| fault.cause.suggested_kubelet_fix().to_owned()),
            clock_skew_seconds: skew.map(|skew| skew.as_secs()),
            running_pods: running.clone().count(),
            served_pods: running
                .filter(|pod| self.pod_usage(pod, now).is_some())
                .count(),
        }
    }

    pub fn stats(&self, now: Instant) -> StoreStats {
        let snapshots: Vec<_> = self
            .nodes
            .read()
            .values()
            .map(|slot| slot.read().snapshot.clone())
            .collect();
        let ages = snapshots
            .iter()
            .flat_map(|it| it.trackers())
            .map(|track| track.age(now));
        StoreStats {
            containers: snapshots
                .iter()
                .map(|snapshot| snapshot.container_count())
                .sum(),
            oldest_served: ages
                .filter(|age| *age <= max_sample_age(self.resolution))
                .max()
                .unwrap_or_default(),
        }
    }
}

impl NodeSampleWriter {
    pub fn publish(&self, node: &Node, readings: &NodeReadings, now: Instant) {
        let rules = SampleLimits {
            resolution: self.resolution,
            max_age: max_sample_age(self.resolution),
            // Twice the capacity allows for jitter between a counter and its timestamp.
            max_cpu: node
                .cpu_capacity
                .map_or(Nanocores(4096 * 1_000_000_000), |all| all + all),
        };
        let previous = self.entry.read().snapshot.clone();
        let snapshot = Arc::new(previous.with_readings(readings, now, &rules));
        let mut slot = self.entry.write();
        (slot.snapshot, slot.clock_skew) = (snapshot, readings.clock_skew);
        slot.scrape_notifier.send_replace(());
    }

    pub fn record_scrape(&self, attempt: LastScrapeStatus) {
        self.entry.write().last_attempt = Some(attempt);
    }

    /// A node or a container has no CPU rate until its second sample.
    pub fn needs_second_sample(&self) -> bool {
        self.entry.read().snapshot.needs_second_sample()
    }
}

/// How long a sample is served after it was first seen. This covers one failed scrape.
pub fn max_sample_age(resolution: Duration) -> Duration {
    resolution * 2 + MAX_KUBELET_REFRESH
}
