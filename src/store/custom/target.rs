//! The samples scraped from one target, which is a pod's metrics endpoint or a cAdvisor.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{
    aggregate::{Aggregation, PartialAggregate},
    budget::{PointBudget, PointReservation},
    history::{MetricHistory, SampleGroup, SeriesValues},
};
use crate::model::{
    Name, ScrapeError, Uid, WallTime,
    custom::{MetricQuery, MissingReason, PodEndpoint},
};

/// A metric of a pod, or with no pod, of the node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MetricKey {
    pub pod: Option<Uid>,
    pub query: Arc<MetricQuery>,
}

/// What one scrape found for one key. The list is never empty.
pub type ScrapedMetric = Result<Vec<SampleGroup>, MissingReason>;

#[derive(Clone, Copy)]
pub struct PublishTiming {
    pub now: Instant,
    /// How long a sample is served after it was first seen.
    pub max_age: Duration,
    /// How old the previous sample may be, to give a rate with this one.
    pub max_gap: Duration,
    /// How long a sample counts towards rates.
    pub retention: Duration,
}

#[derive(Default)]
pub struct TargetSamples {
    /// `None` for cAdvisor.
    pub(super) endpoint: Option<PodEndpoint>,
    state: Mutex<SamplesAndLastScrape>,
}

type MetricEntry = Result<Vec<(Name, MetricHistory)>, MissingReason>;

#[derive(Default)]
struct SamplesAndLastScrape {
    entries: HashMap<MetricKey, MetricEntry>,
    last_success: Option<(Instant, WallTime)>,
    /// `None` if the last scrape succeeded.
    last_error: Option<ScrapeError>,
    max_age: Duration,
    reservation: PointReservation,
}

/// The latest values that one target had for one metric.
pub(super) struct LatestSeries {
    pub rank: usize,
    pub values: SeriesValues,
    pub is_current: bool,
}

impl TargetSamples {
    pub fn new(budget: Arc<PointBudget>, endpoint: PodEndpoint) -> Self {
        let state = SamplesAndLastScrape {
            reservation: PointReservation::new(budget),
            ..SamplesAndLastScrape::default()
        };
        Self {
            endpoint: Some(endpoint),
            state: Mutex::new(state),
        }
    }

    /// Keys that are not in `scraped` are dropped. A series that is also on one of the pod's
    /// `earlier_pages` is not counted here.
    pub fn publish(
        &self,
        scraped: Vec<(MetricKey, ScrapedMetric)>,
        timing: PublishTiming,
        earlier_pages: &[Arc<Self>],
    ) {
        let PublishTiming {
            now,
            max_age,
            max_gap,
            retention: keep,
        } = timing;
        // Read these first, so that no two targets are locked at once.
        let with_counted = |(key, metric)| {
            let series = earlier_pages
                .iter()
                .filter_map(|it| it.latest_series(&key, now));
            let counted: Vec<_> = series
                .filter(|it| it.is_current)
                .map(|it| it.values)
                .collect();
            (key, metric, counted)
        };
        let scraped: Vec<_> = scraped.into_iter().map(with_counted).collect();

        let mut state = self.state.lock();
        let mut before = std::mem::take(&mut state.entries);
        state.reservation.release();
        let mut entries = HashMap::with_capacity(scraped.len());
        for (key, metric, counted) in scraped {
            let entry = match (metric, before.remove(&key)) {
                (Err(missing), Some(previous)) if missing.is_not_exposed() => {
                    Err(state.absence_reason(missing, previous))
                }
                (Err(missing), _) => Err(missing),
                (Ok(parts), previous) => {
                    let mut histories = previous.and_then(Result::ok).unwrap_or_default();
                    let advance = |part: SampleGroup| {
                        let known = histories
                            .iter()
                            .position(|(name, _)| *name == part.container);
                        let history = known
                            .map(|at| histories.swap_remove(at).1)
                            .filter(|it| it.age(now) <= max_gap);
                        (
                            part.container.clone(),
                            MetricHistory::with_sample(history, part, now, keep, &counted),
                        )
                    };
                    let advanced: Vec<_> = parts.into_iter().map(advance).collect();
                    let points = advanced.iter().map(|(_, it)| it.point_count()).sum();
                    state.reservation.reserve(points).map(|()| advanced)
                }
            };
            entries.insert(key, entry);
        }
        (state.entries, state.last_error, state.max_age) = (entries, None, max_age);
        state.last_success = Some((now, WallTime::now()));
    }

    pub fn record_failure(&self, failure: ScrapeError) {
        self.state.lock().last_error = Some(failure);
    }

    /// A counter has no rate until its second sample.
    pub fn needs_second_sample(&self) -> bool {
        self.state
            .lock()
            .entries
            .values()
            .flatten()
            .flatten()
            .any(|(_, history)| history.needs_second_sample())
    }

    pub(super) fn latest_series(&self, key: &MetricKey, now: Instant) -> Option<LatestSeries> {
        let state = self.state.lock();
        let (_, history) = state.entries.get(key)?.as_ref().ok()?.first()?;
        Some(LatestSeries {
            rank: history.rank,
            values: history.latest.clone(),
            is_current: history.age(now) <= state.max_age,
        })
    }

    /// Returns a zero with the time of the last successful scrape.
    pub(super) fn zero_aggregate(&self) -> Option<PartialAggregate> {
        let (seen, at) = self.state.lock().last_success?;
        Some(PartialAggregate {
            aggregation: Aggregation::NoEvents,
            at,
            seen,
            window: Duration::ZERO,
        })
    }

    /// Leaves out the series that are `counted` on the pod's earlier pages.
    pub(super) fn aggregate(
        &self,
        key: &MetricKey,
        window: Duration,
        now: Instant,
        counted: &[SeriesValues],
    ) -> Result<PartialAggregate, MissingReason> {
        let state = self.state.lock();
        let is_current =
            (state.last_success).is_some_and(|(at, _)| now.duration_since(at) <= state.max_age);
        let result = match state.entries.get(key) {
            None => Err(MissingReason::WarmingUp),
            // Like a value, the absence of a series stays valid after a failed scrape.
            Some(Err(missing)) if missing.is_not_exposed() && is_current => {
                return Err(missing.clone());
            }
            Some(Err(missing)) if !missing.is_not_exposed() => Err(missing.clone()),
            Some(Ok(parts)) if parts.iter().all(|(_, it)| it.age(now) <= state.max_age) => {
                let mut partials = parts.iter().map(|(_, it)| it.aggregate(window, counted));
                partials
                    .try_fold(None, |total, next| {
                        PartialAggregate::merge(total, next?).map(Some)
                    })
                    .and_then(|total| total.ok_or(MissingReason::NoSuchSeries))
            }
            Some(_) => Err(MissingReason::Stale),
        };
        let had_series = state
            .entries
            .get(key)
            .is_some_and(|it| !it.as_ref().is_err_and(MissingReason::is_not_exposed));
        result.map_err(|missing| {
            state
                .last_error
                .clone()
                .map_or(missing, |fault| MissingReason::ScrapeFailed {
                    fault,
                    had_series,
                })
        })
    }
}

impl SamplesAndLastScrape {
    /// A series that the page used to have is reported as gone, whatever else the page lists now.
    fn absence_reason(&self, now: MissingReason, previous: MetricEntry) -> MissingReason {
        match (previous, self.last_success) {
            (Err(gone @ MissingReason::SeriesGone { .. }), _) => gone,
            (Err(before), _) if before.is_not_exposed() => now,
            (_, Some((_, last_listed))) => MissingReason::SeriesGone { last_listed },
            _ => now,
        }
    }
}

#[derive(Default)]
pub struct ActiveTargets {
    /// One for each of a pod's metrics endpoints, or the reason that it has none.
    pub pods: HashMap<Uid, Result<Vec<Arc<TargetSamples>>, MissingReason>>,
    pub cadvisors: HashMap<Name, Arc<TargetSamples>>,
    /// Pods for which more metrics are requested than are scraped.
    pub over_query_limit: HashSet<Uid>,
}
