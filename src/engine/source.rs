//! What the engine needs from an origin of samples.

use std::{future::pending, sync::Arc, time::Instant};

use async_trait::async_trait;

use crate::{
    model::{Name, Pod, scaling::ScalingMetric},
    policy::replicas::ObservedMetric,
};

/// A source collects samples in the background. An evaluation only reads the newest.
pub trait MetricSource: Send + Sync {
    /// `None` if the metric is not this source's.
    fn subscribe(&self, namespace: &Name, metric: &ScalingMetric) -> Option<Box<dyn Subscription>>;
}

/// One metric of one scaler. It is dropped when the spec no longer has the metric.
#[async_trait]
pub trait Subscription: Send + Sync {
    /// The newest samples. `pods` are the target's.
    async fn observe(&mut self, pods: &[Arc<Pod>]) -> ObservedMetric;

    /// Ends when there may be a newer sample. If it never does, the engine asks once a second.
    async fn wait_for_new_sample(&self) {
        pending::<()>().await;
    }

    /// Whether the samples are still so close to those last observed that an evaluation can be skipped.
    fn is_unchanged(&mut self, _now: Instant) -> bool {
        false
    }
}

/// A metric that never has a value, with the reason.
pub struct UnavailableSubscription(pub &'static str);

#[async_trait]
impl Subscription for UnavailableSubscription {
    async fn observe(&mut self, _: &[Arc<Pod>]) -> ObservedMetric {
        ObservedMetric::Failed(self.0.into())
    }
}
