//! What the scrapes of one page have given.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    budget::{Budget, Share},
    history::{History, Part},
    measure::Tally,
};
use crate::model::{
    Name, ScrapeFault, Uid,
    custom::{Missing, Query},
};

/// A metric of a pod, or with no pod, of the node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub pod: Option<Uid>,
    pub query: Arc<Query>,
}

/// What one scrape found for one key. The parts are never empty.
pub type Observation = Result<Vec<Part>, Missing>;

#[derive(Default)]
pub struct Feed {
    /// The page's port was not named, and so may not be for metrics at all.
    pub(super) is_guess: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: HashMap<Key, Result<Vec<(Name, History)>, Missing>>,
    /// Of the last scrape.
    fault: Option<ScrapeFault>,
    max_age: Duration,
    share: Share,
}

impl Feed {
    pub fn new(budget: Arc<Budget>, is_guess: bool) -> Self {
        let state = State {
            share: Share::of(budget),
            ..State::default()
        };
        Self {
            is_guess,
            state: Mutex::new(state),
        }
    }

    /// Keys that are not among `observations` are forgotten. A sample is served for `max_age`
    /// after it was first seen, and counts towards rates for `keep`.
    pub fn publish(
        &self,
        observations: Vec<(Key, Observation)>,
        now: Instant,
        max_age: Duration,
        keep: Duration,
    ) {
        let mut state = self.state.lock();
        let mut before = std::mem::take(&mut state.entries);
        state.share.release();
        let advance = |(key, observation): (Key, Observation)| {
            let mut histories = before.remove(&key).and_then(Result::ok).unwrap_or_default();
            let advance_part = |part: Part| {
                let known = histories.iter().position(|(name, _)| *name == part.name);
                let history = known
                    .map(|at| histories.swap_remove(at).1)
                    .filter(|it| it.age(now) <= max_age);
                (
                    part.name.clone(),
                    History::advance(history, part, now, keep),
                )
            };
            let entry = observation.and_then(|parts| {
                let advanced: Vec<_> = parts.into_iter().map(advance_part).collect();
                state
                    .share
                    .take(advanced.iter().map(|(_, it)| it.points()).sum())?;
                Ok(advanced)
            });
            (key, entry)
        };
        let entries = observations.into_iter().map(advance).collect();
        (state.entries, state.fault, state.max_age) = (entries, None, max_age);
    }

    pub fn fail(&self, fault: ScrapeFault) {
        self.state.lock().fault = Some(fault);
    }

    /// Whether a counter has one sample, and needs a second to have a rate.
    pub fn awaits_rates(&self) -> bool {
        self.state
            .lock()
            .entries
            .values()
            .flatten()
            .flatten()
            .any(|(_, history)| history.awaits_rate())
    }

    pub(super) fn read(&self, key: &Key, window: Duration, now: Instant) -> Result<Tally, Missing> {
        let state = self.state.lock();
        let result = match state.entries.get(key) {
            None => Err(Missing::WarmingUp),
            Some(Err(missing)) => Err(missing.clone()),
            Some(Ok(parts)) if parts.iter().any(|(_, it)| it.age(now) > state.max_age) => {
                Err(Missing::Stale)
            }
            Some(Ok(parts)) => {
                Tally::total(parts.iter().map(|(_, it)| it.tally(window)), |_| false)
            }
        };
        let had_series = state
            .entries
            .get(key)
            .is_some_and(|it| !it.as_ref().is_err_and(Missing::is_absence));
        result.map_err(|missing| {
            state
                .fault
                .clone()
                .map_or(missing, |fault| Missing::Failed { fault, had_series })
        })
    }
}
