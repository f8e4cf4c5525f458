//! Custom metrics in memory: who wants which, and the recent samples of those.

mod budget;
mod demand;
mod feed;
mod history;
mod known;
mod measure;
mod pages;
#[cfg(test)]
mod tests;
mod view;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use budget::Budget;
pub use demand::Demand;
pub use feed::{Feed, Key, Observation, Timing};
pub use history::{Part, Point, Slot};
pub use measure::Value;
use parking_lot::RwLock;
pub use view::View;

pub use self::feed::Feeds;
use self::known::KnownSeries;
use crate::model::{Pod, WallTime};

#[derive(Default)]
pub struct CustomStore {
    pub demand: Demand,
    feeds: RwLock<Arc<Feeds>>,
    known: Arc<KnownSeries>,
}

/// How many pages are being scraped.
pub struct PageCounts {
    pub pods: usize,
    pub cadvisors: usize,
}

impl CustomStore {
    pub fn set_feeds(&self, feeds: Feeds) {
        *self.feeds.write() = Arc::new(feeds);
    }

    /// Publishes a scrape of `feed`, which is one of `pod`'s.
    pub fn publish_pod_page(
        &self,
        pod: &Pod,
        feed: &Feed,
        observations: Vec<(Key, Observation)>,
        timing: Timing,
    ) {
        let feeds = self.feeds.read().clone();
        let pages = feeds.pods.get(&pod.uid).and_then(|it| it.as_deref().ok());
        let pages = pages.unwrap_or_default();
        let place = pages
            .iter()
            .position(|it| std::ptr::eq(&raw const **it, feed));
        if let Some(endpoint) = &feed.endpoint {
            self.known.record(pod, endpoint, &observations);
        }
        feed.publish(observations, timing, &pages[..place.unwrap_or(0)]);
    }

    /// Forgets what was learnt of metrics that are no longer wanted, and of workloads that have
    /// none of `scraped_pods`.
    pub fn forget_unwanted<'a>(&self, scraped_pods: impl Iterator<Item = &'a Pod>) {
        let wanted = (self.demand).distinct(|it| (it.scope.namespace.clone(), it.query.clone()));
        self.known.retain(&wanted, scraped_pods);
    }

    pub fn view(&self, window: Duration, now: Instant, wall: WallTime) -> View {
        View {
            feeds: self.feeds.read().clone(),
            known: self.known.clone(),
            window,
            now,
            wall,
        }
    }

    pub fn page_counts(&self) -> PageCounts {
        let feeds = self.feeds.read();
        PageCounts {
            pods: feeds.pods.values().flatten().map(Vec::len).sum(),
            cadvisors: feeds.cadvisors.len(),
        }
    }
}
