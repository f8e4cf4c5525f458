//! Counts and times scrapes.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::model::{ScrapeErrorKind, self_metrics::SelfMetric};

pub struct ScrapeMetrics {
    results: Family<[(&'static str, String); 1], Counter>,
    /// The one of `results` that nearly every scrape adds to.
    successes: Counter,
    durations: Histogram,
}

impl ScrapeMetrics {
    pub fn register(registry: &mut Registry, counter: SelfMetric, histogram: SelfMetric) -> Self {
        let (results, durations) = (
            Family::<_, Counter>::default(),
            Histogram::new(exponential_buckets(0.001, 3.0, 9)),
        );
        registry.register(counter.name, counter.help, results.clone());
        registry.register(histogram.name, histogram.help, durations.clone());
        let successes = results.get_or_create_owned(&[("result", "Ok".to_owned())]);
        let metrics = Self {
            results,
            successes,
            durations,
        };
        // A series that first appears at 1 hides that scrape from `rate()`.
        for failure in ScrapeErrorKind::ALL {
            metrics.failure_counter(failure);
        }
        metrics
    }

    pub(super) fn record_scrape(&self, failure: Option<ScrapeErrorKind>, took: Duration) {
        match failure {
            Some(cause) => self.failure_counter(cause).inc(),
            None => self.successes.inc(),
        };
        self.durations.observe(took.as_secs_f64());
    }

    fn failure_counter(&self, cause: ScrapeErrorKind) -> Counter {
        (self.results).get_or_create_owned(&[("result", format!("{cause:?}"))])
    }
}
