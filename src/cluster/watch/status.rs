//! Whether what a watch has delivered can be acted on.

use std::{fmt, sync::Arc};

use tokio::sync::watch;

use super::error::WatchError;

/// Shared between a watch and those who read its cache.
#[derive(Clone, Default)]
pub struct WatchStatus(watch::Sender<WatchState>);

#[derive(Default)]
struct WatchState {
    is_wanted: bool,
    has_listed: bool,
    /// From a failure until the watch has caught up.
    is_stale: bool,
    last_failure: Option<Arc<WatchFailure>>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot watch {plural}: {}", error.describe())]
struct WatchFailure {
    plural: String,
    error: WatchError,
}

#[derive(Clone, Debug)]
pub struct StaleWatch(Option<Arc<WatchFailure>>);

impl WatchStatus {
    /// Starts a watch that runs only on demand.
    pub fn request_start(&self) {
        if !self.0.borrow().is_wanted {
            self.0.send_modify(|state| state.is_wanted = true);
        }
    }

    pub async fn wait_until_requested(&self) {
        drop(self.0.subscribe().wait_for(|it| it.is_wanted).await);
    }

    /// Starts the watch. The result ends once the first list is complete, and need not be awaited.
    pub fn wait_for_initial_list(&self) -> impl Future<Output = ()> {
        self.request_start();
        async { drop(self.0.subscribe().wait_for(|it| it.has_listed).await) }
    }

    pub fn has_listed(&self) -> bool {
        self.0.borrow().has_listed
    }

    pub fn is_fresh(&self) -> bool {
        !self.0.borrow().is_stale
    }

    /// Starts the watch, and fails unless it is listed and has caught up.
    pub fn ensure_current(&self) -> Result<(), StaleWatch> {
        self.request_start();
        let state = self.0.borrow();
        if state.has_listed && !state.is_stale {
            return Ok(());
        }
        Err(StaleWatch(state.last_failure.clone()))
    }

    /// Ends at the first change after the call.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut states = self.0.subscribe();
        async move { drop(states.changed().await) }
    }

    pub fn mark_initial_list_done(&self) {
        (self.0).send_if_modified(|state| !std::mem::replace(&mut state.has_listed, true));
    }

    pub fn set_fresh(&self, is_fresh: bool) {
        self.0.send_if_modified(|state| {
            state.last_failure.take_if(|_| is_fresh);
            std::mem::replace(&mut state.is_stale, !is_fresh) == is_fresh
        });
    }

    pub(super) fn mark_failed(&self, plural: String, error: WatchError) {
        let failure = Arc::new(WatchFailure { plural, error });
        (self.0).send_modify(|state| (state.is_stale, state.last_failure) = (true, Some(failure)));
    }
}

impl StaleWatch {
    /// False while the watch is only catching up.
    pub fn has_failed(&self) -> bool {
        self.0.is_some()
    }
}

impl fmt::Display for StaleWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(failure) => failure.fmt(f),
            None => f.write_str("a watch has not caught up with the API server"),
        }
    }
}
