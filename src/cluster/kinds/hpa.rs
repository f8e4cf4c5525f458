//! Decodes an HPA for the cache.

use std::sync::Arc;

use k8s_openapi::{
    Resource,
    api::{
        autoscaling::v2::{HorizontalPodAutoscaler, HorizontalPodAutoscalerSpec},
        core::v1::ObjectReference,
    },
};
use serde::Deserialize;

use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, PartialObject},
    },
    model::{
        CustomMetric, Hpa, WallTime,
        scaling::{AccelerationMode, HpaStatus, ScalerCondition, ScalingSpec},
        trim_quotes,
    },
};

/// Kubernetes has no way to pause an HPA. These are KEDA's, which it copies to the HPAs that it makes.
const PAUSE_ANNOTATIONS: [&str; 2] = [
    "autoscaling.keda.sh/paused",
    "autoscaling.keda.sh/paused-replicas",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WireHpaStatus {
    desired_replicas: i32,
    last_scale_time: Option<WallTime>,
    conditions: Vec<ScalerCondition>,
}

impl Decode for Hpa {
    type Kind = HorizontalPodAutoscaler;
    type Spec = HorizontalPodAutoscalerSpec;
    type Status = WireHpaStatus;
    type Record = Self;

    fn decode(hpa: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let namespace = pools.intern(hpa.namespace());
        let (metrics, target) = (
            hpa.spec.metrics.iter().flatten(),
            &hpa.spec.scale_target_ref,
        );
        let mut pauses = PAUSE_ANNOTATIONS
            .into_iter()
            .filter_map(|key| hpa.annotation(key));
        Self {
            name: hpa.name().into(),
            uid: hpa.uid().into(),
            target: target.into(),
            target_api_version: pools.intern(target.api_version.as_deref().unwrap_or_default()),
            max_replicas: hpa.spec.max_replicas.try_into().unwrap_or(0),
            custom_metrics: metrics
                .filter_map(|metric| CustomMetric::from_metric_spec(&namespace, metric))
                .collect(),
            accelerate: AccelerationMode::value_in(&hpa.metadata),
            controller: (hpa.controller_ref()).map(|it| pools.intern_owner(&it.kind, &it.name)),
            has_pause_annotation: pauses.any(|it| !trim_quotes(it).eq_ignore_ascii_case("false")),
            status: HpaStatus {
                desired_replicas: hpa.status.desired_replicas.try_into().unwrap_or(0),
                last_scale_time: hpa.status.last_scale_time,
                conditions: (hpa.status.conditions.iter())
                    .map(|it| intern_condition(it, pools))
                    .collect(),
            },
            spec: ScalingSpec::from_hpa(&namespace, hpa.spec).map(Arc::new),
            namespace,
        }
    }
}

/// Healthy HPAs all have the same few conditions.
fn intern_condition(condition: &ScalerCondition, pools: &mut InternPools) -> ScalerCondition {
    ScalerCondition {
        kind: pools.intern(&condition.kind),
        status: pools.intern(&condition.status),
        reason: pools.intern(&condition.reason),
        message: pools.intern(&condition.message),
    }
}

pub fn hpa_reference(hpa: &Hpa) -> ObjectReference {
    ObjectReference {
        api_version: Some(HorizontalPodAutoscaler::API_VERSION.into()),
        kind: Some(HorizontalPodAutoscaler::KIND.into()),
        namespace: Some(hpa.namespace.to_string()),
        name: Some(hpa.name.to_string()),
        uid: Some(hpa.uid.to_string()),
        ..ObjectReference::default()
    }
}
