//! Custom metrics in memory: who wants which, and the recent samples of those.

mod budget;
mod demand;
mod feed;
mod history;
mod measure;
#[cfg(test)]
mod tests;
mod view;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

pub use budget::Budget;
pub use demand::Demand;
pub use feed::{Feed, Key, Observation};
pub use history::{Part, Point, Slot};
pub use measure::Value;
use parking_lot::RwLock;
pub use view::View;

use crate::model::{Name, Uid, WallTime, custom::Missing};

#[derive(Default)]
pub struct CustomStore {
    pub demand: Demand,
    feeds: RwLock<Arc<Feeds>>,
}

/// The feeds that are being scraped.
#[derive(Default)]
pub struct Feeds {
    /// One for each of a pod's pages, or why it has none.
    pub pods: HashMap<Uid, Result<Vec<Arc<Feed>>, Missing>>,
    pub cadvisors: HashMap<Name, Arc<Feed>>,
    /// Pods of which more metrics are wanted than are scraped.
    pub crowded: HashSet<Uid>,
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

    pub fn view(&self, window: Duration, now: Instant, wall: WallTime) -> View {
        View {
            feeds: self.feeds.read().clone(),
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
