//! Deployments, StatefulSets and ReplicaSets, and the pods that each owns.

use std::sync::Arc;

use futures::future::join_all;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet, StatefulSet};

use super::object_cache::{Cache, Revision};
use crate::{
    cluster::{
        kinds::workload::WorkloadDecoder,
        watch::{StaleWatch, watch_on_demand},
    },
    model::{Name, ObjectRef, Pod, PodOwnership, Selector, Workload, custom::ObjectKind},
};

#[derive(Clone, Default)]
pub struct WorkloadCache {
    pods: Arc<Cache<Pod>>,
    deployments: Arc<Cache<Workload>>,
    stateful_sets: Arc<Cache<Workload>>,
    replica_sets: Arc<Cache<Workload>>,
}

impl WorkloadCache {
    pub fn new(pods: Arc<Cache<Pod>>) -> Self {
        Self {
            pods,
            ..Self::default()
        }
    }

    pub(super) async fn run_watches(&self, client: kube::Client) {
        tokio::join!(
            watch_on_demand::<WorkloadDecoder<Deployment>>(client.clone(), &self.deployments),
            watch_on_demand::<WorkloadDecoder<StatefulSet>>(client.clone(), &self.stateful_sets),
            watch_on_demand::<WorkloadDecoder<ReplicaSet>>(client, &self.replica_sets),
        );
    }

    /// Starts the watches, and waits for their first lists.
    pub async fn wait_for_sync(&self) {
        join_all(self.all().map(|it| it.wait_for_sync())).await;
    }

    pub fn all(&self) -> [&Arc<Cache<Workload>>; 3] {
        [&self.deployments, &self.stateful_sets, &self.replica_sets]
    }

    /// Starts the watches from which this workload and its pods are known, and checks them.
    pub fn ensure_current_for(&self, workload: &ObjectRef) -> Result<(), StaleWatch> {
        let kind = workload.known_kind();
        let own = kind.and_then(|it| self.of_kind(it));
        let replica_sets = (kind == Some(ObjectKind::Deployment)).then_some(&self.replica_sets);
        let [own, replica_sets] =
            [own, replica_sets].map(|it| it.map_or(Ok(()), |it| it.status.ensure_current()));
        own.and(replica_sets)
    }

    /// The pods that a workload's selector matches, less those that are another's.
    pub fn pods_of(
        &self,
        namespace: &Name,
        workload: &ObjectRef,
        selector: &Selector,
    ) -> Vec<Arc<Pod>> {
        let replica_sets = self.replica_sets.scan(Some(namespace.clone()), |_| true);
        let ownership = PodOwnership::for_target(workload, selector, replica_sets);
        let is_own = |pod: &Pod| selector.matches(&pod.labels) && ownership.owns_pod(pod);
        self.pods.scan(Some(namespace.clone()), is_own).collect()
    }

    pub fn pods_matching(&self, namespace: &Name, selector: &Selector) -> Vec<Arc<Pod>> {
        (self
            .pods
            .scan(Some(namespace.clone()), |it| selector.matches(&it.labels)))
        .collect()
    }

    /// Changes whenever [`Self::pods_of`] may have another result in the namespace.
    pub fn ownership_revision(&self, namespace: &Name) -> [Revision; 2] {
        [
            self.pods.revision(namespace),
            self.replica_sets.revision(namespace),
        ]
    }

    pub fn of_kind(&self, kind: ObjectKind) -> Option<&Arc<Cache<Workload>>> {
        match kind {
            ObjectKind::Deployment => Some(&self.deployments),
            ObjectKind::StatefulSet => Some(&self.stateful_sets),
            ObjectKind::ReplicaSet => Some(&self.replica_sets),
            ObjectKind::Pod | ObjectKind::Service | ObjectKind::Namespace | ObjectKind::Node => {
                None
            }
        }
    }
}
