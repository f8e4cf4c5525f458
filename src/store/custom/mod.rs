//! Custom metrics in memory: which are requested, and their recent samples.

mod aggregate;
mod budget;
mod delays;
mod history;
mod pages;
mod previously_exposed;
mod requested;
mod target;
#[cfg(test)]
mod tests;
mod view;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::{
    aggregate::CustomMetricValue,
    budget::PointBudget,
    delays::ScrapeDelays,
    history::{SampleGroup, SeriesPoint, SeriesRole},
    requested::RequestedMetrics,
    target::{ActiveTargets, MetricKey, PublishTiming, ScrapedMetric, TargetSamples},
    view::CustomStoreView,
};
use parking_lot::RwLock;

use self::previously_exposed::PreviouslyExposedSeries;
use crate::model::{Pod, WallTime};

#[derive(Default)]
pub struct CustomMetricStore {
    pub requested: RequestedMetrics,
    pub delays: Arc<ScrapeDelays>,
    targets: RwLock<Arc<ActiveTargets>>,
    known: Arc<PreviouslyExposedSeries>,
}

pub struct TargetCounts {
    pub pods: usize,
    pub cadvisors: usize,
}

impl CustomMetricStore {
    pub fn set_targets(&self, targets: ActiveTargets) {
        *self.targets.write() = Arc::new(targets);
    }

    /// `target` must be one of `pod`'s targets.
    pub fn publish_pod_scrape(
        &self,
        pod: &Pod,
        target: &TargetSamples,
        scraped: Vec<(MetricKey, ScrapedMetric)>,
        timing: PublishTiming,
    ) {
        let targets = self.targets.read().clone();
        let pages = targets.pods.get(&pod.uid).and_then(|it| it.as_deref().ok());
        let pages = pages.unwrap_or_default();
        let position = pages
            .iter()
            .position(|it| std::ptr::eq(&raw const **it, target));
        if let Some(endpoint) = &target.endpoint {
            self.known.record_scrape(pod, endpoint, &scraped);
        }
        target.publish(scraped, timing, &pages[..position.unwrap_or(0)]);
    }

    /// Drops the metrics that are no longer requested, and the workloads with no pod in
    /// `scraped_pods`.
    pub fn prune_previously_exposed_series<'a>(&self, scraped_pods: impl Iterator<Item = &'a Pod>) {
        let wanted =
            (self.requested).deduplicate_by(|it| (it.scope.namespace.clone(), it.query.clone()));
        self.known.retain(&wanted, scraped_pods);
    }

    pub fn view_at(&self, window: Duration, now: Instant, wall: WallTime) -> CustomStoreView {
        CustomStoreView {
            targets: self.targets.read().clone(),
            known: self.known.clone(),
            window,
            now,
            wall,
        }
    }

    pub fn target_counts(&self) -> TargetCounts {
        let targets = self.targets.read();
        TargetCounts {
            pods: targets.pods.values().flatten().map(Vec::len).sum(),
            cadvisors: targets.cadvisors.len(),
        }
    }
}
