//! Writes an `Autoscaler`'s status.

use async_trait::async_trait;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    api_client::ApiClient,
    error::{RequestError, with_request_timeout},
    write_queue::Priority,
};
use crate::{
    cluster::{decode::partial::PartialObject, kinds::autoscaler::AutoscalerKind},
    model::scaling::Autoscaler,
};

#[async_trait]
pub trait AutoscalerStatusClient: Send + Sync {
    /// Replaces the fields of the status that `status` has.
    async fn patch_status(
        &self,
        autoscaler: &Autoscaler,
        status: &Value,
    ) -> Result<(), RequestError>;
}

#[async_trait]
impl AutoscalerStatusClient for ApiClient {
    async fn patch_status(
        &self,
        autoscaler: &Autoscaler,
        status: &Value,
    ) -> Result<(), RequestError> {
        let api =
            Api::<PartialObject<AutoscalerKind>>::namespaced(self.client(), &autoscaler.namespace);
        let metadata = json!({"resourceVersion": autoscaler.resource_version});
        let (params, patch) = (
            PatchParams::default(),
            Patch::Merge(json!({"metadata": metadata, "status": status})),
        );
        let patch = with_request_timeout(api.patch_status(&autoscaler.name, &params, &patch));
        self.write(Priority::Status, patch).await.map(drop)
    }
}
