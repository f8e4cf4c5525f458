//! The caches of all kinds. A controller is given only those that it reads.

use std::sync::Arc;

use super::{
    changes::Changes, object_cache::Mirror, scrape_sources::ScrapeSourceCache,
    workloads::WorkloadCache,
};
use crate::{
    cluster::{
        kinds::autoscaler::AutoscalerKind,
        quota::QuotaIndex,
        watch::{mirror, watch_on_demand},
    },
    model::{
        DaemonSet, DisruptionBudget, Hpa, Name, Node, Pod, quota::ConfigRef, scaling::Autoscaler,
    },
};

/// Nodes and pods are always watched, and each other kind from its first use.
pub struct Index {
    pub nodes: Arc<Mirror<Node>>,
    pub pods: Arc<Mirror<Pod>>,
    pub hpas: Arc<Mirror<Hpa>>,
    pub autoscalers: Arc<Mirror<Autoscaler>>,
    pub daemon_sets: Arc<Mirror<DaemonSet>>,
    pub budgets: Arc<Mirror<DisruptionBudget>>,
    pub quota: Arc<QuotaIndex>,
    pub workloads: WorkloadCache,
    pub scrape_sources: ScrapeSourceCache,
}

impl Index {
    pub fn new(monitor_namespaces: Vec<Name>) -> Self {
        let pods = Arc::<Mirror<Pod>>::default();
        Self {
            nodes: Arc::default(),
            hpas: Arc::default(),
            autoscalers: Arc::default(),
            daemon_sets: Arc::default(),
            budgets: Arc::default(),
            quota: Arc::default(),
            workloads: WorkloadCache::new(pods.clone()),
            scrape_sources: ScrapeSourceCache::new(monitor_namespaces),
            pods,
        }
    }

    /// Keeps the caches current, for ever.
    pub async fn run_watches(self: Arc<Self>, client: kube::Client, quota_config: ConfigRef) {
        tokio::join!(
            mirror::<Node>(client.clone(), &self.nodes),
            mirror::<Pod>(client.clone(), &self.pods),
            watch_on_demand::<Hpa>(client.clone(), &self.hpas),
            watch_on_demand::<AutoscalerKind>(client.clone(), &self.autoscalers),
            watch_on_demand::<DaemonSet>(client.clone(), &self.daemon_sets),
            watch_on_demand::<DisruptionBudget>(client.clone(), &self.budgets),
            self.quota.run_watches(client.clone(), quota_config),
            self.workloads.run_watches(client.clone()),
            self.scrape_sources.run_watches(client.clone()),
        );
    }

    /// Whether nodes and pods have been listed.
    pub fn is_synced(&self) -> bool {
        self.nodes.is_synced() && self.pods.is_synced()
    }

    pub async fn synced(&self) {
        tokio::join!(self.nodes.synced(), self.pods.synced());
    }

    /// Of the kinds that ask for custom metrics.
    pub fn scaler_changes(&self) -> Changes {
        [self.hpas.changes(), self.autoscalers.changes()].into()
    }

    /// Of the kinds that say where custom metrics are scraped.
    pub fn scrape_target_changes(&self) -> Changes {
        let [deployments, stateful_sets, replica_sets] =
            self.workloads.all().map(|it| it.changes());
        let [services, pod_monitors, service_monitors] = self.scrape_sources.changes();
        let (nodes, pods) = (self.nodes.changes(), self.pods.changes());
        [
            nodes,
            pods,
            deployments,
            stateful_sets,
            replica_sets,
            services,
            pod_monitors,
            service_monitors,
        ]
        .into()
    }
}
