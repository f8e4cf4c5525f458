//! What the scrapes of one page have given.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    budget::{Budget, Share},
    history::{History, Part, SeriesValues},
    measure::{Measure, Tally},
};
use crate::model::{
    Name, ScrapeFault, Uid, WallTime,
    custom::{Missing, PodEndpoint, Query},
};

/// A metric of a pod, or with no pod, of the node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub pod: Option<Uid>,
    pub query: Arc<Query>,
}

/// What one scrape found for one key. The parts are never empty.
pub type Observation = Result<Vec<Part>, Missing>;

#[derive(Clone, Copy)]
pub struct Timing {
    pub now: Instant,
    /// How long a sample is served after it was first seen.
    pub max_age: Duration,
    /// How long it counts towards rates.
    pub keep: Duration,
}

#[derive(Default)]
pub struct Feed {
    /// `None` for cAdvisor.
    pub(super) endpoint: Option<PodEndpoint>,
    state: Mutex<State>,
}

type Entry = Result<Vec<(Name, History)>, Missing>;

#[derive(Default)]
struct State {
    entries: HashMap<Key, Entry>,
    /// When the last good scrape ended.
    published: Option<(Instant, WallTime)>,
    /// Of the last scrape.
    fault: Option<ScrapeFault>,
    max_age: Duration,
    share: Share,
}

/// What a pod's page last had for one metric.
pub(super) struct PageSeries {
    pub rank: usize,
    pub values: SeriesValues,
    pub is_current: bool,
}

impl Feed {
    pub fn new(budget: Arc<Budget>, endpoint: PodEndpoint) -> Self {
        let state = State {
            share: Share::of(budget),
            ..State::default()
        };
        Self {
            endpoint: Some(endpoint),
            state: Mutex::new(state),
        }
    }

    /// Keys that are not among `observations` are forgotten. A series that one of the pod's
    /// `earlier_pages` has too does not count here.
    pub fn publish(
        &self,
        observations: Vec<(Key, Observation)>,
        timing: Timing,
        earlier_pages: &[Arc<Self>],
    ) {
        let Timing { now, max_age, keep } = timing;
        // Read first, so that no two feeds are locked at once.
        let with_counted = |(key, observation)| {
            let series = earlier_pages.iter().filter_map(|it| it.series(&key, now));
            let counted: Vec<_> = series
                .filter(|it| it.is_current)
                .map(|it| it.values)
                .collect();
            (key, observation, counted)
        };
        let observations: Vec<_> = observations.into_iter().map(with_counted).collect();

        let mut state = self.state.lock();
        let mut before = std::mem::take(&mut state.entries);
        state.share.release();
        let mut entries = HashMap::with_capacity(observations.len());
        for (key, observation, counted) in observations {
            let entry = match (observation, before.remove(&key)) {
                (Err(missing), Some(previous)) if missing.is_absence() => {
                    Err(state.why_unlisted(missing, previous))
                }
                (Err(missing), _) => Err(missing),
                (Ok(parts), previous) => {
                    let mut histories = previous.and_then(Result::ok).unwrap_or_default();
                    let advance = |part: Part| {
                        let known = histories.iter().position(|(name, _)| *name == part.name);
                        let history = known
                            .map(|at| histories.swap_remove(at).1)
                            .filter(|it| it.age(now) <= max_age);
                        (
                            part.name.clone(),
                            History::advance(history, part, now, keep, &counted),
                        )
                    };
                    let advanced: Vec<_> = parts.into_iter().map(advance).collect();
                    let points = advanced.iter().map(|(_, it)| it.points()).sum();
                    state.share.take(points).map(|()| advanced)
                }
            };
            entries.insert(key, entry);
        }
        (state.entries, state.fault, state.max_age) = (entries, None, max_age);
        state.published = Some((now, WallTime::now()));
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

    pub(super) fn series(&self, key: &Key, now: Instant) -> Option<PageSeries> {
        let state = self.state.lock();
        let (_, history) = state.entries.get(key)?.as_ref().ok()?.first()?;
        Some(PageSeries {
            rank: history.rank,
            values: history.latest.clone(),
            is_current: history.age(now) <= state.max_age,
        })
    }

    /// A zero that is as old as the last good scrape.
    pub(super) fn no_events(&self) -> Option<Tally> {
        let (seen, at) = self.state.lock().published?;
        Some(Tally {
            measure: Measure::NoEvents,
            at,
            seen,
            window: Duration::ZERO,
        })
    }

    /// Leaves out the series that are `counted` on the pod's earlier pages.
    pub(super) fn read(
        &self,
        key: &Key,
        window: Duration,
        now: Instant,
        counted: &[SeriesValues],
    ) -> Result<Tally, Missing> {
        let state = self.state.lock();
        let is_current =
            (state.published).is_some_and(|(at, _)| now.duration_since(at) <= state.max_age);
        let result = match state.entries.get(key) {
            None => Err(Missing::WarmingUp),
            // That there is no series outlives a failed scrape, as a value does.
            Some(Err(missing)) if missing.is_absence() && is_current => return Err(missing.clone()),
            Some(Err(missing)) if !missing.is_absence() => Err(missing.clone()),
            Some(Ok(parts)) if parts.iter().all(|(_, it)| it.age(now) <= state.max_age) => {
                let mut tallies = parts.iter().map(|(_, it)| it.tally(window, counted));
                tallies
                    .try_fold(None, |total, next| Tally::add(total, next?).map(Some))
                    .and_then(|total| total.ok_or(Missing::NoSuchSeries))
            }
            Some(_) => Err(Missing::Stale),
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

impl State {
    /// A series that the page had before has gone, whatever else the page lists now.
    fn why_unlisted(&self, now: Missing, previous: Entry) -> Missing {
        match (previous, self.published) {
            (Err(gone @ Missing::SeriesGone { .. }), _) => gone,
            (Err(before), _) if before.is_absence() => now,
            (_, Some((_, last_listed))) => Missing::SeriesGone { last_listed },
            _ => now,
        }
    }
}

/// The feeds that are being scraped.
#[derive(Default)]
pub struct Feeds {
    /// One for each of a pod's pages, or why it has none.
    pub pods: HashMap<Uid, Result<Vec<Arc<Feed>>, Missing>>,
    pub cadvisors: HashMap<Name, Arc<Feed>>,
    /// Pods of which more metrics are wanted than are scraped.
    pub crowded: HashSet<Uid>,
}
