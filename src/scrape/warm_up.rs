//! Limits how many new nodes have their first scrape at once.
//!
//! TLS handshakes are slow, so these scrapes would pile up. Their buffers would be allocated
//! between long-lived connections, and the fragmented heap would never shrink again.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

const MIN_PERMITS: usize = 4;
/// Permits grow with the node count, so that start-up time does not depend on the cluster's size.
const NODES_PER_PERMIT: usize = 24;
/// A slower scrape continues, but releases its permit.
const MAX_PERMIT_HOLD: Duration = Duration::from_secs(1);

pub struct FirstScrapeLimiter {
    permits: Arc<Semaphore>,
    pending: TaskTracker,
}

/// The default value holds no permit.
#[derive(Default)]
pub struct FirstScrapePermit(Option<(OwnedSemaphorePermit, TaskTrackerToken)>);

impl FirstScrapeLimiter {
    pub fn for_nodes(nodes: usize) -> Self {
        let at_once = (nodes / NODES_PER_PERMIT).max(MIN_PERMITS);
        Self {
            permits: Arc::new(Semaphore::new(at_once)),
            pending: TaskTracker::new(),
        }
    }

    pub fn acquire(&self) -> impl Future<Output = FirstScrapePermit> + use<> {
        let (permits, owed) = (self.permits.clone(), self.pending.token());
        async move { FirstScrapePermit(permits.acquire_owned().await.ok().zip(Some(owed))) }
    }

    /// Waits until every requested permit has been released or cancelled.
    pub async fn wait_for_all(self) {
        self.pending.close();
        self.pending.wait().await;
    }
}

impl FirstScrapePermit {
    pub async fn hold_during<T>(self, mut scrape: impl Future<Output = T> + Unpin) -> T {
        if let Some(_held) = self.0
            && let Ok(result) = timeout(MAX_PERMIT_HOLD, &mut scrape).await
        {
            return result;
        }
        scrape.await
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    /// How long until all permits are released, if each scrape takes as long as `takes` says.
    async fn duration(nodes: usize, takes: impl Fn(usize) -> Duration) -> Duration {
        let (limiter, began) = (FirstScrapeLimiter::for_nodes(nodes), Instant::now());
        for node in 0..nodes {
            let (permit, takes) = (limiter.acquire(), takes(node));
            tokio::spawn(async move { permit.await.hold_during(Box::pin(sleep(takes))).await });
        }
        drop(limiter.acquire());
        limiter.wait_for_all().await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_start_takes_as_long_at_any_size_and_hanging_kubelets_add_little() {
        let (healthy, hanging) = (Duration::from_millis(100), Duration::from_secs(10));
        assert_eq!(duration(0, |_| healthy).await, Duration::ZERO);
        assert_eq!(duration(4, |_| hanging).await, MAX_PERMIT_HOLD);
        assert_eq!(duration(240, |_| healthy).await, healthy * 24);
        assert_eq!(duration(4800, |_| healthy).await, healthy * 24);
        let a_tenth_hangs = |node| if node < 24 { hanging } else { healthy };
        assert_eq!(duration(240, a_tenth_hangs).await, healthy * 46);
    }

    #[tokio::test(start_paused = true)]
    async fn first_scrapes_start_within_half_a_minute() {
        let mut longest = Duration::ZERO;
        // These node counts have the most nodes per permit.
        for places in 1..=12 {
            let nodes = places * NODES_PER_PERMIT - 1;
            longest = longest.max(duration(nodes, |_| Duration::from_mins(1)).await);
        }
        assert_eq!(longest, Duration::from_secs(30));
    }
}
