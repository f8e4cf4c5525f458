//! The recent samples of one metric from one process or container.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use super::measure::{Measure, Tally};
use crate::{
    model::{
        Name, WallTime,
        custom::{Formula, Missing},
    },
    store::KUBELET_REFRESH,
};

/// The series of one metric that were sampled together: those of a page, or of one container on
/// cAdvisor's.
pub struct Part {
    /// The container, if any.
    pub name: Name,
    /// The place of its recipe among those of the metric. Of a pod's pages, the lowest counts.
    pub rank: usize,
    pub formula: Formula,
    /// When the sample was taken, which is before the scrape ends. cAdvisor's are by its clock.
    pub at: Option<WallTime>,
    /// Sorted by `series`, each once, all finite.
    pub points: Vec<Point>,
}

#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// A hash of the series' name and labels.
    pub series: u64,
    pub slot: Slot,
    pub value: f64,
}

/// Series with the same slot are added up.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Slot {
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

    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|(id, _)| *id)
    }
}

fn is_among(series: u64, pages: &[SeriesValues]) -> bool {
    pages.iter().any(|page| page.get(series).is_some())
}

/// Where a method takes `counted`, that is what the pod's earlier pages have for the same metric.
/// Those series are left out here.
pub struct History {
    pub rank: usize,
    formula: Formula,
    at: Option<WallTime>,
    first_seen: Instant,
    first_seen_wall: WallTime,
    pub latest: SeriesValues,
    /// The number of pages whose series `steps` leaves out.
    earlier_pages: usize,
    /// Oldest first, with no gaps.
    steps: VecDeque<Step>,
}

/// What was added between two samples.
struct Step {
    length: Duration,
    increases: Box<[(Slot, f64)]>,
}

impl History {
    pub fn advance(
        previous: Option<Self>,
        part: Part,
        now: Instant,
        keep: Duration,
        counted: &[SeriesValues],
    ) -> Self {
        let mut steps = VecDeque::new();
        if let Some(previous) = previous.filter(|it| it.rank == part.rank) {
            if part.at.is_some() && part.at == previous.at {
                return previous;
            }
            if let Some(step) = previous.step_to(&part, now, counted) {
                if previous.earlier_pages == counted.len() {
                    steps = previous.steps;
                }
                steps.push_back(step);
                steps.drain(..steps.len() - within(&steps, keep).count());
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
            steps,
        }
    }

    /// Each series is compared with itself, so that a reset of one, or one that comes or goes,
    /// cannot distort the total. `None` when the two samples cannot be compared at all.
    fn step_to(&self, part: &Part, now: Instant, counted: &[SeriesValues]) -> Option<Step> {
        let length = part
            .at
            .zip(self.at)
            .map_or(self.age(now), |(at, before)| at.since(before));
        // Any other length means that the source's clock jumped.
        let is_plausible = !length.is_zero() && length <= self.age(now) + KUBELET_REFRESH;
        if self.formula == Formula::Latest || !is_plausible {
            return None;
        }
        let increases = part.points.iter().filter_map(|point| {
            let before = self.latest.get(point.series)?;
            let increase = if is_among(point.series, counted) {
                0.0
            } else if point.value >= before {
                point.value - before
            } else {
                // A counter that fell has started again from zero.
                point.value.max(0.0)
            };
            Some((point.slot, increase))
        });
        let increases = by_slot(increases);
        (!increases.is_empty()).then(|| Step {
            length,
            increases: increases.into(),
        })
    }

    pub fn age(&self, now: Instant) -> Duration {
        now.duration_since(self.first_seen)
    }

    /// Its size, in series and slots.
    pub fn points(&self) -> usize {
        self.latest.0.len()
            + self
                .steps
                .iter()
                .map(|step| step.increases.len())
                .sum::<usize>()
    }

    pub fn awaits_rate(&self) -> bool {
        self.formula != Formula::Latest && self.steps.is_empty()
    }

    pub fn tally(&self, window: Duration, counted: &[SeriesValues]) -> Result<Tally, Missing> {
        if self.awaits_rate() || !self.steps.is_empty() && self.earlier_pages != counted.len() {
            return Err(Missing::WarmingUp);
        }
        let length: Duration = within(&self.steps, window).map(|step| step.length).sum();
        let increases = within(&self.steps, window).flat_map(|step| step.increases.iter());
        let rates =
            by_slot(increases.map(|(slot, increase)| (*slot, increase / length.as_secs_f64())));
        let rate_of = |wanted| {
            rates
                .iter()
                .find(|(slot, _)| *slot == wanted)
                .map_or(0.0, |(_, rate)| *rate)
        };
        let bucket = |(slot, rate): &(Slot, f64)| {
            if let Slot::Bucket(bound) = slot {
                Some((*bound, *rate))
            } else {
                None
            }
        };
        let measure = match self.formula {
            Formula::Latest => {
                let own = (self.latest.0.iter()).filter(|(id, _)| !is_among(*id, counted));
                Measure::Sum(own.map(|(_, value)| value).sum())
            }
            Formula::Rate => Measure::Sum(rate_of(Slot::Value)),
            Formula::Mean => Measure::Mean {
                sum: rate_of(Slot::Value),
                count: rate_of(Slot::Count),
            },
            Formula::Percentile(rank) => Measure::Percentile {
                rank,
                buckets: rates.iter().filter_map(bucket).collect(),
            },
        };
        Ok(Tally {
            measure,
            at: self.at.unwrap_or(self.first_seen_wall),
            seen: self.first_seen,
            window: length,
        })
    }
}

/// The newest steps that fit in `window`, and always at least one.
fn within(steps: &VecDeque<Step>, window: Duration) -> impl Iterator<Item = &Step> {
    // Three steps of "one second" can take a little over three.
    let window = window + Duration::from_millis(250);
    let mut covered = Duration::ZERO;
    steps.iter().rev().take_while(move |step| {
        let is_first = covered.is_zero();
        covered += step.length;
        is_first || covered <= window
    })
}

/// The sum for each slot, in the slots' order.
fn by_slot(values: impl Iterator<Item = (Slot, f64)>) -> Vec<(Slot, f64)> {
    let mut sums: Vec<(Slot, f64)> = Vec::new();
    for (slot, value) in values {
        let at = sums.partition_point(|(known, _)| *known < slot);
        match sums.get_mut(at) {
            Some((known, sum)) if *known == slot => *sum += value,
            _ => sums.insert(at, (slot, value)),
        }
    }
    sums
}
