//! Decodes the `HPAAcceleration` custom resource.

use k8s_openapi::{NamespaceResourceScope, Resource};
use serde::Deserialize;

use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, IgnoredFields, PartialObject},
    },
    model::scaling::{AccelerationStatus, HeldSamples, HpaAcceleration},
};

pub struct HpaAccelerationKind;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WireAccelerationStatus {
    held_samples: Option<HeldSamples>,
    #[serde(flatten)]
    rest: AccelerationStatus,
}

impl Resource for HpaAccelerationKind {
    const API_VERSION: &str = "plimsoll.dev/v1";
    const GROUP: &str = "plimsoll.dev";
    const VERSION: &str = "v1";
    const KIND: &str = "HPAAcceleration";
    const URL_PATH_SEGMENT: &str = "hpaaccelerations";
    type Scope = NamespaceResourceScope;
}

impl Decode for HpaAcceleration {
    const IS_OPTIONAL: bool = true;
    const IS_INDEPENDENT: bool = true;
    type Kind = HpaAccelerationKind;
    type Spec = IgnoredFields;
    type Status = WireAccelerationStatus;
    type Record = Self;

    fn decode(object: PartialObject<Self>, pools: &mut InternPools) -> Self {
        Self {
            namespace: pools.intern(object.namespace()),
            name: object.name().into(),
            resource_version: object.metadata.resource_version,
            status: object.status.rest,
            held_samples: object.status.held_samples,
        }
    }
}
