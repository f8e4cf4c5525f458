//! Decodes workloads and HPAs for the cache.

use std::marker::PhantomData;

use k8s_openapi::{
    api::autoscaling::v2::{HorizontalPodAutoscaler, HorizontalPodAutoscalerSpec},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde::Deserialize;

use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, IgnoredFields, PartialObject, SpecOrStatus},
    },
    model::{CustomMetric, Hpa, Selector, Workload},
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

impl Decode for Hpa {
    type Kind = HorizontalPodAutoscaler;
    type Spec = HorizontalPodAutoscalerSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(hpa: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let namespace = pools.intern(hpa.namespace());
        let metrics = hpa.spec.metrics.iter().flatten();
        Self {
            custom_metrics: metrics
                .filter_map(|metric| CustomMetric::from_metric_spec(&namespace, metric))
                .collect(),
            namespace,
            name: hpa.name().into(),
            target_api_version: pools.intern(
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
