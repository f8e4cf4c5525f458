//! Aggregates a metric over pages and pods. Means and percentiles are computed only at the end.

use std::time::{Duration, Instant};

use crate::model::{WallTime, custom::MissingReason};

/// A metric's value, in whatever unit its series have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CustomMetricValue {
    /// Always finite.
    pub number: f64,
    /// The time of the oldest sample in it, by its source's clock.
    pub at: WallTime,
    /// When that sample was first seen.
    pub seen: Instant,
    /// The longest time that a rate in it covers. Zero for a gauge.
    pub window: Duration,
}

pub struct PartialAggregate {
    pub aggregation: Aggregation,
    pub at: WallTime,
    pub seen: Instant,
    pub window: Duration,
}

/// Counts are per second, so that targets with different windows have the same weight.
pub enum Aggregation {
    /// A counter or a histogram that has no series yet.
    NoEvents,
    Sum(f64),
    Mean {
        sum: f64,
        count: f64,
    },
    Percentile {
        rank: u8,
        buckets: HistogramBuckets,
    },
}

/// Upper bounds in ascending order, each with its cumulative count.
type HistogramBuckets = Vec<(f64, f64)>;

impl PartialAggregate {
    pub fn merge(total: Option<Self>, next: Self) -> Result<Self, MissingReason> {
        use Aggregation::{Mean, NoEvents, Percentile, Sum};

        let Some(total) = total else { return Ok(next) };
        let measure = match (total.aggregation, next.aggregation) {
            (NoEvents, measure) | (measure, NoEvents) => measure,
            (Sum(a), Sum(b)) if total.window.is_zero() == next.window.is_zero() => Sum(a + b),
            (
                Mean { sum, count },
                Mean {
                    sum: more,
                    count: others,
                },
            ) => Mean {
                sum: sum + more,
                count: count + others,
            },
            (Percentile { rank, buckets: a }, Percentile { buckets: b, .. }) => Percentile {
                rank,
                buckets: merge_buckets(&a, &b),
            },
            _ => return Err(MissingReason::MixedTypes),
        };
        let (at, seen) = (total.at.min(next.at), total.seen.min(next.seen));
        Ok(Self {
            aggregation: measure,
            at,
            seen,
            window: total.window.max(next.window),
        })
    }

    /// A mean or a percentile of no observations is zero: no request was slow.
    pub fn into_value(self) -> Result<CustomMetricValue, MissingReason> {
        let number = match self.aggregation {
            Aggregation::Sum(sum) => sum,
            Aggregation::Mean { sum, count } if count > 0.0 => sum / count,
            Aggregation::NoEvents | Aggregation::Mean { .. } => 0.0,
            Aggregation::Percentile { rank, buckets } => percentile(rank, &buckets).unwrap_or(0.0),
        };
        if !number.is_finite() {
            return Err(MissingReason::NotFinite);
        }
        Ok(CustomMetricValue {
            number,
            at: self.at,
            seen: self.seen,
            window: self.window,
        })
    }
}

/// The bounds may differ, as they do while a new version of a program rolls out.
fn merge_buckets(a: &HistogramBuckets, b: &HistogramBuckets) -> HistogramBuckets {
    /// More than any real histogram has. It avoids a quadratic cost when all pods' bounds differ.
    const MAX_BOUNDS: usize = 1024;

    let mut bounds: Vec<_> = a.iter().map(|(bound, _)| *bound).collect();
    if a.len() < MAX_BOUNDS {
        bounds.extend(b.iter().map(|(bound, _)| *bound));
    }
    bounds.sort_by(f64::total_cmp);
    bounds.dedup();
    bounds
        .into_iter()
        .map(|bound| {
            (
                bound,
                interpolate_count(a, bound) + interpolate_count(b, bound),
            )
        })
        .collect()
}

/// Assumes that observations are spread evenly over a bucket, and that the first starts at zero.
fn interpolate_count(buckets: &HistogramBuckets, limit: f64) -> f64 {
    let at = buckets.partition_point(|(bound, _)| *bound <= limit);
    let (low, below) = at.checked_sub(1).map_or((0.0, 0.0), |at| buckets[at]);
    match buckets.get(at) {
        Some((high, count)) if limit > low => {
            below + (count - below) * (limit - low) / (high - low)
        }
        _ => below,
    }
}

/// As Prometheus's `histogram_quantile`: beyond the last finite bound, the answer is that bound.
/// `None` without observations.
fn percentile(rank: u8, buckets: &HistogramBuckets) -> Option<f64> {
    let total = buckets.iter().map(|(_, count)| *count).fold(0.0, f64::max);
    let wanted = total * f64::from(rank) / 100.0;
    let at = buckets
        .iter()
        .position(|(_, count)| total > 0.0 && *count >= wanted)?;
    let (high, count) = buckets[at];
    let (low, below) = match at.checked_sub(1) {
        Some(before) => buckets[before],
        None if high <= 0.0 || high.is_infinite() => return Some(high),
        None => (0.0, 0.0),
    };
    Some(if high.is_infinite() {
        low
    } else {
        low + (high - low) * (wanted - below) / (count - below)
    })
}
