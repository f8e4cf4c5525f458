//! Writes `HPAAcceleration`s, and finds out whose metrics an HPA reads.

use async_trait::async_trait;
use k8s_openapi::Resource;
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use serde_json::{Value, json};

use super::{
    api_client::ApiClient,
    discovery::MetricsApi,
    error::{RequestError, with_request_timeout},
    write_queue::Priority,
};
use crate::{
    cluster::{
        decode::partial::PartialObject,
        kinds::{hpa::hpa_reference, hpa_acceleration::HpaAccelerationKind},
    },
    model::{
        Hpa, keys,
        scaling::{AccelerationStatus, HeldSamples, HpaAcceleration},
    },
};

/// The status and the held samples are written at the same time, so each has a field manager.
const STATUS_MANAGER: &str = "plimsoll";
const SAMPLES_MANAGER: &str = "plimsoll-held-samples";

#[derive(Debug, thiserror::Error)]
#[error(
    "the CRD hpaaccelerations.plimsoll.dev is not installed; apply `plimsoll manifests --crds-only`"
)]
struct MissingCrd;

#[async_trait]
pub trait HpaAccelerationClient: Send + Sync {
    /// Creates the object if it is missing.
    async fn apply_acceleration_status(
        &self,
        hpa: &Hpa,
        status: &AccelerationStatus,
    ) -> Result<(), RequestError>;

    /// The same, for the held samples.
    async fn hold_samples(&self, hpa: &Hpa, samples: &HeldSamples) -> Result<(), RequestError>;

    /// Fails with a conflict unless the object is still as in `read`.
    async fn release_samples(&self, read: &HpaAcceleration) -> Result<(), RequestError>;

    /// Fails with a conflict unless the object is still as in `read`.
    async fn delete_acceleration(&self, read: &HpaAcceleration) -> Result<(), RequestError>;

    /// Asks through the aggregator, as the HPA does.
    async fn is_served_by_plimsoll(&self, api: MetricsApi) -> Result<bool, RequestError>;
}

#[async_trait]
impl HpaAccelerationClient for ApiClient {
    async fn apply_acceleration_status(
        &self,
        hpa: &Hpa,
        status: &AccelerationStatus,
    ) -> Result<(), RequestError> {
        self.apply_acceleration(hpa, STATUS_MANAGER, Priority::Status, json!(status))
            .await
    }

    async fn hold_samples(&self, hpa: &Hpa, samples: &HeldSamples) -> Result<(), RequestError> {
        let status = json!({"heldSamples": samples});
        self.apply_acceleration(hpa, SAMPLES_MANAGER, Priority::Scale, status)
            .await
    }

    async fn release_samples(&self, read: &HpaAcceleration) -> Result<(), RequestError> {
        let (api, params) = (
            self.accelerations_api(&read.namespace),
            PatchParams::default(),
        );
        let metadata = json!({"resourceVersion": read.resource_version});
        let patch = Patch::Merge(json!({"metadata": metadata, "status": {"heldSamples": null}}));
        let patch = with_request_timeout(api.patch(&read.name, &params, &patch));
        self.write(Priority::Status, patch).await.map(drop)
    }

    async fn delete_acceleration(&self, read: &HpaAcceleration) -> Result<(), RequestError> {
        let api = self.accelerations_api(&read.namespace);
        let params = DeleteParams::default().preconditions(Preconditions {
            resource_version: read.resource_version.clone(),
            uid: None,
        });
        let delete = with_request_timeout(api.delete(&read.name, &params));
        self.write(Priority::Status, delete).await.map(drop)
    }

    async fn is_served_by_plimsoll(&self, api: MetricsApi) -> Result<bool, RequestError> {
        // Every provider of either group has this version.
        let request = http::Request::get(format!("/apis/{}/v1beta1", api.group()));
        let request = request
            .body(Vec::new().into())
            .map_err(RequestError::other)?;
        let reply = with_request_timeout(self.client().send(request)).await?;
        match reply.status() {
            code if code.is_success() || code == http::StatusCode::NOT_FOUND => {
                Ok(code.is_success() && reply.headers().contains_key(keys::VERSION_HEADER))
            }
            code => Err(RequestError::other(DiscoveryFailed(api.group(), code))),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the discovery of {0} failed: {1}")]
struct DiscoveryFailed(&'static str, http::StatusCode);

impl ApiClient {
    fn accelerations_api(&self, namespace: &str) -> Api<PartialObject<HpaAcceleration>> {
        Api::namespaced(self.client(), namespace)
    }

    async fn apply_acceleration(
        &self,
        hpa: &Hpa,
        manager: &str,
        priority: Priority,
        status: Value,
    ) -> Result<(), RequestError> {
        let owner = hpa_reference(hpa);
        let owner = json!({"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid});
        let object = Patch::Apply(json!({
            "apiVersion": HpaAccelerationKind::API_VERSION,
            "kind": HpaAccelerationKind::KIND,
            "metadata": {"name": hpa.name, "ownerReferences": [owner]},
            "status": status,
        }));
        let (api, params) = (
            self.accelerations_api(&hpa.namespace),
            PatchParams::apply(manager).force(),
        );
        let apply = with_request_timeout(api.patch(&hpa.name, &params, &object));
        match self.write(priority, apply).await {
            Err(RequestError::Refused(status)) if status.code == 404 => {
                Err(RequestError::other(MissingCrd))
            }
            result => result.map(drop),
        }
    }
}
