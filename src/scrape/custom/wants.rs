//! The custom metrics that HPAs and `Autoscaler`s want.

use crate::{
    cluster::Index,
    model::{
        CustomMetric, Hpa, Name, ObjectRef, Selector,
        custom::{Kind, Pick, Scope, Want},
        scaling::Autoscaler,
    },
};

/// What an HPA will ask for. For a kind that is not watched, only the target's own controller
/// knows its pods, so all of the namespace's are kept warm.
pub fn of_hpa(index: &Index, hpa: &Hpa) -> Vec<Want> {
    let pods = pods_of(index, &hpa.namespace, &hpa.target, || {
        Some(Selector::default())
    });
    wants(&hpa.namespace, pods.as_ref(), hpa.custom_metrics.iter())
}

/// Likewise. The leader puts the selector of such a kind in the status.
pub fn of_autoscaler(index: &Index, autoscaler: &Autoscaler) -> Vec<Want> {
    let Ok(spec) = &autoscaler.spec else {
        return Vec::new();
    };
    let reported = || autoscaler.status["selector"].as_str()?.parse().ok();
    let pods = pods_of(index, &autoscaler.namespace, &spec.target, reported);
    wants(&autoscaler.namespace, pods.as_ref(), spec.custom_metrics())
}

fn pods_of(
    index: &Index,
    namespace: &Name,
    target: &ObjectRef,
    unwatched: impl FnOnce() -> Option<Selector>,
) -> Option<Selector> {
    match target
        .known_kind()
        .and_then(|kind| index.workloads.of_kind(kind))
    {
        Some(workloads) => workloads
            .get(Some(namespace), &target.name)?
            .selector
            .clone(),
        None => unwatched(),
    }
}

fn wants<'a>(
    namespace: &Name,
    pods: Option<&Selector>,
    metrics: impl Iterator<Item = &'a CustomMetric>,
) -> Vec<Want> {
    let want = |metric: &CustomMetric| match metric {
        CustomMetric::OfObject(want) => Some(want.clone()),
        CustomMetric::OfPods(query) => {
            let scope = Scope {
                kind: Kind::Pod,
                namespace: Some(namespace.clone()),
                pick: Pick::Matching(pods?.clone()),
            };
            Some(Want {
                scope,
                query: query.clone(),
            })
        }
    };
    metrics.filter_map(want).collect()
}
