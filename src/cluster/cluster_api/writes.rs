//! What the nodes controller asks of Cluster API.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    runtime::events::EventType,
};
use serde_json::{Value, json};

use super::ClusterApi;
use crate::{
    cluster::{CallError, call},
    model::{
        Name, Resources, is_subdomain,
        node_group::{
            API_GROUP, DELETE_MACHINE, Machine, MachineShape, NodeGroup, OWN_MARK, TemplateRef,
        },
        scaling::Replicas,
    },
};

const GROUP_KIND: &str = "MachineDeployment";

impl ClusterApi {
    /// Fails with a conflict unless the group is still as it was seen.
    pub async fn resize(&self, group: &NodeGroup, replicas: Replicas) -> Result<(), CallError> {
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": group.resource_version},
            "spec": {"replicas": replicas},
        }));
        let api = self.objects(GROUP_KIND, &group.namespace);
        (call(api.patch_scale(&group.name, &PatchParams::default(), &patch)).await).map(drop)
    }

    /// Fails with a conflict if the group's size is no longer the one that was seen.
    pub async fn confirm(&self, group: &NodeGroup) -> Result<(), CallError> {
        let api = self.objects(GROUP_KIND, &group.namespace);
        let scale = call(api.get_scale(&group.name)).await?;
        let replicas = scale.spec.and_then(|it| it.replicas).unwrap_or(0);
        let is_same = i64::from(replicas) == i64::from(group.replicas);
        is_same.then_some(()).ok_or(CallError::Conflict)
    }

    /// Makes the Machine the one that goes when its group shrinks, or takes that back.
    pub async fn mark(&self, machine: &Machine, is_marked: bool) -> Result<(), CallError> {
        let patch = Patch::Merge(json!({"metadata": {
            "uid": machine.uid.to_string(),
            "annotations": {DELETE_MACHINE: is_marked.then_some(OWN_MARK)},
        }}));
        let api = self.objects("Machine", &machine.namespace);
        (call(api.patch(&machine.name, &PatchParams::default(), &patch)).await).map(drop)
    }

    pub fn event(&self, group: &NodeGroup, kind: EventType, reason: &str, note: &str) {
        let about = ObjectReference {
            api_version: Some(self.resource(GROUP_KIND).api_version),
            kind: Some(GROUP_KIND.into()),
            namespace: Some(group.namespace.to_string()),
            name: Some(group.name.to_string()),
            uid: Some(group.uid.to_string()),
            ..ObjectReference::default()
        };
        self.writer.event(about, kind, reason, note);
    }

    /// Reads the status of a provider's machine template.
    pub async fn shape(&self, template: &TemplateRef) -> Result<MachineShape, CallError> {
        let unknown = || CallError::Failed(format!("no {} is served by that name", template.kind));
        // The name goes into a URL, where it must not lead elsewhere.
        if !is_subdomain(&template.name) {
            return Err(unknown());
        }
        let client = self.writer.client();
        let group = call(kube::discovery::group(&client, &template.api_group)).await?;
        let (resource, _) = group.recommended_kind(&template.kind).ok_or_else(unknown)?;
        let api = Api::<DynamicObject>::namespaced_with(client, &template.namespace, &resource);
        Ok(shape(&call(api.get(&template.name)).await?.data["status"]))
    }

    fn objects(&self, kind: &str, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.writer.client(), namespace, &self.resource(kind))
    }

    fn resource(&self, kind: &str) -> ApiResource {
        let version = *self.version.borrow();
        ApiResource::from_gvk(&GroupVersionKind::gvk(API_GROUP, version, kind))
    }
}

fn shape(status: &Value) -> MachineShape {
    let mut capacity = Resources::default();
    for (name, amount) in status["capacity"].as_object().into_iter().flatten() {
        let text = (amount.as_str()).map_or_else(|| amount.to_string(), str::to_owned);
        capacity.set(name, text.parse().unwrap_or_default());
    }
    let info = |key| status["nodeInfo"][key].as_str().map(Name::from);
    MachineShape {
        capacity,
        os: info("operatingSystem"),
        architecture: info("architecture"),
    }
}
