//! Limits the connections on which no client has authenticated yet.
//!
//! Anyone can open these, so they are few and short-lived, and a new one evicts the oldest. A flood
//! of them cannot keep out the aggregator, which authenticates with its first request.

use std::{collections::VecDeque, time::Duration};

use tokio_util::sync::{CancellationToken, DropGuard};

const MAX_UNAUTHENTICATED: usize = 256;
const AUTH_TIMEOUT: Duration = Duration::from_mins(2);

/// Oldest first.
#[derive(Default)]
pub struct PreAuthLimiter(VecDeque<PreAuthEntry>);

struct PreAuthEntry {
    released: CancellationToken,
    _evict_on_drop: DropGuard,
}

pub struct PreAuthPermit {
    /// Cancelled once the client has authenticated, or the connection has ended.
    pub released: CancellationToken,
    evicted: CancellationToken,
}

impl PreAuthLimiter {
    pub fn admit(&mut self) -> PreAuthPermit {
        self.0.retain(|entry| !entry.released.is_cancelled());
        if self.0.len() == MAX_UNAUTHENTICATED {
            self.0.pop_front();
        }
        let (settled, evicted) = (CancellationToken::new(), CancellationToken::new());
        self.0.push_back(PreAuthEntry {
            released: settled.clone(),
            _evict_on_drop: evicted.clone().drop_guard(),
        });
        PreAuthPermit {
            released: settled,
            evicted,
        }
    }
}

impl PreAuthPermit {
    /// Returns when the connection must be closed. Never returns once the permit is released.
    pub async fn wait_until_revoked(&self) {
        let _ = tokio::time::timeout(AUTH_TIMEOUT, self.evicted.cancelled()).await;
        if self.released.is_cancelled() {
            std::future::pending::<()>().await;
        }
    }
}

impl Drop for PreAuthPermit {
    fn drop(&mut self) {
        self.released.cancel();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_unauthenticated_connections_are_evicted_or_time_out() {
        let mut limiter = PreAuthLimiter::default();
        let aggregator = limiter.admit();
        aggregator.released.cancel();
        let flood: Vec<_> = (0..=MAX_UNAUTHENTICATED).map(|_| limiter.admit()).collect();
        assert!(flood[0].wait_until_revoked().now_or_never().is_some());
        assert!(flood[1].wait_until_revoked().now_or_never().is_none());
        assert!(
            timeout(AUTH_TIMEOUT * 2, flood[1].wait_until_revoked())
                .await
                .is_ok()
        );
        assert!(
            timeout(AUTH_TIMEOUT * 2, aggregator.wait_until_revoked())
                .await
                .is_err()
        );
    }
}
