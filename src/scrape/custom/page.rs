//! Code shared by the parsers of pods' and cAdvisor's metrics pages.

use std::{
    borrow::Cow,
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use smallvec::SmallVec;

use crate::{
    model::{Pod, Selector, custom::MissingReason},
    scrape::exposition::{EscapedLabelValue, Format, SeriesLine, ValueAndTimestamp},
    store::custom::{SeriesPoint, SeriesRole},
};

/// The limit on the requested series kept from one page, over all its metrics.
pub const MAX_SERIES_PER_PAGE: usize = 20_000;
const MAX_BUCKETS: usize = 256;

/// Randomly keyed, so that a pod cannot choose series whose hashes collide.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

type LabelPair<'a> = (&'a [u8], Cow<'a, [u8]>);

/// A fully parsed line of a requested metric.
pub struct SampleLine<'a> {
    name: &'a [u8],
    labels: SmallVec<[LabelPair<'a>; 8]>,
    pub sample: ValueAndTimestamp,
}

impl<'a> SampleLine<'a> {
    pub fn parse(series: SeriesLine<'a>, format: Format) -> Option<Self> {
        let (name, mut labels) = (series.name, SmallVec::new());
        let sample = series.parse_rest(format, |key, value: EscapedLabelValue<'a>| {
            let value = value.unescape();
            // An empty label is the same as none.
            if !value.is_empty() {
                labels.push((key, value));
            }
        })?;
        Some(Self {
            name,
            labels,
            sample,
        })
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        let (_, value) = self
            .labels
            .iter()
            .find(|(known, _)| *known == key.as_bytes())?;
        str::from_utf8(value).ok()
    }

    pub fn quantile_or_le_label(&self) -> Option<(&'static str, f64)> {
        let key = if self.name.ends_with(b"_bucket") {
            "le"
        } else {
            "quantile"
        };
        Some((key, self.label(key)?.parse().ok()?))
    }

    /// A series has its pod's name, namespace and labels too, as it would in Prometheus.
    pub fn series_or_pod_label<'s>(&'s self, key: &str, pod: Option<&'s Pod>) -> Option<&'s str> {
        match (key, pod) {
            ("pod", Some(pod)) => Some(&pod.name),
            ("namespace", Some(pod)) => Some(&pod.namespace),
            _ => self.label(key).or_else(|| pod?.labels.get(key)),
        }
    }

    pub fn matches_selector(&self, selector: &Selector, pod: Option<&Pod>) -> bool {
        selector.matches_by_lookup(|key| self.series_or_pod_label(key, pod))
    }

    pub fn to_point(&self, slot: SeriesRole) -> SeriesPoint {
        // A sum, so that the order of the labels does not matter.
        let labels = self.labels.iter().map(|(key, value)| {
            // One page may write a bound as `1`, and another that repeats the series as `1.0`.
            let is_number = matches!(*key, b"le" | b"quantile");
            let number = is_number.then(|| str::from_utf8(value).ok()?.parse::<f64>().ok());
            match number.flatten() {
                Some(number) => HASHER.hash_one((key, number.to_bits())),
                None => HASHER.hash_one((key, value)),
            }
        });
        let series = labels.fold(HASHER.hash_one(self.name), u64::wrapping_add);
        SeriesPoint {
            series,
            role: slot,
            value: self.sample.value,
        }
    }
}

/// Rejects values that are not finite and too many buckets, then sorts and deduplicates.
pub fn validate_points(mut points: Vec<SeriesPoint>) -> Result<Vec<SeriesPoint>, MissingReason> {
    if points.iter().any(|point| !point.value.is_finite()) {
        return Err(MissingReason::NotFinite);
    }
    let mut bounds: Vec<_> = points
        .iter()
        .filter_map(|it| {
            if let SeriesRole::Bucket(bound) = it.role {
                Some(bound.to_bits())
            } else {
                None
            }
        })
        .collect();
    bounds.sort_unstable();
    bounds.dedup();
    if bounds.len() > MAX_BUCKETS {
        return Err(MissingReason::OverLimit(format!(
            "more than {MAX_BUCKETS} buckets"
        )));
    }
    // As in Prometheus, the first of a repeated series counts.
    points.sort_by_key(|point| point.series);
    points.dedup_by_key(|point| point.series);
    Ok(points)
}

pub fn series_limit_error() -> MissingReason {
    MissingReason::OverLimit(format!(
        "more than {MAX_SERIES_PER_PAGE} requested series at one metrics endpoint"
    ))
}
