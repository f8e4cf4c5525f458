//! A leader whose machine is about to end passes the Lease on, while that takes only a second.

use std::time::Duration;

use tracing::info;

use super::{context::DrainController, task_input::NodeTaskInput};
use crate::{
    model::{ControllerMode, Pod, WallTime},
    policy::drain::is_plimsoll_server,
};

/// How often a leader with no successor looks for one.
const SEARCH_PERIOD: Duration = Duration::from_secs(1);
/// An offer that nobody takes up stops all controllers for some seconds, so they are spaced out.
const OFFER_PERIOD: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct LeaseHandover {
    offered: Option<WallTime>,
    own_node_drains: bool,
}

impl LeaseHandover {
    /// Whether to give up the Lease now. With nobody to take it, this replica drains its own node.
    pub fn is_due(&mut self, controller: &DrainController, inputs: &[NodeTaskInput]) -> bool {
        let (pods, rules, now) = (&controller.pods, &controller.rules, WallTime::now());
        let is_on_draining_node = |pod: &Pod| {
            let mut due = inputs
                .iter()
                .filter(|it| it.mode == ControllerMode::On && it.stage.is_due());
            due.any(|it| pod.node.as_ref() == Some(&it.node.name))
        };
        let own = (controller.own_pod.as_ref())
            .and_then(|name| pods.get(Some(&rules.own_namespace), name));
        self.own_node_drains = own.is_some_and(|it| is_on_draining_node(&it));
        if !self.own_node_drains || self.offered.is_some_and(|at| now < at + OFFER_PERIOD) {
            return false;
        }
        let can_lead = |pod: &Pod| {
            is_plimsoll_server(pod, rules)
                && pod.ready_since().is_some()
                && !is_on_draining_node(pod)
        };
        let Some(successor) = pods
            .scan(Some(rules.own_namespace.clone()), can_lead)
            .next()
        else {
            return false;
        };
        info!(successor = %successor.name, "handing over leadership, since this replica's node is to be drained");
        self.offered = Some(now);
        true
    }

    pub fn next_check(&self) -> Option<WallTime> {
        self.own_node_drains
            .then(|| WallTime::now() + SEARCH_PERIOD)
    }
}
