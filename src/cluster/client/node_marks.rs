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
        CallError, Priority, Writer, call, decode::partial::Partial, kinds::node::WireTaint,
    },
    model::{DrainMarks, DrainRecord, Fence, Node, Uid, marks, node_group::TO_BE_DELETED},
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
    async fn set_drain_marks(&self, node: &Node, wanted: &DrainMarks) -> Result<(), CallError>;

    /// Adds or removes the taint of a node that is to be removed. Says whether that changed anything.
    async fn set_removal_taint(&self, node: &Node, is_set: bool) -> Result<bool, CallError>;
}

#[async_trait]
impl NodeClient for Writer {
    async fn set_drain_marks(&self, node: &Node, wanted: &DrainMarks) -> Result<(), CallError> {
        self.write(Priority::Action, async {
            let read = self.read_again(node).await?;
            if read.drain_marks().as_ref() != node.drain.as_deref() {
                return Err(CallError::Conflict);
            }
            self.patch_node(&read, drain_patch(&read, wanted)).await
        })
        .await
    }

    async fn set_removal_taint(&self, node: &Node, is_set: bool) -> Result<bool, CallError> {
        self.write(Priority::Action, async {
            let read = self.read_again(node).await?;
            let mut taints = read.spec.taints.clone();
            if taints.iter().any(|it| it.key == TO_BE_DELETED) == is_set {
                return Ok(false);
            }
            let now = Timestamp::now().as_second().to_string();
            taints.retain(|it| it.key != TO_BE_DELETED);
            taints.extend(is_set.then(|| WireTaint::no_schedule(TO_BE_DELETED, &now)));
            let patch = json!({"spec": {"taints": taints}});
            self.patch_node(&read, patch).await.map(|()| true)
        })
        .await
    }
}

impl Writer {
    /// Fails with a conflict if the Node has gone, or another has its name.
    async fn read_again(&self, node: &Node) -> Result<Partial<Node>, CallError> {
        let nodes = Api::<Partial<Node>>::all(self.client());
        let read = call(nodes.get_opt(&node.name)).await?;
        read.filter(|it| Uid::from(it.uid()) == node.uid)
            .ok_or(CallError::Conflict)
    }

    /// Fails with a conflict unless the Node is still as in `read`.
    async fn patch_node(&self, read: &Partial<Node>, mut patch: Value) -> Result<(), CallError> {
        patch["metadata"]["resourceVersion"] = json!(read.metadata.resource_version);
        let nodes = Api::<Partial<Node>>::all(self.client());
        call(nodes.patch(read.name(), &PatchParams::default(), &Patch::Merge(patch))).await?;
        Ok(())
    }
}

fn drain_patch(node: &Partial<Node>, wanted: &DrainMarks) -> Value {
    let record = Some(&wanted.record).filter(|it| **it != DrainRecord::default());
    let mut patch = json!({"metadata": {
        "annotations": {
            marks::DRAIN: record.and_then(|it| serde_json::to_string(it).ok()),
            marks::DRAINED: wanted.drained,
        },
    }});
    for fence in Fence::ALL {
        let is_up = wanted.fences.contains(&fence);
        match fence {
            _ if is_up == node.has_fence(fence) => {}
            Fence::Taint => {
                let ours = is_up.then(|| WireTaint::no_schedule(marks::TERMINATING, ""));
                let others = node.spec.taints.iter().filter(|it| !it.is_fence());
                patch["spec"]["taints"] = json!(others.chain(&ours).collect::<Vec<_>>());
            }
            Fence::Cordon => patch["spec"]["unschedulable"] = json!(is_up.then_some(true)),
            Fence::Label => {
                patch["metadata"]["labels"][marks::NO_LOAD_BALANCERS] =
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
    fn the_fence_joins_other_taints_and_leaves_them_as_they_are() {
        let theirs = json!({"key": "a", "value": "b", "effect": "NoExecute", "timeAdded": "10000-01-01T00:00:00Z"});
        let node = json!({"metadata": {}, "spec": {"taints": [theirs]}});
        let node: Partial<Node> = serde_json::from_value(node).unwrap();
        let wanted = DrainMarks {
            fences: [Fence::Taint].into(),
            ..DrainMarks::default()
        };
        let ours = json!({"key": marks::TERMINATING, "effect": "NoSchedule"});
        assert_eq!(
            drain_patch(&node, &wanted)["spec"],
            json!({"taints": [theirs, ours]})
        );
    }
}
