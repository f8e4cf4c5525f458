//! What the nodes controller asks of Cluster API.

use async_trait::async_trait;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    runtime::events::EventType,
};
use serde_json::{Value, json};

use super::ClusterApi;
use crate::{
    cluster::{EventRecorder, Priority, RequestError, with_request_timeout},
    model::{
        Name, Resources, is_dns_subdomain,
        node_group::{
            API_GROUP, DELETE_MACHINE, DELETE_MACHINE_VALUE, Machine, MachineTemplateRef,
            MachineTemplateStatus, NodeGroup,
        },
        scaling::Replicas,
    },
};

const GROUP_KIND: &str = "MachineDeployment";

#[derive(Debug, thiserror::Error)]
#[error("no {0} is served by that name")]
struct UnknownTemplate(String);

#[async_trait]
pub trait NodeGroupClient: Send + Sync {
    /// Fails with a conflict unless the group is still as it was seen.
    async fn resize(&self, group: &NodeGroup, replicas: Replicas) -> Result<(), RequestError>;

    /// Fails with a conflict if the group's size is no longer the one that was seen.
    async fn ensure_size_unchanged(&self, group: &NodeGroup) -> Result<(), RequestError>;

    /// Makes the Machine the one that goes when its group shrinks, or takes that back.
    async fn mark_for_deletion(
        &self,
        machine: &Machine,
        is_marked: bool,
    ) -> Result<(), RequestError>;

    fn publish_group_event(&self, group: &NodeGroup, kind: EventType, reason: &str, note: &str);

    /// Reads the status of a provider's machine template.
    async fn get_template_status(
        &self,
        template: &MachineTemplateRef,
    ) -> Result<MachineTemplateStatus, RequestError>;
}

#[async_trait]
impl NodeGroupClient for ClusterApi {
    async fn resize(&self, group: &NodeGroup, replicas: Replicas) -> Result<(), RequestError> {
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": group.resource_version},
            "spec": {"replicas": replicas},
        }));
        let api = self.dynamic_api(GROUP_KIND, &group.namespace);
        let params = PatchParams::default();
        let patch = with_request_timeout(api.patch_scale(&group.name, &params, &patch));
        self.client.write(Priority::Scale, patch).await.map(drop)
    }

    async fn ensure_size_unchanged(&self, group: &NodeGroup) -> Result<(), RequestError> {
        let api = self.dynamic_api(GROUP_KIND, &group.namespace);
        let scale = with_request_timeout(api.get_scale(&group.name)).await?;
        let replicas = scale.spec.and_then(|it| it.replicas).unwrap_or(0);
        let is_same = i64::from(replicas) == i64::from(group.replicas);
        is_same.then_some(()).ok_or(RequestError::Conflict)
    }

    async fn mark_for_deletion(
        &self,
        machine: &Machine,
        is_marked: bool,
    ) -> Result<(), RequestError> {
        let patch = Patch::Merge(json!({"metadata": {
            "uid": machine.uid.to_string(),
            "annotations": {DELETE_MACHINE: is_marked.then_some(DELETE_MACHINE_VALUE)},
        }}));
        let api = self.dynamic_api("Machine", &machine.namespace);
        let params = PatchParams::default();
        let patch = with_request_timeout(api.patch(&machine.name, &params, &patch));
        self.client.write(Priority::Action, patch).await.map(drop)
    }

    fn publish_group_event(&self, group: &NodeGroup, kind: EventType, reason: &str, note: &str) {
        let about = ObjectReference {
            api_version: Some(self.api_resource(GROUP_KIND).api_version),
            kind: Some(GROUP_KIND.into()),
            namespace: Some(group.namespace.to_string()),
            name: Some(group.name.to_string()),
            uid: Some(group.uid.to_string()),
            ..ObjectReference::default()
        };
        self.client.publish_event(about, kind, reason, note);
    }

    async fn get_template_status(
        &self,
        template: &MachineTemplateRef,
    ) -> Result<MachineTemplateStatus, RequestError> {
        let unknown = || RequestError::other(UnknownTemplate(template.kind.to_string()));
        // The name goes into a URL, where it must not lead elsewhere.
        if !is_dns_subdomain(&template.name) {
            return Err(unknown());
        }
        let client = self.client.client();
        let group =
            with_request_timeout(kube::discovery::group(&client, &template.api_group)).await?;
        let (resource, _) = group.recommended_kind(&template.kind).ok_or_else(unknown)?;
        let api = Api::<DynamicObject>::namespaced_with(client, &template.namespace, &resource);
        Ok(parse_template_status(
            &with_request_timeout(api.get(&template.name)).await?.data["status"],
        ))
    }
}

impl ClusterApi {
    fn dynamic_api(&self, kind: &str, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.client(), namespace, &self.api_resource(kind))
    }

    fn api_resource(&self, kind: &str) -> ApiResource {
        let version = *self.version.borrow();
        ApiResource::from_gvk(&GroupVersionKind::gvk(API_GROUP, version, kind))
    }
}

fn parse_template_status(status: &Value) -> MachineTemplateStatus {
    let mut capacity = Resources::default();
    for (name, amount) in status["capacity"].as_object().into_iter().flatten() {
        let text = (amount.as_str()).map_or_else(|| amount.to_string(), str::to_owned);
        capacity.set(name, text.parse().unwrap_or_default());
    }
    let info = |key| status["nodeInfo"][key].as_str().map(Name::from);
    MachineTemplateStatus {
        capacity,
        os: info("operatingSystem"),
        architecture: info("architecture"),
    }
}
