//! Nodes that appear together take turns at their first scrape.
//!
//! Handshakes are slow, so these scrapes would pile up. The buffers of each would lie between
//! connections that stay, and the heap would never shrink again.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

const FEWEST_AT_ONCE: usize = 4;
/// In proportion, so that a start takes as long in a large cluster as in a small one.
const NODES_PER_TURN: usize = 24;
/// A slower scrape goes on, but no longer keeps another waiting.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub struct Turns {
    permits: Arc<Semaphore>,
    owed: TaskTracker,
}

/// By default, one that keeps nobody waiting.
#[derive(Default)]
pub struct Turn(Option<(OwnedSemaphorePermit, TaskTrackerToken)>);

impl Turns {
    pub fn among(nodes: usize) -> Self {
        let at_once = (nodes / NODES_PER_TURN).max(FEWEST_AT_ONCE);
        Self {
            permits: Arc::new(Semaphore::new(at_once)),
            owed: TaskTracker::new(),
        }
    }

    pub fn queue(&self) -> impl Future<Output = Turn> + use<> {
        let (permits, owed) = (self.permits.clone(), self.owed.token());
        async move { Turn(permits.acquire_owned().await.ok().zip(Some(owed))) }
    }

    /// Waits until all who have queued have had their turn, or left.
    pub async fn over(self) {
        self.owed.close();
        self.owed.wait().await;
    }
}

impl Turn {
    pub async fn spend_on<T>(self, mut scrape: impl Future<Output = T> + Unpin) -> T {
        if let Some(_held) = self.0
            && let Ok(result) = timeout(LONGEST_TURN, &mut scrape).await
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

    /// How long the turns take, if each scrape takes as long as `takes` says.
    async fn duration(nodes: usize, takes: impl Fn(usize) -> Duration) -> Duration {
        let (turns, began) = (Turns::among(nodes), Instant::now());
        for node in 0..nodes {
            let (turn, takes) = (turns.queue(), takes(node));
            tokio::spawn(async move { turn.await.spend_on(Box::pin(sleep(takes))).await });
        }
        drop(turns.queue());
        turns.over().await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_start_takes_as_long_at_any_size_and_hanging_kubelets_add_little() {
        let (healthy, hanging) = (Duration::from_millis(100), Duration::from_secs(10));
        assert_eq!(duration(0, |_| healthy).await, Duration::ZERO);
        assert_eq!(duration(4, |_| hanging).await, LONGEST_TURN);
        assert_eq!(duration(240, |_| healthy).await, healthy * 24);
        assert_eq!(duration(4800, |_| healthy).await, healthy * 24);
        let a_tenth_hangs = |node| if node < 24 { hanging } else { healthy };
        assert_eq!(duration(240, a_tenth_hangs).await, healthy * 46);
    }

    #[tokio::test(start_paused = true)]
    async fn turns_take_half_a_minute_at_most() {
        let mut longest = Duration::ZERO;
        // The sizes at which the most nodes share a place.
        for places in 1..=12 {
            let nodes = places * NODES_PER_TURN - 1;
            longest = longest.max(duration(nodes, |_| Duration::from_mins(1)).await);
        }
        assert_eq!(longest, Duration::from_secs(30));
    }
}
