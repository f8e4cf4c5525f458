//! The controller's series on `/metrics`.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use crate::{
    cluster::{EvictionResult, RequestError},
    model::self_metrics::{AFFINITY_EVICTIONS, AFFINITY_MISMATCHED_PODS},
};

#[derive(Clone, Default)]
pub struct AffinityMetrics {
    mismatched_pods: Gauge,
    evictions: Family<[(&'static str, &'static str); 1], Counter>,
}

impl AffinityMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        AFFINITY_MISMATCHED_PODS.register(registry, metrics.mismatched_pods.clone());
        AFFINITY_EVICTIONS.register(registry, metrics.evictions.clone());
        // A series that first appears at 1 hides that eviction from `rate()`.
        for result in ["evicted", "gone", "blocked", "failed"] {
            metrics.evictions.get_or_create_owned(&[("result", result)]);
        }
        metrics
    }

    pub(super) fn set_mismatched_pods(&self, pods: usize) {
        self.mismatched_pods
            .set(pods.try_into().unwrap_or(i64::MAX));
    }

    pub(super) fn count_eviction(&self, eviction: &Result<EvictionResult, RequestError>) {
        let result = match eviction {
            Ok(EvictionResult::Started) => "evicted",
            Ok(EvictionResult::Gone) => "gone",
            Ok(EvictionResult::Blocked(_)) => "blocked",
            Err(_) => "failed",
        };
        self.evictions.get_or_create(&[("result", result)]).inc();
    }
}
