//! The namespaces whose pods are scraped late, because they use more than their share of CPU time.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::model::Name;

/// A shorter delay is within the jitter of a busy server.
const MIN_DELAY: Duration = Duration::from_secs(1);
/// A namespace near its share is late only now and then, and its statuses must not flap.
const REMEMBERED_FOR: Duration = Duration::from_secs(30);

/// The latest delay of each, with the time at which it is forgotten.
#[derive(Default)]
pub struct ScrapeDelays(Mutex<HashMap<Name, (Duration, Instant)>>);

impl ScrapeDelays {
    pub const MESSAGE: &str = "the pods of this namespace are scraped less often than requested, \
        because reading their metrics endpoints takes more than the namespace's share of Plimsoll's \
        CPU time. Expose fewer series, or request fewer metrics from them";

    /// Returns whether the namespace has just begun to be slowed.
    pub fn record(&self, namespace: &Name, delay: Duration, now: Instant) -> bool {
        if delay < MIN_DELAY {
            return false;
        }
        let mut delays = self.0.lock();
        let before = delays.insert(namespace.clone(), (delay, now + REMEMBERED_FOR));
        let has_begun = before.is_none_or(|(_, until)| until <= now);
        if has_begun {
            delays.retain(|_, (_, until)| now < *until);
        }
        has_begun
    }

    pub fn is_slowed(&self, namespace: &str, now: Instant) -> bool {
        (self.0.lock().get(namespace)).is_some_and(|(_, until)| now < *until)
    }

    pub fn current(&self, now: Instant) -> Vec<(Name, Duration)> {
        let delays = self.0.lock();
        let current = delays.iter().filter(|(_, (_, until))| now < *until);
        current
            .map(|(namespace, (delay, _))| (namespace.clone(), *delay))
            .collect()
    }
}
