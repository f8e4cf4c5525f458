//! A metric source for tests of the engine and its owners.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use crate::{
    engine::{MetricSource, Subscription},
    model::{Milli, Name, Pod, WallTime, scaling::ScalingMetric},
    policy::replicas::{MetricSample, ObservedMetric},
    runner::now,
};

/// Gives every `Object` or `External` metric this value.
#[derive(Clone, Copy)]
pub struct ConstantSource(pub i64);

impl MetricSource for ConstantSource {
    fn subscribe(&self, _: &Name, _: &ScalingMetric) -> Option<Box<dyn Subscription>> {
        Some(Box::new(*self))
    }
}

#[async_trait]
impl Subscription for ConstantSource {
    async fn observe(&mut self, _: &[Arc<Pod>]) -> ObservedMetric {
        let (value, at, window) = (Milli(self.0 * 1000), WallTime::now(), Duration::ZERO);
        ObservedMetric::Single(MetricSample {
            value,
            at,
            taken: now(),
            window,
            is_slow: true,
        })
    }
}
