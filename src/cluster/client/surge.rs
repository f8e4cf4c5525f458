//! Takes a pod out of its ReplicaSet, and puts it back.

use async_trait::async_trait;
use k8s_openapi::api::apps::v1::ReplicaSet;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams},
};
use serde_json::json;

use super::list::list_from_watch_cache;
use crate::{
    cluster::{
        ApiClient, PodId, Priority, RequestError, decode::partial::PartialObject,
        kinds::workload::WorkloadDecoder, with_request_timeout,
    },
    model::{Pod, keys, scaling::Replicas},
};

#[async_trait]
pub trait SurgeClient: Send + Sync {
    /// The ReplicaSet stays an owner, though not the controller, so that the garbage collector
    /// still ends the pod with its Deployment.
    async fn detach(&self, pod: &PodId) -> Result<(), RequestError>;

    /// The ReplicaSet adopts the pod, and then deletes whichever it has too many.
    async fn reattach(&self, pod: &PodId) -> Result<(), RequestError>;

    /// How many pods the ReplicaSet with this template hash is to have: none, if it is gone.
    async fn replica_set_size(&self, namespace: &str, hash: &str)
    -> Result<Replicas, RequestError>;
}

#[async_trait]
impl SurgeClient for ApiClient {
    async fn detach(&self, pod: &PodId) -> Result<(), RequestError> {
        let rename = self.rename_label_and_disown(pod, keys::POD_TEMPLATE_HASH, keys::DETACHED);
        self.write(Priority::Action, rename).await
    }

    async fn reattach(&self, pod: &PodId) -> Result<(), RequestError> {
        let rename = self.rename_label_and_disown(pod, keys::DETACHED, keys::POD_TEMPLATE_HASH);
        self.write(Priority::Action, rename).await
    }

    async fn replica_set_size(
        &self,
        namespace: &str,
        hash: &str,
    ) -> Result<Replicas, RequestError> {
        let sets = Api::namespaced(self.client(), namespace);
        let params = ListParams::default().labels(&format!("{}={hash}", keys::POD_TEMPLATE_HASH));
        let sets = list_from_watch_cache::<WorkloadDecoder<ReplicaSet>>(&sets, params).await?;
        let counts = sets.iter().map(|it| it.replicas);
        Ok(counts.fold(0, Replicas::saturating_add))
    }
}

impl ApiClient {
    /// Renames a label, and leaves the pod to whichever controller then selects it. It is one write,
    /// so that no crash can leave a pod with neither label.
    async fn rename_label_and_disown(
        &self,
        pod: &PodId,
        from: &str,
        to: &str,
    ) -> Result<(), RequestError> {
        let pods = Api::<PartialObject<Pod>>::namespaced(self.client(), &pod.namespace);
        let mut read = with_request_timeout(pods.get_opt(&pod.name))
            .await?
            .filter(|it| pod.uid == it.uid().into())
            .filter(|it| it.metadata.deletion_timestamp.is_none())
            .ok_or(RequestError::Conflict)?;
        let hash = read
            .labels_mut()
            .remove(from)
            .ok_or(RequestError::Conflict)?;
        for owner in read.owner_references_mut() {
            owner.controller = None;
        }
        let patch = Patch::Merge(json!({"metadata": {
            "resourceVersion": read.resource_version(),
            "labels": {from: null, to: hash},
            "ownerReferences": read.owner_references(),
        }}));
        with_request_timeout(pods.patch(&pod.name, &PatchParams::default(), &patch))
            .await
            .map(drop)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::{Result, ensure};
    use plimsoll_lab::{Lab, PATIENCE, eventually, objects};
    use serde_json::Value;

    use super::*;

    #[tokio::test]
    async fn a_pod_keeps_its_owner_and_no_managed_fields_are_in_the_way() -> Result<()> {
        let lab = Lab::start().await?;
        lab.token("default", "default").await?;
        let mut pod = objects::template("web");
        let mut set = objects::deployment("default", "web", 3, &pod);
        set["kind"] = "ReplicaSet".into();
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "blockOwnerDeletion": true});
        pod["metadata"] = json!({"name": "web", "ownerReferences": [owner]});
        pod["metadata"]["ownerReferences"][0]["controller"] = true.into();
        let mut uid = String::new();
        for mut object in [set, pod] {
            object["metadata"]["labels"] = json!({keys::POD_TEMPLATE_HASH: "abc"});
            objects::nest_managed_fields(&mut object);
            let create = ["create", "-f-", "-ojsonpath={.metadata.uid}"];
            uid = lab.kubectl_with_input(create, &object.to_string()).await?;
        }
        let id = PodId {
            namespace: "default".into(),
            name: "web".into(),
            uid: uid.as_str().into(),
        };
        let writer = ApiClient::new(lab.client(), crate::cluster::Leadership::fixed(true).1);
        let metadata = async || {
            let text = lab.kubectl(["get", "pod", "web", "-ojson"]).await?;
            anyhow::Ok(serde_json::from_str::<Value>(&text)?["metadata"].take())
        };

        eventually("the ReplicaSet is read", PATIENCE, async || {
            ensure!(writer.replica_set_size("default", "abc").await? == 3);
            Ok(())
        })
        .await?;
        writer.detach(&id).await?;
        let detached = metadata().await?;
        assert_eq!(detached["labels"], json!({keys::DETACHED: "abc"}));
        assert_eq!(detached["ownerReferences"], json!([owner]));
        writer.reattach(&id).await?;
        let labels = metadata().await?["labels"].take();
        assert_eq!(labels, json!({keys::POD_TEMPLATE_HASH: "abc"}));
        Ok(())
    }
}
