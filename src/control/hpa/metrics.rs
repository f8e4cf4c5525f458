//! Counts raises, and the time that they gained.

use std::{sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use crate::model::self_metrics::{HPA_GAINED_SECONDS, HPA_RAISES};

type Label = [(&'static str, &'static str); 1];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RaiseResult {
    Raised,
    DryRun,
    Failed,
}

#[derive(Clone, Default)]
pub struct AccelerationMetrics {
    raises: Family<Label, Counter>,
    seconds_gained: Family<Label, Counter<f64, AtomicU64>>,
}

impl RaiseResult {
    fn label(self) -> Label {
        let value = match self {
            Self::Raised => "raised",
            Self::DryRun => "dry-run",
            Self::Failed => "failed",
        };
        [("result", value)]
    }
}

impl AccelerationMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        HPA_RAISES.register(registry, metrics.raises.clone());
        HPA_GAINED_SECONDS.register(registry, metrics.seconds_gained.clone());
        // A series that starts at 1 shows no increase.
        for result in [RaiseResult::Raised, RaiseResult::DryRun] {
            metrics.raises.get_or_create_owned(&result.label());
            metrics.seconds_gained.get_or_create_owned(&result.label());
        }
        metrics
            .raises
            .get_or_create_owned(&RaiseResult::Failed.label());
        metrics
    }

    pub(super) fn count_raise(&self, result: RaiseResult) {
        self.raises.get_or_create(&result.label()).inc();
    }

    pub(super) fn add_time_gained(&self, result: RaiseResult, time: Duration) {
        self.seconds_gained
            .get_or_create(&result.label())
            .inc_by(time.as_secs_f64());
    }

    #[cfg(test)]
    pub(super) fn seconds_gained(&self, result: RaiseResult) -> f64 {
        self.seconds_gained.get_or_create(&result.label()).get()
    }
}
