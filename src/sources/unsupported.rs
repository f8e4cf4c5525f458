//! Metrics that are valid in an HPA, but that Plimsoll does not measure.

use crate::{
    engine::{MetricSource, Subscription, UnavailableSubscription},
    model::{
        Name,
        scaling::{MetricSourceSpec, ScalingMetric},
    },
};

pub struct UnsupportedSource;

impl MetricSource for UnsupportedSource {
    fn subscribe(&self, _: &Name, metric: &ScalingMetric) -> Option<Box<dyn Subscription>> {
        let MetricSourceSpec::Unsupported(reason) = metric.source else {
            return None;
        };
        Some(Box::new(UnavailableSubscription(reason)))
    }
}
