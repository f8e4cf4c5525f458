//! Takes a pod out of its ReplicaSet, and puts it back.

use k8s_openapi::api::{apps::v1::ReplicaSet, core::v1 as core};
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;

use super::{CallError, PodId, Writer, call};
use crate::model::{marks, scaling::Replicas};

impl Writer {
    /// The ReplicaSet stays an owner, though not the controller, so that the garbage collector
    /// still ends the pod with its Deployment.
    pub async fn detach(&self, pod: &PodId) -> Result<(), CallError> {
        self.release_as(pod, marks::TEMPLATE_HASH, marks::DETACHED)
            .await
    }

    /// The ReplicaSet adopts the pod, and then deletes whichever it has too many.
    pub async fn reattach(&self, pod: &PodId) -> Result<(), CallError> {
        self.release_as(pod, marks::DETACHED, marks::TEMPLATE_HASH)
            .await
    }

    /// Renames a label, and leaves the pod to whichever controller then selects it. It is one write,
    /// so that no crash can leave a pod with neither label.
    async fn release_as(&self, pod: &PodId, from: &str, to: &str) -> Result<(), CallError> {
        let pods = Api::<core::Pod>::namespaced(self.client(), &pod.namespace);
        let mut read = call(pods.get_metadata_opt(&pod.name))
            .await?
            .filter(|it| it.uid() == Some(pod.uid.to_string()))
            .filter(|it| it.metadata.deletion_timestamp.is_none())
            .ok_or(CallError::Conflict)?;
        let hash = read.labels_mut().remove(from).ok_or(CallError::Conflict)?;
        for owner in read.owner_references_mut() {
            owner.controller = None;
        }
        let patch = Patch::Merge(json!({"metadata": {
            "resourceVersion": read.resource_version(),
            "labels": {from: null, to: hash},
            "ownerReferences": read.owner_references(),
        }}));
        call(pods.patch_metadata(&pod.name, &PatchParams::default(), &patch))
            .await
            .map(drop)
    }

    /// How many pods the ReplicaSet with this template hash is to have: none, if it is gone.
    pub async fn replicas_of(&self, namespace: &str, hash: &str) -> Result<Replicas, CallError> {
        let sets = Api::<ReplicaSet>::namespaced(self.client(), namespace);
        let params = ListParams::default().labels(&format!("{}={hash}", marks::TEMPLATE_HASH));
        let sets = call(sets.list(&params.match_any())).await?.into_iter();
        let counts = sets.filter_map(|it| Replicas::try_from(it.spec?.replicas?).ok());
        Ok(counts.fold(0, Replicas::saturating_add))
    }
}
