//! What the readers of a pod's page and of cAdvisor's share.

use std::{
    borrow::Cow,
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use crate::{
    model::{Pod, Selector, custom::Missing},
    scrape::exposition::{Escaped, Format, Sample, Series},
    store::custom::{Point, Slot},
};

/// The wanted series kept from one page, over all its metrics.
pub const MAX_SERIES_PER_PAGE: usize = 20_000;
const MAX_BUCKETS: usize = 256;

/// Keyed, so that a page cannot choose series that collide.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// A line that some metric wants, read in full.
pub struct Line<'a> {
    name: &'a [u8],
    labels: Vec<(&'a [u8], Cow<'a, [u8]>)>,
    pub sample: Sample,
}

impl<'a> Line<'a> {
    pub fn read(series: Series<'a>, format: Format) -> Option<Self> {
        let (name, mut labels) = (series.name, Vec::new());
        let sample = series.finish(format, |key, value: Escaped<'a>| {
            labels.push((key, value.unescape()));
        })?;
        // An empty label is the same as none.
        labels.retain(|(_, value)| !value.is_empty());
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

    /// The label that makes this line one quantile of a summary, or one bucket of a histogram.
    pub fn distribution_label(&self) -> Option<(&'static str, f64)> {
        let key = if self.name.ends_with(b"_bucket") {
            "le"
        } else {
            "quantile"
        };
        Some((key, self.label(key)?.parse().ok()?))
    }

    /// A series has its pod's name, namespace and labels too, as it would in Prometheus.
    pub fn matches(&self, selector: &Selector, pod: Option<&Pod>) -> bool {
        selector.matches_with(|key| match (key, pod) {
            ("pod", Some(pod)) => Some(&pod.name),
            ("namespace", Some(pod)) => Some(&pod.namespace),
            _ => self.label(key).or_else(|| pod?.labels.get(key)),
        })
    }

    pub fn point(&self, slot: Slot) -> Point {
        // A sum, so that the order of the labels does not matter.
        let labels = self.labels.iter().map(|(key, value)| {
            // One page writes the bound `1`, and another that repeats it `1.0`.
            let is_number = matches!(*key, b"le" | b"quantile");
            let number = is_number.then(|| str::from_utf8(value).ok()?.parse::<f64>().ok());
            match number.flatten() {
                Some(number) => HASHER.hash_one((key, number.to_bits())),
                None => HASHER.hash_one((key, value)),
            }
        });
        let series = labels.fold(HASHER.hash_one(self.name), u64::wrapping_add);
        Point {
            series,
            slot,
            value: self.sample.value,
        }
    }
}

/// Puts the points of one metric in the form that the store takes.
pub fn checked(mut points: Vec<Point>) -> Result<Vec<Point>, Missing> {
    if points.iter().any(|point| !point.value.is_finite()) {
        return Err(Missing::NotFinite);
    }
    let mut bounds: Vec<_> = points
        .iter()
        .filter_map(|it| {
            if let Slot::Bucket(bound) = it.slot {
                Some(bound.to_bits())
            } else {
                None
            }
        })
        .collect();
    bounds.sort_unstable();
    bounds.dedup();
    if bounds.len() > MAX_BUCKETS {
        return Err(Missing::OverLimit(format!(
            "more than {MAX_BUCKETS} buckets"
        )));
    }
    // As in Prometheus, the first of a repeated series counts.
    points.sort_by_key(|point| point.series);
    points.dedup_by_key(|point| point.series);
    Ok(points)
}

pub fn too_many_series() -> Missing {
    Missing::OverLimit(format!(
        "more than {MAX_SERIES_PER_PAGE} wanted series on one page"
    ))
}
