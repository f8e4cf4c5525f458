//! Metrics that are valid in an HPA, but that Plimsoll does not measure.

use crate::{
    engine::{MetricSource, Subscription, Unavailable},
    model::{
        Name,
        scaling::{Metric, Source},
    },
};

pub struct UnsupportedSource;

impl MetricSource for UnsupportedSource {
    fn subscribe(&self, _: &Name, metric: &Metric) -> Option<Box<dyn Subscription>> {
        let Source::Unmeasured(reason) = metric.source else {
            return None;
        };
        Some(Box::new(Unavailable(reason)))
    }
}
