//! Samples in memory: each node's last scrape and its agent's reports, and the usage computed from them.

mod agent;
pub mod custom;
mod pod_list;
mod snapshot;
#[cfg(test)]
mod tests;
mod total;
mod tracker;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::{
    agent::{AgentConnection, WatchedContainer},
    snapshot::{NodeReadings, PodUsage},
    total::{TotalUsage, TotalUsageCache},
    tracker::{MAX_KUBELET_REFRESH, Reading, ResourceUsage},
};
use foldhash::HashMap;
use jiff::SignedDuration;
use parking_lot::RwLock;
use tokio::sync::watch;

use self::{agent::AgentSnapshot, snapshot::NodeSnapshot, tracker::SampleLimits};
use crate::{
    model::{
        Name, Nanocores, Node, NodeTargetStatus, Pod, PodPhase, ScrapeError, TargetState, WallTime,
    },
    usage_protocol::UsageReport,
};

pub struct MetricStore {
    pub custom: custom::CustomMetricStore,
    resolution: Duration,
    nodes: RwLock<HashMap<Name, Arc<SharedNodeEntry>>>,
}

/// A list holds many of these for reading at once, so a writer must take no other lock of the store.
type SharedNodeEntry = RwLock<NodeEntry>;

#[derive(Default)]
struct NodeEntry {
    snapshot: NodeSnapshot,
    agent: AgentSnapshot,
    last_attempt: Option<LastScrapeStatus>,
    clock_skew: Option<SignedDuration>,
    scrape_notifier: watch::Sender<()>,
}

#[derive(Clone)]
pub struct LastScrapeStatus {
    pub ended: WallTime,
    pub took: Duration,
    pub error: Option<ScrapeError>,
}

#[derive(Default)]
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
        let replaced = self.nodes.write().insert(node, slot.clone());
        clear_removed_entry(replaced);
        NodeSampleWriter {
            entry: slot,
            resolution: self.resolution,
        }
    }

    pub fn resolution(&self) -> Duration {
        self.resolution
    }

    pub fn remove_node(&self, node: &str) {
        let removed = self.nodes.write().remove(node);
        clear_removed_entry(removed);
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

    pub fn node_usage(&self, node: &str, now: Instant) -> Option<ResourceUsage> {
        let nodes = self.nodes.read();
        let entry = nodes.get(node)?.read();
        (entry.snapshot).node_usage(now, max_sample_age(self.resolution))
    }

    /// `None` unless the pod runs and each of its running containers has a current value.
    pub fn pod_usage(&self, pod: &Pod, now: Instant) -> Option<PodUsage> {
        let nodes = self.nodes.read();
        let entry = nodes.get(pod.node.as_ref()?)?.read();
        entry.pod_usage(pod, now, max_sample_age(self.resolution))
    }

    pub fn set_agent_connection(&self, node: &str, connection: AgentConnection) {
        self.update_agent(node, |entry| entry.agent.with_connection(connection));
    }

    /// `watched` is sorted by id.
    pub fn publish_agent_report(
        &self,
        node: &Node,
        report: UsageReport,
        watched: &[WatchedContainer],
        now: Instant,
    ) {
        self.update_agent(&node.name, |entry| {
            entry
                .agent
                .with_report(report, watched, &entry.snapshot, max_cpu(node), now)
        });
    }

    /// Does nothing for a node whose kubelet is not scraped.
    fn update_agent(&self, node: &str, next: impl FnOnce(&NodeEntry) -> AgentSnapshot) {
        let Some(entry) = self.nodes.read().get(node).cloned() else {
            return;
        };
        let mut entry = entry.write();
        entry.agent = next(&entry);
        entry.scrape_notifier.send_replace(());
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
        let agent = slot
            .as_ref()
            .map(|it| it.read().agent.clone())
            .unwrap_or_default();
        let running = pods.iter().filter(|pod| pod.phase == PodPhase::Running);
        let usages: Vec<_> = running
            .map(|pod| (&**pod, self.pod_usage(pod, now)))
            .collect();
        let sources = usages
            .iter()
            .map(|(pod, usage)| (*pod, usage.as_ref().is_some_and(|it| it.is_from_agent)));
        let (usage_source, agent) = agent.status(sources, now);
        NodeTargetStatus {
            usage_source,
            agent,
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
            running_pods: usages.len(),
            served_pods: usages.iter().filter(|(_, usage)| usage.is_some()).count(),
        }
    }

    pub fn stats(&self, now: Instant) -> StoreStats {
        let entries: Vec<_> = self.nodes.read().values().cloned().collect();
        let mut stats = StoreStats::default();
        for entry in entries {
            let snapshot = &entry.read().snapshot;
            let ages = snapshot.trackers().map(|it| it.age(now));
            let served = ages.filter(|age| *age <= max_sample_age(self.resolution));
            stats.oldest_served = served.fold(stats.oldest_served, Duration::max);
            stats.containers += snapshot.container_count();
        }
        stats
    }
}

impl NodeEntry {
    #[inline]
    fn pod_usage(&self, pod: &Pod, now: Instant, max_age: Duration) -> Option<PodUsage> {
        let from_kubelet = self.snapshot.pod_usage(pod, now, max_age);
        self.agent.newer_pod_usage(pod, from_kubelet, now, max_age)
    }
}

impl NodeSampleWriter {
    pub fn publish(&self, node: &Node, readings: &NodeReadings, now: Instant) {
        let rules = SampleLimits {
            resolution: self.resolution,
            max_age: max_sample_age(self.resolution),
            max_cpu: max_cpu(node),
        };
        let mut slot = self.entry.write();
        let without_value = slot.snapshot.update(readings, now, &rules);
        slot.clock_skew = readings.clock_skew;
        slot.scrape_notifier.send_replace(());
        // A slow reader of the log must not hold up the node's readers.
        drop(slot);
        for samples in without_value {
            tracing::debug!(
                namespace = &*samples.pod.namespace,
                pod = &*samples.pod.name,
                container = &*samples.container.name,
                previous = ?samples.previous,
                reading = ?samples.reading,
                "these samples give no value"
            );
        }
    }

    pub fn record_scrape(&self, attempt: LastScrapeStatus) {
        self.entry.write().last_attempt = Some(attempt);
    }

    /// A node or a container has no CPU rate until its second sample.
    pub fn needs_second_sample(&self) -> bool {
        self.entry.read().snapshot.needs_second_sample()
    }
}

/// A list that is still being sent may hold the entry. It must not serve the samples, or keep the
/// notifier open.
fn clear_removed_entry(entry: Option<Arc<SharedNodeEntry>>) {
    if let Some(entry) = entry {
        *entry.write() = NodeEntry::default();
    }
}

/// Twice the capacity allows for jitter between a counter and its timestamp.
fn max_cpu(node: &Node) -> Nanocores {
    (node.cpu_capacity).map_or(Nanocores(4096 * 1_000_000_000), |all| all + all)
}

/// How long a sample is served after it was first seen. This covers one failed scrape.
pub fn max_sample_age(resolution: Duration) -> Duration {
    resolution * 2 + MAX_KUBELET_REFRESH
}
