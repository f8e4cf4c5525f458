//! The marks that controllers write on a Node: a drain's, and the taint of a removal.

use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use crate::{
    cluster::{
        ApiClient, Priority, RequestError, decode::partial::PartialObject, kinds::node::WireTaint,
        with_request_timeout,
    },
    model::{
        DrainRecord, Node, NodeDrainState, NodeIsolationSetting, Uid, keys,
        node_group::TO_BE_DELETED_TAINT,
    },
};

impl From<&Node> for ObjectReference {
    fn from(node: &Node) -> Self {
        Self {
            api_version: Some("v1".into()),
            kind: Some("Node".into()),
            name: Some(node.name.to_string()),
            uid: Some(node.uid.to_string()),
            ..Self::default()
        }
    }
}

#[async_trait]
pub trait NodeClient: Send + Sync {
    /// Fails with a conflict unless the Node's marks are still those of `node`.
    async fn set_drain_state(
        &self,
        node: &Node,
        wanted: &NodeDrainState,
    ) -> Result<(), RequestError>;

    /// Adds or removes the taint of a node that is to be removed. Says whether that changed anything.
    async fn set_removal_taint(&self, node: &Node, is_set: bool) -> Result<bool, RequestError>;
}

#[async_trait]
impl NodeClient for ApiClient {
    async fn set_drain_state(
        &self,
        node: &Node,
        wanted: &NodeDrainState,
    ) -> Result<(), RequestError> {
        self.write(Priority::Action, async {
            let read = self.reread_node(node).await?;
            if read.drain_state().as_ref() != node.drain.as_deref() {
                return Err(RequestError::Conflict);
            }
            self.patch_node(&read, drain_patch(&read, wanted)).await
        })
        .await
    }

    async fn set_removal_taint(&self, node: &Node, is_set: bool) -> Result<bool, RequestError> {
        self.write(Priority::Action, async {
            let read = self.reread_node(node).await?;
            let mut taints = read.spec.taints.clone();
            if taints.iter().any(|it| it.key == TO_BE_DELETED_TAINT) == is_set {
                return Ok(false);
            }
            let now = Timestamp::now().as_second().to_string();
            taints.retain(|it| it.key != TO_BE_DELETED_TAINT);
            taints.extend(is_set.then(|| WireTaint::no_schedule(TO_BE_DELETED_TAINT, &now)));
            let patch = json!({"spec": {"taints": taints}});
            self.patch_node(&read, patch).await.map(|()| true)
        })
        .await
    }
}

impl ApiClient {
    /// Fails with a conflict if the Node has gone, or another has its name.
    async fn reread_node(&self, node: &Node) -> Result<PartialObject<Node>, RequestError> {
        let nodes = Api::<PartialObject<Node>>::all(self.client());
        let read = with_request_timeout(nodes.get_opt(&node.name)).await?;
        read.filter(|it| Uid::from(it.uid()) == node.uid)
            .ok_or(RequestError::Conflict)
    }

    /// Fails with a conflict unless the Node is still as in `read`.
    async fn patch_node(
        &self,
        read: &PartialObject<Node>,
        mut patch: Value,
    ) -> Result<(), RequestError> {
        patch["metadata"]["resourceVersion"] = json!(read.metadata.resource_version);
        let nodes = Api::<PartialObject<Node>>::all(self.client());
        with_request_timeout(nodes.patch(
            read.name(),
            &PatchParams::default(),
            &Patch::Merge(patch),
        ))
        .await?;
        Ok(())
    }
}

fn drain_patch(node: &PartialObject<Node>, wanted: &NodeDrainState) -> Value {
    let record = Some(&wanted.record).filter(|it| **it != DrainRecord::default());
    let mut patch = json!({"metadata": {
        "annotations": {
            keys::DRAIN_RECORD: record.and_then(|it| serde_json::to_string(it).ok()),
            keys::DRAINED: wanted.drained,
        },
    }});
    for setting in NodeIsolationSetting::ALL {
        let is_up = wanted.exclusions.contains(&setting);
        match setting {
            _ if is_up == node.has_isolation_setting(setting) => {}
            NodeIsolationSetting::Taint => {
                let ours = is_up.then(|| WireTaint::no_schedule(keys::TERMINATING_TAINT, ""));
                let others = node.spec.taints.iter().filter(|it| !it.is_drain_taint());
                patch["spec"]["taints"] = json!(others.chain(&ours).collect::<Vec<_>>());
            }
            NodeIsolationSetting::Cordon => {
                patch["spec"]["unschedulable"] = json!(is_up.then_some(true));
            }
            NodeIsolationSetting::Label => {
                patch["metadata"]["labels"][keys::EXCLUDE_FROM_LOAD_BALANCERS] =
                    json!(is_up.then_some("true"));
            }
        }
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_drain_taint_joins_other_taints_and_leaves_them_as_they_are() {
        let theirs = json!({"key": "a", "value": "b", "effect": "NoExecute", "timeAdded": "10000-01-01T00:00:00Z"});
        let node = json!({"metadata": {}, "spec": {"taints": [theirs]}});
        let node: PartialObject<Node> = serde_json::from_value(node).unwrap();
        let wanted = NodeDrainState {
            exclusions: [NodeIsolationSetting::Taint].into(),
            ..NodeDrainState::default()
        };
        let ours = json!({"key": keys::TERMINATING_TAINT, "effect": "NoSchedule"});
        assert_eq!(
            drain_patch(&node, &wanted)["spec"],
            json!({"taints": [theirs, ours]})
        );
    }
}
