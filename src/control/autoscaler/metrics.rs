//! Each `Autoscaler`'s series on `/metrics`. They last as long as its worker.

use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::status::{AutoscalerStatus, Condition};
use crate::runner::ObjectKey;

type Labels = [(&'static str, String); 2];

#[derive(Clone, Default)]
pub struct AutoscalerMetrics {
    desired: Family<Labels, Gauge>,
    faulty: Family<Labels, Gauge>,
}

pub(super) struct AutoscalerSeries {
    metrics: AutoscalerMetrics,
    labels: Labels,
}

impl AutoscalerMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let help = "The replicas that an Autoscaler wants";
        registry.register(
            "plimsoll_autoscaler_desired_replicas",
            help,
            metrics.desired.clone(),
        );
        let help = "1 while an Autoscaler cannot work out or write a count";
        registry.register("plimsoll_autoscaler_faulty", help, metrics.faulty.clone());
        metrics
    }

    pub(super) fn series_for(&self, autoscaler: &ObjectKey) -> AutoscalerSeries {
        AutoscalerSeries {
            metrics: self.clone(),
            labels: [
                ("namespace", autoscaler.namespace.to_string()),
                ("autoscaler", autoscaler.name.to_string()),
            ],
        }
    }
}

impl AutoscalerSeries {
    pub fn update(&self, report: &AutoscalerStatus) {
        let (AutoscalerMetrics { desired, faulty }, labels) = (&self.metrics, &self.labels);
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

impl Drop for AutoscalerSeries {
    fn drop(&mut self) {
        self.metrics.desired.remove(&self.labels);
        self.metrics.faulty.remove(&self.labels);
    }
}
