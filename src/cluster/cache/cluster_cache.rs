//! The cluster as last seen.

use std::sync::Arc;

use futures::future::{join_all, select_all};
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet, StatefulSet};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::{
        Mirror, Record,
        kinds::{
            autoscaler::AutoscalerKind,
            monitor::{PodMonitor, ServiceMonitor},
            workload::Apps,
        },
        mirror,
        quota::QuotaIndex,
    },
    model::{
        Controller, DaemonSet, DisruptionBudget, Hpa, Name, Node, Pod, Workload,
        custom::{Monitor, Service},
        node_group::{Machine, MachineSet, NodeGroup},
        quota::{Claim, ConfigRef, Quota},
        scaling::Autoscaler,
    },
};

/// Nodes and pods are always watched. Each other kind is watched from its first use, so that a
/// feature that nobody uses costs nothing and needs no RBAC.
#[derive(Default)]
pub struct Index {
    pub nodes: Arc<Mirror<Node>>,
    pub pods: Arc<Mirror<Pod>>,
    pub hpas: Arc<Mirror<Hpa>>,
    pub autoscalers: Arc<Mirror<Autoscaler>>,
    pub quota: QuotaIndex,
    pub daemon_sets: Arc<Mirror<DaemonSet>>,
    pub budgets: Arc<Mirror<DisruptionBudget>>,
    pub services: Arc<Mirror<Service>>,
    pub deployments: Arc<Mirror<Workload>>,
    pub stateful_sets: Arc<Mirror<Workload>>,
    pub replica_sets: Arc<Mirror<Workload>>,
    pub pod_monitors: Arc<Mirror<Monitor>>,
    pub service_monitors: Arc<Mirror<Monitor>>,
    /// The namespaces whose monitors may name pods in others.
    pub monitor_namespaces: Vec<Name>,
    used: Uses,
}

#[derive(Default)]
struct Uses {
    hpas: CancellationToken,
    autoscalers: CancellationToken,
    workloads: CancellationToken,
    scrape_sources: CancellationToken,
    node_scaling: CancellationToken,
}

/// Wakes after a change to any of some kinds.
pub struct Changes(Vec<watch::Receiver<bool>>);

impl Index {
    pub fn new(monitor_namespaces: Vec<Name>) -> Self {
        Self {
            monitor_namespaces,
            ..Self::default()
        }
    }

    /// Keeps the index current, for ever.
    pub async fn follow(self: Arc<Self>, client: kube::Client, quota_config: ConfigRef) {
        let client = || client.clone();
        let hpas = async {
            self.used.hpas.cancelled().await;
            mirror::<Hpa>(client(), &self.hpas).await;
        };
        let autoscalers = async {
            self.used.autoscalers.cancelled().await;
            mirror::<AutoscalerKind>(client(), &self.autoscalers).await;
        };
        let workloads = async {
            self.used.workloads.cancelled().await;
            tokio::join!(
                mirror::<Apps<Deployment>>(client(), &self.deployments),
                mirror::<Apps<StatefulSet>>(client(), &self.stateful_sets),
                mirror::<Apps<ReplicaSet>>(client(), &self.replica_sets),
            );
        };
        let scrape_sources = async {
            self.used.scrape_sources.cancelled().await;
            tokio::join!(
                mirror::<Service>(client(), &self.services),
                mirror::<PodMonitor>(client(), &self.pod_monitors),
                mirror::<ServiceMonitor>(client(), &self.service_monitors),
            );
        };
        let node_scaling = async {
            self.used.node_scaling.cancelled().await;
            tokio::join!(
                mirror::<DaemonSet>(client(), &self.daemon_sets),
                mirror::<DisruptionBudget>(client(), &self.budgets),
            );
        };
        let (nodes, pods) = (
            mirror::<Node>(client(), &self.nodes),
            mirror::<Pod>(client(), &self.pods),
        );
        let quota = self.quota.follow(client(), quota_config);
        tokio::join!(
            nodes,
            pods,
            quota,
            hpas,
            autoscalers,
            workloads,
            scrape_sources,
            node_scaling
        );
    }

    /// Whether nodes and pods have been listed.
    pub fn is_synced(&self) -> bool {
        self.nodes.is_synced() && self.pods.is_synced()
    }

    /// Whether none of the watches is behind on which the controller's decisions rest. What it
    /// reads again before a write, or makes the write conditional on, does not count.
    pub fn is_fresh_for(&self, controller: Controller) -> bool {
        let (nodes, pods) = (&self.nodes.freshness, &self.pods.freshness);
        let needed: &[_] = match controller {
            Controller::Autoscaler => &[
                nodes,
                pods,
                &self.autoscalers.freshness,
                &self.hpas.freshness,
            ],
            Controller::Quota => &[nodes, &self.quota.config_freshness],
            // A drain cannot wait for a list of all pods, and evicts each by its UID.
            Controller::Drain | Controller::Proportional => &[nodes],
            Controller::Affinity | Controller::Nodes => &[nodes, pods],
        };
        needed.iter().all(|it| it.is_fresh())
    }

    pub async fn synced(&self) {
        tokio::join!(self.nodes.synced(), self.pods.synced());
    }

    /// Starts the watch of HPAs. The result ends once they are listed, and need not be awaited.
    pub fn use_hpas(&self) -> impl Future<Output = ()> {
        self.used.hpas.cancel();
        self.hpas.synced()
    }

    /// Likewise, for `Autoscaler`s.
    pub fn use_autoscalers(&self) -> impl Future<Output = ()> {
        self.used.autoscalers.cancel();
        self.autoscalers.synced()
    }

    /// Likewise, for Deployments, StatefulSets and ReplicaSets.
    pub fn use_workloads(&self) -> impl Future<Output = ()> {
        self.used.workloads.cancel();
        let all = [&self.deployments, &self.stateful_sets, &self.replica_sets];
        async move { drop(join_all(all.map(|mirror| mirror.synced())).await) }
    }

    /// Likewise, for Services and monitors.
    pub fn use_scrape_sources(&self) -> impl Future<Output = ()> {
        self.used.scrape_sources.cancel();
        async {
            tokio::join!(
                self.services.synced(),
                self.pod_monitors.synced(),
                self.service_monitors.synced()
            );
        }
    }

    /// Likewise, for each DaemonSet and disruption budget.
    pub fn use_node_scaling(&self) -> impl Future<Output = ()> {
        self.used.node_scaling.cancel();
        async {
            tokio::join!(self.daemon_sets.synced(), self.budgets.synced());
        }
    }

    pub fn has_used_scrape_sources(&self) -> bool {
        self.used.scrape_sources.is_cancelled()
    }

    /// Of the kinds that want custom metrics.
    pub fn demand_changes(&self) -> Changes {
        Changes(vec![self.hpas.changes(), self.autoscalers.changes()])
    }

    /// Of the kinds that say where they are to be had.
    pub fn supply_changes(&self) -> Changes {
        Changes(vec![
            self.nodes.changes(),
            self.pods.changes(),
            self.services.changes(),
            self.deployments.changes(),
            self.stateful_sets.changes(),
            self.replica_sets.changes(),
            self.pod_monitors.changes(),
            self.service_monitors.changes(),
        ])
    }
}

impl Changes {
    pub async fn next(&mut self) {
        drop(select_all(self.0.iter_mut().map(|kind| Box::pin(kind.changed()))).await);
        self.0.iter_mut().for_each(watch::Receiver::mark_unchanged);
    }
}

macro_rules! namespaced_records {
    ($($record:ty),*) => {$(
        impl Record for $record {
            fn namespace(&self) -> Option<&Name> {
                Some(&self.namespace)
            }

            fn name(&self) -> &Name {
                &self.name
            }
        }
    )*};
}

namespaced_records!(Hpa, Monitor, Service, Workload);
namespaced_records!(Claim, Quota);
namespaced_records!(DaemonSet, DisruptionBudget, Machine, MachineSet, NodeGroup);
