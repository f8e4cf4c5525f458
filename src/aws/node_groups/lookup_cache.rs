//! Keeps what seldom changes, such as an instance type's size, so that it is seldom asked for.

use std::{collections::HashMap, hash::Hash, time::Duration};

use tokio::time::{Instant, timeout};
use tracing::warn;

use crate::{aws::error::AwsError, model::format_error_chain};

const REFRESH_AFTER: Duration = Duration::from_mins(5);
const RETRY_AFTER: Duration = Duration::from_secs(30);

/// A service that never answers, as from a private network without an endpoint for it, must not use
/// up the time for reading the groups. So after one timeout, it is not asked about any key for a while.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(15);
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_mins(2);
const NO_ANSWER: &str = "no answer in time";

pub struct LookupCache<K, V> {
    lookups: HashMap<K, Lookup<V>>,
    paused_until: Option<Instant>,
}

struct Lookup<V> {
    due: Instant,
    /// The last value that could be read, or else the last error.
    result: Result<V, String>,
}

impl<K, V> Default for LookupCache<K, V> {
    fn default() -> Self {
        Self {
            lookups: HashMap::new(),
            paused_until: None,
        }
    }
}

impl<K: Clone + Eq + Hash, V: Clone> LookupCache<K, V> {
    /// `read` is awaited only when the value is due. `what` completes "doing without …".
    pub async fn get(
        &mut self,
        key: &K,
        what: &str,
        read: impl Future<Output = Result<V, AwsError>>,
    ) -> Result<V, String> {
        let now = Instant::now();
        if let Some(lookup) = self.lookups.get(key).filter(|it| now < it.due) {
            return lookup.result.clone();
        }
        let result = if self.paused_until.is_some_and(|it| now < it) {
            Err(NO_ANSWER.to_owned())
        } else if let Ok(result) = timeout(LOOKUP_TIMEOUT, read).await {
            result.map_err(|it| format_error_chain(&it))
        } else {
            self.paused_until = Some(Instant::now() + PAUSE_AFTER_TIMEOUT);
            Err(NO_ANSWER.to_owned())
        };
        let earlier = self.lookups.remove(key).map(|it| it.result);
        if let (Err(error), None) = (&result, &earlier) {
            warn!(error, "continuing without {what}");
        }
        let due = Instant::now()
            + if result.is_ok() {
                REFRESH_AFTER
            } else {
                RETRY_AFTER
            };
        let result = result.or_else(|error| earlier.and_then(Result::ok).ok_or(error));
        self.lookups.insert(
            key.clone(),
            Lookup {
                due,
                result: result.clone(),
            },
        );
        result
    }

    /// What is in use is read again when it is due, so what is long overdue is not.
    pub fn remove_unused(&mut self) {
        self.lookups
            .retain(|_, it| Instant::now() < it.due + REFRESH_AFTER);
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_silent_service_costs_one_timeout_for_all_keys_and_is_asked_again_later() {
        let (mut cache, start) = (LookupCache::<u8, u8>::default(), Instant::now());
        for key in [1, 2, 1] {
            assert_eq!(
                cache.get(&key, "it", pending()).await,
                Err(NO_ANSWER.into())
            );
        }
        assert_eq!(start.elapsed(), LOOKUP_TIMEOUT);
        tokio::time::advance(PAUSE_AFTER_TIMEOUT).await;
        assert_eq!(cache.get(&2, "it", ready(Ok(7))).await, Ok(7));
    }
}
