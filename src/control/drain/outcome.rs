//! What became of a request about a pod.

use std::time::Duration;

use crate::cluster::RequestError;

/// The durations are the grace periods that were asked for.
pub enum PodRequestOutcome {
    Detached,
    Evicted(Duration),
    Deleted(Duration),
    Shortened(Duration),
    Gone,
    /// By a disruption budget, for this reason.
    Blocked(String),
    Failed(RequestError),
    /// The pod had changed, or this replica may not write.
    Postponed,
}
