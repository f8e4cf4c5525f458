//! The custom metrics that HPAs and `Autoscaler`s request.

use crate::{
    cluster::ClusterCache,
    model::{
        CustomMetric, Hpa, Name, ObjectRef, Selector,
        custom::{ObjectFilter, ObjectKind, ObjectScope, SeriesRequest},
        scaling::Autoscaler,
    },
};

/// If the target's kind is not watched, its pod selector is unknown here, so all the pods in the
/// namespace are scraped.
pub fn for_hpa(cache: &ClusterCache, hpa: &Hpa) -> Vec<SeriesRequest> {
    let pods = target_pod_selector(cache, &hpa.namespace, &hpa.target, || {
        Some(Selector::default())
    });
    to_series_requests(&hpa.namespace, pods.as_ref(), hpa.custom_metrics.iter())
}

/// If the target's kind is not watched, this uses the selector that the leader puts in the status.
pub fn for_autoscaler(cache: &ClusterCache, autoscaler: &Autoscaler) -> Vec<SeriesRequest> {
    let Ok(spec) = &autoscaler.spec else {
        return Vec::new();
    };
    let reported = || autoscaler.status["selector"].as_str()?.parse().ok();
    let pods = target_pod_selector(cache, &autoscaler.namespace, &spec.target, reported);
    to_series_requests(&autoscaler.namespace, pods.as_ref(), spec.custom_metrics())
}

fn target_pod_selector(
    cache: &ClusterCache,
    namespace: &Name,
    target: &ObjectRef,
    unwatched: impl FnOnce() -> Option<Selector>,
) -> Option<Selector> {
    match target
        .known_kind()
        .and_then(|kind| cache.workloads.of_kind(kind))
    {
        Some(workloads) => workloads
            .get(Some(namespace), &target.name)?
            .selector
            .clone(),
        None => unwatched(),
    }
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
