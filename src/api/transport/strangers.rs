//! Connections on which nobody has authenticated yet.
//!
//! Anyone can open these, so they are few and short-lived, and the newest wins: a flood of them
//! cannot keep out the aggregator, which authenticates with its first request.

use std::{collections::VecDeque, time::Duration};

use tokio_util::sync::{CancellationToken, DropGuard};

const MAX_STRANGERS: usize = 256;
const LIFE: Duration = Duration::from_mins(2);

/// Oldest first.
#[derive(Default)]
pub struct Strangers(VecDeque<Entry>);

struct Entry {
    settled: CancellationToken,
    _evict_on_drop: DropGuard,
}

pub struct Probation {
    /// Cancelled once the client has authenticated, or the connection has ended.
    pub settled: CancellationToken,
    evicted: CancellationToken,
}

impl Strangers {
    pub fn admit(&mut self) -> Probation {
        self.0.retain(|entry| !entry.settled.is_cancelled());
        if self.0.len() == MAX_STRANGERS {
            self.0.pop_front();
        }
        let (settled, evicted) = (CancellationToken::new(), CancellationToken::new());
        self.0.push_back(Entry {
            settled: settled.clone(),
            _evict_on_drop: evicted.clone().drop_guard(),
        });
        Probation { settled, evicted }
    }
}

impl Probation {
    /// Ends when the connection must be closed, and never once it has settled.
    pub async fn failed(&self) {
        let _ = tokio::time::timeout(LIFE, self.evicted.cancelled()).await;
        if self.settled.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }
}

impl Drop for Probation {
    fn drop(&mut self) {
        self.settled.cancel();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_pushes_out_only_strangers_and_they_do_not_last() {
        let mut strangers = Strangers::default();
        let aggregator = strangers.admit();
        aggregator.settled.cancel();
        let flood: Vec<_> = (0..=MAX_STRANGERS).map(|_| strangers.admit()).collect();
        assert!(flood[0].failed().now_or_never().is_some());
        assert!(flood[1].failed().now_or_never().is_none());
        assert!(timeout(LIFE * 2, flood[1].failed()).await.is_ok());
        assert!(timeout(LIFE * 2, aggregator.failed()).await.is_err());
    }
}
