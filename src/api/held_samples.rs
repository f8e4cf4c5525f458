//! Finds the samples that an accelerated HPA must be served in place of the newest.

use crate::{
    cluster::ClusterCache,
    model::{Name, WallTime, scaling::HeldSamples},
    policy::acceleration::must_serve_held_samples,
};

/// `answers` tells whether the request is the one that the HPA makes.
pub fn find_held_samples(
    cache: &ClusterCache,
    namespace: &Name,
    answers: impl Fn(&HeldSamples) -> bool,
) -> Option<HeldSamples> {
    let mut holding =
        (cache.hpa_accelerations).scan(Some(namespace.clone()), |it| it.held_samples.is_some());
    holding.find_map(|acceleration| {
        let held = acceleration
            .held_samples
            .as_ref()
            .filter(|it| answers(it))?;
        let hpa = cache.hpas.get(Some(namespace), &acceleration.name)?;
        must_serve_held_samples(held, &hpa.status, WallTime::now()).then(|| held.clone())
    })
}
