//! The custom metrics that HPAs and `Autoscaler`s request.

use crate::{
    cluster::ClusterCache,
    model::{
        CustomMetric, Hpa, Name, Selector,
        custom::{ObjectFilter, ObjectKind, ObjectScope, SeriesRequest},
        scaling::Autoscaler,
    },
};

pub fn for_hpa(cache: &ClusterCache, hpa: &Hpa) -> Vec<SeriesRequest> {
    let pods = cache.hpa_pod_selector(hpa);
    to_series_requests(&hpa.namespace, pods.as_ref(), hpa.custom_metrics.iter())
}

pub fn for_autoscaler(cache: &ClusterCache, autoscaler: &Autoscaler) -> Vec<SeriesRequest> {
    let Ok(spec) = &autoscaler.spec else {
        return Vec::new();
    };
    let pods = cache.autoscaler_pod_selector(autoscaler);
    to_series_requests(&autoscaler.namespace, pods.as_ref(), spec.custom_metrics())
}

fn to_series_requests<'a>(
    namespace: &Name,
    pods: Option<&Selector>,
    metrics: impl Iterator<Item = &'a CustomMetric>,
) -> Vec<SeriesRequest> {
    let request = |metric: &CustomMetric| match metric {
        CustomMetric::Object(request) => Some(request.clone()),
        CustomMetric::Pods(query) => {
            let scope = ObjectScope {
                kind: ObjectKind::Pod,
                namespace: Some(namespace.clone()),
                filter: ObjectFilter::Matching(pods?.clone()),
            };
            Some(SeriesRequest {
                scope,
                query: query.clone(),
            })
        }
    };
    metrics.filter_map(request).collect()
}
