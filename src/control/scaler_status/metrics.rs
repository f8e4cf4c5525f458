//! Each scaler's series on `/metrics`. They last as long as its worker.

use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::status::{Condition, ScalerStatus};
use crate::{model::self_metrics::SelfMetric, runner::ObjectKey};

type Labels = [(&'static str, String); 2];

#[derive(Clone, Default)]
pub struct ScalerMetrics {
    /// The label with the scaler's name, which is its kind in lower case.
    label: &'static str,
    desired: Family<Labels, Gauge>,
    faulty: Family<Labels, Gauge>,
}

pub(super) struct ScalerSeries {
    metrics: ScalerMetrics,
    labels: Labels,
}

impl ScalerMetrics {
    /// `kind` is in lower case.
    pub fn register(
        registry: &mut Registry,
        kind: &'static str,
        desired: SelfMetric,
        faulty: SelfMetric,
    ) -> Self {
        let metrics = Self {
            label: kind,
            ..Self::default()
        };
        registry.register(desired.name, desired.help, metrics.desired.clone());
        registry.register(faulty.name, faulty.help, metrics.faulty.clone());
        metrics
    }

    pub(super) fn series_for(&self, scaler: &ObjectKey) -> ScalerSeries {
        ScalerSeries {
            metrics: self.clone(),
            labels: [
                ("namespace", scaler.namespace.to_string()),
                (self.label, scaler.name.to_string()),
            ],
        }
    }
}

impl ScalerSeries {
    pub fn update(&self, report: &ScalerStatus) {
        let (
            ScalerMetrics {
                desired, faulty, ..
            },
            labels,
        ) = (&self.metrics, &self.labels);
        let is_faulty = report.conditions.iter().any(Condition::is_failure);
        faulty.get_or_create(labels).set(is_faulty.into());
        if let Some(decision) = &report.decision {
            desired
                .get_or_create(labels)
                .set(decision.desired_replicas.into());
        } else {
            desired.remove(labels);
        }
    }
}

impl Drop for ScalerSeries {
    fn drop(&mut self) {
        self.metrics.desired.remove(&self.labels);
        self.metrics.faulty.remove(&self.labels);
    }
}
