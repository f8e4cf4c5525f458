//! One thin loop for each controller: gather the facts, ask `policy`, write.

pub mod affinity;
pub mod autoscaler;
pub mod drain;
pub mod nodes;
pub mod proportional;
pub mod quota;
mod supervisor;

use std::sync::Arc;

use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

pub use self::supervisor::supervise;
use crate::{
    cluster::{Index, Leadership, Switches, Writer},
    model::{Controller, Mode},
    store::Store,
};

/// What every controller works with.
#[derive(Clone)]
pub struct Context {
    pub index: Arc<Index>,
    pub store: Arc<Store>,
    pub writer: Writer,
    pub leadership: Leadership,
    pub switches: Switches,
    pub rescales: Rescales,
}

impl Context {
    /// Off on any replica but the leader, and while a watch is behind: after an outage the Lease
    /// can be back first. Ask again right before each write.
    fn mode(&self, controller: Controller) -> Mode {
        let is_fresh = self.switches.is_fresh() && self.index.is_fresh_for(controller);
        if self.leadership.is_held() && is_fresh {
            self.switches.mode(controller)
        } else {
            Mode::Off
        }
    }

    /// Ends once this replica leads and the controller is not off. Each renewal of the Lease
    /// wakes it, which is how it notices that a watch has caught up.
    async fn until_active(&self, controller: Controller) {
        let (mut leadership, mut switches) = (self.leadership.clone(), self.switches.clone());
        while self.mode(controller) == Mode::Off {
            tokio::select! {
                () = leadership.changed() => {}
                () = switches.changed() => {}
            }
        }
    }
}

/// Counts the writes of `/scale`.
#[derive(Clone, Default)]
pub struct Rescales(Family<[(&'static str, &'static str); 2], Counter>);

impl Rescales {
    pub fn register(registry: &mut Registry) -> Self {
        let rescales = Self::default();
        let help = "Writes of a replica count, by controller and result: up, down or failed";
        registry.register("plimsoll_rescales", help, rescales.0.clone());
        // A series that starts at 1 shows no increase.
        for controller in [Controller::Autoscaler, Controller::Proportional] {
            for result in ["up", "down", "failed"] {
                rescales.counter(controller, result);
            }
        }
        rescales
    }

    fn count(&self, controller: Controller, result: &'static str) {
        self.counter(controller, result).inc();
    }

    fn counter(&self, controller: Controller, result: &'static str) -> Counter {
        (self.0).get_or_create_owned(&[("controller", controller.name()), ("result", result)])
    }
}
