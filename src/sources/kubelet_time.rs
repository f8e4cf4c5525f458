//! When a kubelet's sample was taken, by this process's clock.

use std::time::Instant;

use crate::{model::WallTime, store::MAX_KUBELET_REFRESH};

/// A sample is older than its scrape. Its timestamp says by how much, but is believed only as far
/// as a kubelet can lag, since the node's clock may be off.
pub fn sample_instant(timestamp: WallTime, scraped: Instant, now: (Instant, WallTime)) -> Instant {
    let lag = (now.1.since(timestamp)).saturating_sub(now.0.duration_since(scraped));
    scraped
        .checked_sub(lag.min(MAX_KUBELET_REFRESH))
        .unwrap_or(scraped)
}
