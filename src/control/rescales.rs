//! The one counter that several controllers share.

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use crate::model::{Controller, scaling::Replicas, self_metrics::RESCALES};

#[derive(Clone, Copy)]
pub(super) enum RescaleResult {
    Up,
    Down,
    Failed,
}

impl RescaleResult {
    pub fn between(from: Replicas, to: Replicas) -> Self {
        if to > from { Self::Up } else { Self::Down }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Up => "up",
            Self::Down => "down",
            Self::Failed => "failed",
        }
    }
}

/// Counts the writes of `/scale`.
#[derive(Clone, Default)]
pub struct RescaleCounter(Family<[(&'static str, &'static str); 2], Counter>);

impl RescaleCounter {
    pub fn register(registry: &mut Registry) -> Self {
        let rescales = Self::default();
        RESCALES.register(registry, rescales.0.clone());
        // A series that starts at 1 shows no increase.
        for controller in [
            Controller::Autoscaler,
            Controller::Proportional,
            Controller::Nodes,
            Controller::ScaledObject,
        ] {
            for result in [
                RescaleResult::Up,
                RescaleResult::Down,
                RescaleResult::Failed,
            ] {
                rescales.counter(controller, result);
            }
        }
        rescales
    }

    pub(super) fn count(&self, controller: Controller, result: RescaleResult) {
        self.counter(controller, result).inc();
    }

    fn counter(&self, controller: Controller, result: RescaleResult) -> Counter {
        (self.0).get_or_create_owned(&[
            ("controller", controller.name()),
            ("result", result.label()),
        ])
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::encoding::text::encode;

    use super::*;

    #[test]
    fn each_controller_that_scales_starts_at_zero() {
        let (mut registry, mut page) = (Registry::default(), String::new());
        RescaleCounter::register(&mut registry);
        encode(&mut page, &registry).unwrap();
        for controller in ["autoscaler", "proportional", "nodes"] {
            let series =
                format!(r#"plimsoll_rescales_total{{controller="{controller}",result="up"}} 0"#);
            assert!(page.contains(&series), "{page}");
        }
    }
}
