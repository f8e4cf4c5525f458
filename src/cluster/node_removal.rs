//! The taint that keeps pods off a node that is to be removed.

use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::{CallError, Writer, call};
use crate::model::{Effect, Node, Uid, node_group::TO_BE_DELETED};

impl Writer {
    /// Adds or removes the taint of a node that is to be removed. Says whether that changed anything.
    pub async fn set_removal_taint(&self, node: &Node, is_set: bool) -> Result<bool, CallError> {
        let api = Api::<core::Node>::all(self.client());
        let current = call(api.get(&node.name)).await?;
        if current.uid().as_deref().map(Uid::from).as_ref() != Some(&node.uid) {
            return Err(CallError::Conflict);
        }
        let mut taints = current.spec.and_then(|it| it.taints).unwrap_or_default();
        if taints.iter().any(|it| it.key == TO_BE_DELETED) == is_set {
            return Ok(false);
        }
        taints.retain(|it| it.key != TO_BE_DELETED);
        taints.extend(is_set.then(|| core::Taint {
            key: TO_BE_DELETED.into(),
            value: Some(jiff::Timestamp::now().as_second().to_string()),
            effect: Effect::NoSchedule.name().into(),
            time_added: None,
        }));
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": current.metadata.resource_version},
            "spec": {"taints": taints},
        }));
        call(api.patch(&node.name, &PatchParams::default(), &patch)).await?;
        Ok(true)
    }
}
