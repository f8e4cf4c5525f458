//! Nodes that appear together take turns at their first scrape.
//!
//! Handshakes are slow, so these scrapes would pile up. The buffers of each would lie between
//! connections that stay, and the heap would never shrink again.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

const FEWEST_AT_ONCE: usize = 4;
/// In proportion, so that a start takes as long in a large cluster as in a small one.
const NODES_PER_TURN: usize = 24;
/// A slower scrape goes on, but no longer keeps another waiting.
const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Turns(Arc<Semaphore>);

/// By default, one that keeps nobody waiting.
#[derive(Default)]
pub struct Turn(Option<OwnedSemaphorePermit>);

impl Turns {
    pub fn among(nodes: usize) -> Self {
        let at_once = (nodes / NODES_PER_TURN).max(FEWEST_AT_ONCE);
        Self(Arc::new(Semaphore::new(at_once)))
    }

    pub async fn wait(self) -> Turn {
        Turn(self.0.acquire_owned().await.ok())
    }
}

impl Turn {
    pub async fn spend_on<T>(self, mut scrape: impl Future<Output = T> + Unpin) -> T {
        if let Some(_permit) = self.0
            && let Ok(result) = timeout(LONGEST_TURN, &mut scrape).await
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

    /// When the last scrape begins, if each takes as long as `takes` says.
    async fn last_start(nodes: usize, takes: impl Fn(usize) -> Duration) -> Duration {
        let (turns, began) = (Turns::among(nodes), Instant::now());
        let scrape = async |node| {
            let turn = turns.clone().wait().await;
            let waited = began.elapsed();
            turn.spend_on(Box::pin(sleep(takes(node)))).await;
            waited
        };
        let waits = join_all((0..nodes).map(scrape)).await;
        waits.into_iter().max().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_start_takes_as_long_at_any_size_and_hanging_kubelets_add_little() {
        let (healthy, hanging) = (Duration::from_millis(100), Duration::from_secs(10));
        assert_eq!(last_start(4, |_| hanging).await, Duration::ZERO);
        assert_eq!(last_start(240, |_| healthy).await, healthy * 23);
        assert_eq!(last_start(4800, |_| healthy).await, healthy * 23);
        let a_tenth_hangs = |node| if node < 24 { hanging } else { healthy };
        assert_eq!(last_start(240, a_tenth_hangs).await, healthy * 45);
    }
}
