//! Writes a drain's marks on a Node.

use k8s_openapi::api::core::v1::{self as core, ObjectReference};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{CallError, Writer, call};
use crate::model::{DrainMarks, DrainRecord, Effect, Fence, Node, marks};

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

impl Writer {
    /// Fails with a conflict unless the Node's marks are still those of `node`.
    pub async fn set_drain_marks(&self, node: &Node, wanted: &DrainMarks) -> Result<(), CallError> {
        let nodes = Api::<core::Node>::all(self.client());
        let read = call(nodes.get_opt(&node.name)).await?;
        let read = read
            .filter(|it| it.uid() == Some(node.uid.to_string()))
            .filter(|it| marks_of(it).as_ref() == node.drain.as_deref())
            .ok_or(CallError::Conflict)?;
        let patch = Patch::Merge(patch(&read, wanted));
        call(nodes.patch_metadata(&node.name, &PatchParams::default(), &patch))
            .await
            .map(drop)
    }
}

fn marks_of(node: &core::Node) -> Option<DrainMarks> {
    let annotation = |key: &str| node.annotations().get(key).map(String::as_str);
    DrainMarks::read(annotation, |fence| has(node, fence))
}

fn has(node: &core::Node, fence: Fence) -> bool {
    match fence {
        Fence::Taint => taints(node).any(is_ours),
        Fence::Cordon => node.spec.as_ref().and_then(|it| it.unschedulable) == Some(true),
        Fence::Label => node.labels().contains_key(marks::NO_LOAD_BALANCERS),
    }
}

fn taints(node: &core::Node) -> impl Iterator<Item = &core::Taint> {
    node.spec.iter().flat_map(|it| it.taints.iter().flatten())
}

fn is_ours(taint: &core::Taint) -> bool {
    taint.key == marks::TERMINATING && taint.effect == Effect::NoSchedule.name()
}

fn patch(node: &core::Node, wanted: &DrainMarks) -> Value {
    let record = Some(&wanted.record).filter(|it| **it != DrainRecord::default());
    let mut patch = json!({"metadata": {
        "resourceVersion": node.resource_version(),
        "annotations": {
            marks::DRAIN: record.and_then(|it| serde_json::to_string(it).ok()),
            marks::DRAINED: wanted.drained,
        },
    }});
    for fence in Fence::ALL {
        let is_up = wanted.fences.contains(&fence);
        match fence {
            _ if is_up == has(node, fence) => {}
            Fence::Taint => {
                let ours = is_up.then(|| core::Taint {
                    key: marks::TERMINATING.into(),
                    effect: Effect::NoSchedule.name().into(),
                    ..core::Taint::default()
                });
                let others = taints(node).filter(|it| !is_ours(it));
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
