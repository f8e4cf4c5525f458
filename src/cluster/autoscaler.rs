//! The `Autoscaler` custom resource: its record, and its status.

use std::sync::Arc;

use k8s_openapi::{NamespaceResourceScope, Resource, api::core::v1::ObjectReference};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::{
    CallError, Record, Writer, call,
    decode::{Decode, Partial},
    pool::Pools,
};
use crate::model::{
    Name,
    scaling::{Autoscaler, ScalingSpec},
};

#[derive(Clone, Debug)]
pub struct AutoscalerKind;

impl Resource for AutoscalerKind {
    const API_VERSION: &str = "plimsoll.dev/v1";
    const GROUP: &str = "plimsoll.dev";
    const VERSION: &str = "v1";
    const KIND: &str = "Autoscaler";
    const URL_PATH_SEGMENT: &str = "autoscalers";
    type Scope = NamespaceResourceScope;
}

impl Record for Autoscaler {
    fn namespace(&self) -> Option<&Name> {
        Some(&self.namespace)
    }

    fn name(&self) -> &Name {
        &self.name
    }

    /// Most changes are the echo of a status that was written here.
    fn is_news_after(&self, before: &Self) -> bool {
        (&self.uid, self.generation) != (&before.uid, before.generation)
            || self.status["selector"] != before.status["selector"]
    }
}

impl Decode for AutoscalerKind {
    const IS_OPTIONAL: bool = true;
    type Kind = Self;
    /// Untyped, so that one odd object cannot fail the list of them all.
    type Spec = Value;
    type Status = Value;
    type Record = Autoscaler;

    fn decode(mut object: Partial<Self>, pools: &mut Pools) -> Autoscaler {
        let namespace = pools.name(object.namespace());
        if let Some(status) = object.status.as_object_mut() {
            status.retain(|key, _| !matches!(&**key, "decision" | "currentMetrics"));
        }
        Autoscaler {
            spec: ScalingSpec::parse(&namespace, &object.spec).map(Arc::new),
            namespace,
            name: object.name().into(),
            uid: object.uid().into(),
            resource_version: object.metadata.resource_version,
            generation: object.metadata.generation,
            status: object.status,
        }
    }
}

impl Writer {
    /// Replaces the fields of the status that `status` has.
    pub async fn set_status(
        &self,
        autoscaler: &Autoscaler,
        status: &Value,
    ) -> Result<(), CallError> {
        let api = Api::<Partial<AutoscalerKind>>::namespaced(self.client(), &autoscaler.namespace);
        let patch = Patch::Merge(
            json!({"metadata": {"resourceVersion": autoscaler.resource_version}, "status": status}),
        );
        call(api.patch_status(&autoscaler.name, &PatchParams::default(), &patch))
            .await
            .map(drop)
    }
}

pub fn reference_to(autoscaler: &Autoscaler) -> ObjectReference {
    ObjectReference {
        api_version: Some(AutoscalerKind::API_VERSION.into()),
        kind: Some(AutoscalerKind::KIND.into()),
        namespace: Some(autoscaler.namespace.to_string()),
        name: Some(autoscaler.name.to_string()),
        uid: Some(autoscaler.uid.to_string()),
        ..ObjectReference::default()
    }
}
