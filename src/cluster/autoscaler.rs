//! From the `Autoscaler` custom resource to the record.

use std::sync::Arc;

use k8s_openapi::{NamespaceResourceScope, Resource};
use serde_json::Value;

use super::{
    decode::{Decode, Partial},
    pool::Pools,
};
use crate::model::scaling::{Autoscaler, ScalingSpec};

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
