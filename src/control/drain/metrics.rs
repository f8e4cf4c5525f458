//! The controller's series on `/metrics`.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

use super::task_input::NodeTaskInput;
use crate::{
    model::self_metrics::{DRAIN_NODES, DRAIN_PODS, DRAINS},
    policy::drain::DrainStage,
};

type Label = [(&'static str, &'static str); 1];

const DRAIN_RESULTS: [&str; 4] = ["started", "drained", "stopped", "failed"];
const POD_RESULTS: [&str; 7] = [
    "evicted",
    "blocked",
    "deleted",
    "shortened",
    "detached",
    "reattached",
    "failed",
];

#[derive(Clone, Default)]
pub struct DrainMetrics {
    nodes: Family<Label, Gauge>,
    drains: Family<Label, Counter>,
    pods: Family<Label, Counter>,
}

impl DrainMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        DRAIN_NODES.register(registry, metrics.nodes.clone());
        DRAINS.register(registry, metrics.drains.clone());
        DRAIN_PODS.register(registry, metrics.pods.clone());
        // `rate()` would miss the first event of a series that appears with it.
        for result in DRAIN_RESULTS {
            metrics.drains.get_or_create_owned(&[("result", result)]);
        }
        for result in POD_RESULTS {
            metrics.pods.get_or_create_owned(&[("result", result)]);
        }
        metrics
    }

    pub(super) fn set_stages(&self, inputs: &[NodeTaskInput]) {
        for name in DrainStage::NAMES {
            let count = inputs.iter().filter(|it| it.stage.name() == name).count();
            let gauge = self.nodes.get_or_create(&[("stage", name)]);
            gauge.set(count.try_into().unwrap_or(i64::MAX));
        }
    }

    pub(super) fn count_drain(&self, result: &'static str) {
        self.drains.get_or_create(&[("result", result)]).inc();
    }

    pub(super) fn count_pod(&self, result: &'static str) {
        self.pods.get_or_create(&[("result", result)]).inc();
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::encoding::text::encode;

    use super::*;

    #[test]
    fn every_counter_starts_at_zero() {
        let (mut registry, mut page) = (Registry::default(), String::new());
        DrainMetrics::register(&mut registry);
        encode(&mut page, &registry).unwrap();
        let pods = "evicted blocked deleted shortened detached reattached failed";
        for (name, results) in [
            ("drains", "started drained stopped failed"),
            ("drain_pods", pods),
        ] {
            for result in results.split(' ') {
                let series = format!("plimsoll_{name}_total{{result=\"{result}\"}} 0");
                assert!(page.contains(&series), "no {series} in {page}");
            }
        }
    }
}
