//! The recent samples of one metric from one process or container.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use super::aggregate::{Aggregation, PartialAggregate};
use crate::{
    model::{
        Name, WallTime,
        custom::{MetricFormula, MissingReason},
    },
    store::MAX_KUBELET_REFRESH,
};

/// The series of one metric that were sampled together: those of a page, or of one container on
/// cAdvisor's.
pub struct SampleGroup {
    /// Empty unless the series are a container's.
    pub container: Name,
    /// Which of the ways to compute the metric matched, in order of preference. Among a pod's
    /// pages, only those with the lowest rank count.
    pub rank: usize,
    pub formula: MetricFormula,
    /// When the sample was taken, which is before the scrape ends. cAdvisor uses its own clock.
    pub at: Option<WallTime>,
    /// Sorted by `series`, with no duplicates. All values are finite.
    pub points: Vec<SeriesPoint>,
}

#[derive(Clone, Copy, Debug)]
pub struct SeriesPoint {
    /// A hash of the series' name and labels.
    pub series: u64,
    pub role: SeriesRole,
    pub value: f64,
}

/// Series with the same role are added up.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum SeriesRole {
    Value,
    /// The divisor of a mean.
    Count,
    /// A histogram's bucket, by its upper bound.
    Bucket(f64),
}

/// Each series' value in one sample, sorted by the series' hash.
#[derive(Clone)]
pub struct SeriesValues(Arc<[(u64, f64)]>);

impl SeriesValues {
    pub fn get(&self, series: u64) -> Option<f64> {
        let at = self.0.binary_search_by_key(&series, |(id, _)| *id).ok()?;
        Some(self.0[at].1)
    }

    pub fn series_hashes(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|(id, _)| *id)
    }
}

fn is_series_on_any_endpoint(series: u64, pages: &[SeriesValues]) -> bool {
    pages.iter().any(|page| page.get(series).is_some())
}

/// A `counted` parameter holds the series that the pod's earlier pages have for the same metric.
/// They are left out here, so that they are not counted twice.
pub struct MetricHistory {
    pub rank: usize,
    formula: MetricFormula,
    at: Option<WallTime>,
    first_seen: Instant,
    first_seen_wall: WallTime,
    pub latest: SeriesValues,
    /// The number of pages whose series `deltas` leaves out.
    earlier_pages: usize,
    /// Oldest first, with no gaps.
    deltas: VecDeque<CounterDelta>,
}

/// How much the counters increased between two samples.
struct CounterDelta {
    interval: Duration,
    increases: Box<[(SeriesRole, f64)]>,
}

impl MetricHistory {
    pub fn with_sample(
        previous: Option<Self>,
        part: SampleGroup,
        now: Instant,
        retention: Duration,
        counted: &[SeriesValues],
    ) -> Self {
        let mut steps = VecDeque::new();
        if let Some(previous) = previous.filter(|it| it.rank == part.rank) {
            if part.at.is_some() && part.at == previous.at {
                return previous;
            }
            if let Some(delta) = previous.delta_to(&part, now, counted) {
                if previous.earlier_pages == counted.len() {
                    steps = previous.deltas;
                }
                steps.push_back(delta);
                steps.drain(..steps.len() - deltas_within(&steps, retention).count());
            }
        }
        Self {
            rank: part.rank,
            formula: part.formula,
            at: part.at,
            first_seen: now,
            first_seen_wall: WallTime::now(),
            latest: SeriesValues(
                part.points
                    .into_iter()
                    .map(|it| (it.series, it.value))
                    .collect(),
            ),
            earlier_pages: counted.len(),
            deltas: steps,
        }
    }

    /// Each series is compared with itself, so that one that resets, appears or disappears cannot
    /// distort the total. Returns `None` when the two samples cannot be compared at all.
    fn delta_to(
        &self,
        part: &SampleGroup,
        now: Instant,
        counted: &[SeriesValues],
    ) -> Option<CounterDelta> {
        let length = part
            .at
            .zip(self.at)
            .map_or(self.age(now), |(at, before)| at.since(before));
        // Any other interval means that the target's clock jumped.
        let is_plausible = !length.is_zero() && length <= self.age(now) + MAX_KUBELET_REFRESH;
        if self.formula == MetricFormula::Latest || !is_plausible {
            return None;
        }
        let increases = part.points.iter().filter_map(|point| {
            let before = self.latest.get(point.series)?;
            let increase = if is_series_on_any_endpoint(point.series, counted) {
                0.0
            } else if point.value >= before {
                point.value - before
            } else {
                // A counter that decreased was reset to zero.
                point.value.max(0.0)
            };
            Some((point.role, increase))
        });
        let increases = sum_by_role(increases);
        (!increases.is_empty()).then(|| CounterDelta {
            interval: length,
            increases: increases.into(),
        })
    }

    pub fn age(&self, now: Instant) -> Duration {
        now.duration_since(self.first_seen)
    }

    pub fn point_count(&self) -> usize {
        self.latest.0.len()
            + self
                .deltas
                .iter()
                .map(|delta| delta.increases.len())
                .sum::<usize>()
    }

    pub fn needs_second_sample(&self) -> bool {
        self.formula != MetricFormula::Latest && self.deltas.is_empty()
    }

    pub fn aggregate(
        &self,
        window: Duration,
        counted: &[SeriesValues],
    ) -> Result<PartialAggregate, MissingReason> {
        if self.needs_second_sample()
            || !self.deltas.is_empty() && self.earlier_pages != counted.len()
        {
            return Err(MissingReason::WarmingUp);
        }
        let length: Duration = deltas_within(&self.deltas, window)
            .map(|delta| delta.interval)
            .sum();
        let increases =
            deltas_within(&self.deltas, window).flat_map(|delta| delta.increases.iter());
        let rates =
            sum_by_role(increases.map(|(slot, increase)| (*slot, increase / length.as_secs_f64())));
        let rate_of = |wanted| {
            rates
                .iter()
                .find(|(slot, _)| *slot == wanted)
                .map_or(0.0, |(_, rate)| *rate)
        };
        let bucket = |(slot, rate): &(SeriesRole, f64)| {
            if let SeriesRole::Bucket(bound) = slot {
                Some((*bound, *rate))
            } else {
                None
            }
        };
        let measure = match self.formula {
            MetricFormula::Latest => {
                let own = (self.latest.0.iter())
                    .filter(|(id, _)| !is_series_on_any_endpoint(*id, counted));
                Aggregation::Sum(own.map(|(_, value)| value).sum())
            }
            MetricFormula::Rate => Aggregation::Sum(rate_of(SeriesRole::Value)),
            MetricFormula::Mean => Aggregation::Mean {
                sum: rate_of(SeriesRole::Value),
                count: rate_of(SeriesRole::Count),
            },
            MetricFormula::Percentile(rank) => Aggregation::Percentile {
                rank,
                buckets: rates.iter().filter_map(bucket).collect(),
            },
        };
        Ok(PartialAggregate {
            aggregation: measure,
            at: self.at.unwrap_or(self.first_seen_wall),
            seen: self.first_seen,
            window: length,
        })
    }
}

/// Returns the newest deltas that fit in `window`, and always at least one.
fn deltas_within(
    deltas: &VecDeque<CounterDelta>,
    window: Duration,
) -> impl Iterator<Item = &CounterDelta> {
    // Three scrapes at 1 s intervals can span a little more than 3 s.
    let window = window + Duration::from_millis(250);
    let mut covered = Duration::ZERO;
    deltas.iter().rev().take_while(move |delta| {
        let is_first = covered.is_zero();
        covered += delta.interval;
        is_first || covered <= window
    })
}

/// The result is sorted by role.
fn sum_by_role(values: impl Iterator<Item = (SeriesRole, f64)>) -> Vec<(SeriesRole, f64)> {
    let mut sums: Vec<(SeriesRole, f64)> = Vec::new();
    for (slot, value) in values {
        let at = sums.partition_point(|(known, _)| *known < slot);
        match sums.get_mut(at) {
            Some((known, sum)) if *known == slot => *sum += value,
            _ => sums.insert(at, (slot, value)),
        }
    }
    sums
}
