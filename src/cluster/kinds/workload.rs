//! From the API's workloads and HPAs to slim ones.

use std::marker::PhantomData;

use k8s_openapi::{
    api::autoscaling::v2::{HorizontalPodAutoscaler, HorizontalPodAutoscalerSpec},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde::Deserialize;

use crate::{
    cluster::decode::{
        interner::Pools,
        partial::{Decode, Part, Partial, Unused},
    },
    model::{CustomMetric, Hpa, Selector, Workload},
};

/// Decodes a Deployment, a StatefulSet or a ReplicaSet.
#[derive(Clone, Debug)]
pub struct Apps<K>(PhantomData<K>);

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Spec {
    selector: Option<LabelSelector>,
    replicas: Option<i32>,
}

impl<K: k8s_openapi::Resource + Part> Decode for Apps<K> {
    type Kind = K;
    type Spec = Spec;
    type Status = Unused;
    type Record = Workload;

    fn decode(workload: Partial<Self>, pools: &mut Pools) -> Workload {
        Workload {
            namespace: pools.name(workload.namespace()),
            name: workload.name().into(),
            labels: pools.labels(workload.metadata.labels.as_ref()),
            selector: workload
                .spec
                .selector
                .as_ref()
                .and_then(Selector::from_object),
            owner: (workload.controller()).map(|it| pools.owner(&it.kind, &it.name)),
            replicas: workload.spec.replicas.unwrap_or(1).try_into().unwrap_or(0),
            resource_version: workload.metadata.resource_version,
        }
    }
}

impl Decode for Hpa {
    type Kind = HorizontalPodAutoscaler;
    type Spec = HorizontalPodAutoscalerSpec;
    type Status = Unused;
    type Record = Self;

    fn decode(hpa: Partial<Self>, pools: &mut Pools) -> Self {
        let namespace = pools.name(hpa.namespace());
        let metrics = hpa.spec.metrics.iter().flatten();
        Self {
            custom_metrics: metrics
                .filter_map(|metric| CustomMetric::of(&namespace, metric))
                .collect(),
            namespace,
            name: hpa.name().into(),
            target_api_version: pools.name(
                hpa.spec
                    .scale_target_ref
                    .api_version
                    .as_deref()
                    .unwrap_or_default(),
            ),
            max_replicas: hpa.spec.max_replicas.try_into().unwrap_or(0),
            target: (&hpa.spec.scale_target_ref).into(),
        }
    }
}
