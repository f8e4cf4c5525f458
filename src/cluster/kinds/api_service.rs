//! What Plimsoll keeps of an APIService.

use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::{APIService, APIServiceSpec};

use crate::{
    cluster::{
        CachedObject,
        decode::{
            interner::InternPools,
            partial::{Decode, IgnoredFields, PartialObject},
        },
    },
    model::Name,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiServiceRecord {
    pub name: Name,
    pub resource_version: Option<String>,
    /// The namespace and name of the Service that it points at.
    pub service: Option<(String, String)>,
    pub ca_bundle: Vec<u8>,
}

impl CachedObject for ApiServiceRecord {
    fn name(&self) -> &Name {
        &self.name
    }
}

impl Decode for ApiServiceRecord {
    type Kind = APIService;
    type Spec = APIServiceSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(object: PartialObject<Self>, _: &mut InternPools) -> Self {
        Self {
            name: object.name().into(),
            resource_version: object.metadata.resource_version,
            service: object.spec.service.and_then(|it| it.namespace.zip(it.name)),
            ca_bundle: object
                .spec
                .ca_bundle
                .map(|bundle| bundle.0)
                .unwrap_or_default(),
        }
    }
}
