//! Decodes workloads for the cache.

use std::marker::PhantomData;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, IgnoredFields, PartialObject, SpecOrStatus},
    },
    model::{Selector, Workload},
};

/// Decodes a Deployment, a StatefulSet or a ReplicaSet.
#[derive(Clone, Debug)]
pub struct WorkloadDecoder<K>(PhantomData<K>);

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Spec {
    selector: Option<LabelSelector>,
    replicas: Option<i32>,
}

impl<K: k8s_openapi::Resource + SpecOrStatus> Decode for WorkloadDecoder<K> {
    type Kind = K;
    type Spec = Spec;
    type Status = IgnoredFields;
    type Record = Workload;

    fn decode(workload: PartialObject<Self>, pools: &mut InternPools) -> Workload {
        Workload {
            namespace: pools.intern(workload.namespace()),
            name: workload.name().into(),
            labels: pools.intern_labels(workload.metadata.labels.as_ref()),
            selector: workload
                .spec
                .selector
                .as_ref()
                .and_then(Selector::from_label_selector),
            owner: (workload.controller_ref()).map(|it| pools.intern_owner(&it.kind, &it.name)),
            replicas: workload.spec.replicas.unwrap_or(1).try_into().unwrap_or(0),
            resource_version: workload.metadata.resource_version,
        }
    }
}
