//! Limits how many new nodes are scraped at once, until each has its first rates.
//!
//! These scrapes are frequent and begin with a TLS handshake, so they would pile up. Their buffers would
//! be allocated between long-lived connections, and the fragmented heap would never shrink again.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use super::timer::MAX_WARM_UP;

const MIN_PERMITS: usize = 4;
/// Permits grow with the node count, so that start-up time does not depend on the cluster's size.
const NODES_PER_PERMIT: usize = 24;
/// A slower scrape continues, but releases its permit.
const MAX_PERMIT_HOLD: Duration = Duration::from_secs(1);
/// A later scrape then starts without a permit, before the sample that it adds to expires.
const MAX_REPEAT_WAIT: Duration = Duration::from_secs(5);

pub struct WarmUpLimiter {
    permits: Arc<Semaphore>,
    first_scrapes: TaskTracker,
}

/// One node's access to the limiter.
pub struct NodeWarmUp {
    permits: Arc<Semaphore>,
    /// `None` once the first scrape has begun.
    first_scrape: Option<TaskTrackerToken>,
    first_scrape_began: Option<Instant>,
}

/// The default value holds no permit.
#[derive(Default)]
pub struct WarmUpPermit(Option<(OwnedSemaphorePermit, Option<TaskTrackerToken>)>);

impl WarmUpLimiter {
    pub fn for_nodes(nodes: usize) -> Self {
        let at_once = (nodes / NODES_PER_PERMIT).max(MIN_PERMITS);
        Self {
            permits: Arc::new(Semaphore::new(at_once)),
            first_scrapes: TaskTracker::new(),
        }
    }

    pub fn add_node(&self) -> NodeWarmUp {
        NodeWarmUp {
            permits: self.permits.clone(),
            first_scrape: Some(self.first_scrapes.token()),
            first_scrape_began: None,
        }
    }

    /// Waits until every node has released its first permit, or is gone.
    pub async fn wait_for_first_scrapes(self) {
        self.first_scrapes.close();
        self.first_scrapes.wait().await;
    }
}

impl NodeWarmUp {
    pub async fn acquire(&mut self) -> WarmUpPermit {
        let permit = self.permits.clone().acquire_owned();
        let permit = match self.first_scrape_began {
            None => permit.await.ok(),
            // A node that starts containers all the time never has every rate.
            Some(began) if began.elapsed() >= MAX_WARM_UP => None,
            Some(_) => (timeout(MAX_REPEAT_WAIT, permit).await.ok()).and_then(Result::ok),
        };
        self.first_scrape_began.get_or_insert_with(Instant::now);
        WarmUpPermit(permit.map(|it| (it, self.first_scrape.take())))
    }
}

impl WarmUpPermit {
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
    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    /// How long until all first permits are released, if each scrape takes as long as `takes` says.
    async fn duration(nodes: usize, takes: impl Fn(usize) -> Duration) -> Duration {
        let (limiter, began) = (WarmUpLimiter::for_nodes(nodes), Instant::now());
        for node in 0..nodes {
            let (mut node, takes) = (limiter.add_node(), takes(node));
            tokio::spawn(async move {
                scrape(&mut node, takes).await;
                sleep(Duration::from_secs(5)).await;
                scrape(&mut node, takes).await;
            });
        }
        drop(limiter.add_node());
        limiter.wait_for_first_scrapes().await;
        began.elapsed()
    }

    async fn scrape(node: &mut NodeWarmUp, takes: Duration) {
        let permit = node.acquire().await;
        permit.hold_during(Box::pin(sleep(takes))).await;
    }

    #[tokio::test(start_paused = true)]
    async fn repeated_scrapes_are_limited_too() {
        let (limiter, began) = (WarmUpLimiter::for_nodes(8), Instant::now());
        let takes = Duration::from_millis(100);
        let scrape_three_times = async |mut node| {
            for _ in 0..3 {
                scrape(&mut node, takes).await;
            }
        };
        join_all((0..8).map(|_| scrape_three_times(limiter.add_node()))).await;
        assert_eq!(began.elapsed(), takes * 8 * 3 / 4);
    }

    #[tokio::test(start_paused = true)]
    async fn a_repeated_scrape_waits_briefly_for_slow_nodes_and_only_during_the_warm_up() {
        let limiter = WarmUpLimiter::for_nodes(1);
        let mut first = limiter.add_node();
        scrape(&mut first, Duration::ZERO).await;
        for _ in 0..200 {
            let mut node = limiter.add_node();
            tokio::spawn(async move { scrape(&mut node, MAX_PERMIT_HOLD).await });
        }
        sleep(MAX_PERMIT_HOLD).await;
        let began = Instant::now();
        first.acquire().await;
        assert_eq!(began.elapsed(), MAX_REPEAT_WAIT);
        sleep(MAX_WARM_UP).await;
        first.acquire().await;
        assert_eq!(began.elapsed(), MAX_REPEAT_WAIT + MAX_WARM_UP);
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
