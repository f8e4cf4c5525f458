//! A leader whose machine is about to end passes the Lease on, while that takes only a second.

use std::time::Duration;

use tracing::info;

use super::{Drains, Order};
use crate::{
    model::{Mode, Pod, WallTime},
    policy::drain::is_server,
};

/// How often a leader with no successor looks for one.
const SEARCH_PERIOD: Duration = Duration::from_secs(1);
/// An offer that nobody takes up stops all controllers for some seconds, so they are spaced out.
const OFFER_PERIOD: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Handover {
    offered: Option<WallTime>,
    is_doomed: bool,
}

impl Handover {
    /// Whether to give up the Lease now. With nobody to take it, this replica drains its own node.
    pub fn is_due(&mut self, drains: &Drains, orders: &[Order]) -> bool {
        let (pods, rules, now) = (&drains.context.index.pods, &drains.rules, WallTime::now());
        let is_doomed = |pod: &Pod| {
            let mut due = orders
                .iter()
                .filter(|it| it.mode == Mode::On && it.stage.is_due());
            due.any(|it| pod.node.as_ref() == Some(&it.node.name))
        };
        let own = (drains.own_pod.as_ref()).and_then(|name| pods.get(Some(&rules.home), name));
        self.is_doomed = own.is_some_and(|it| is_doomed(&it));
        if !self.is_doomed || self.offered.is_some_and(|at| now < at + OFFER_PERIOD) {
            return false;
        }
        let can_lead =
            |pod: &Pod| is_server(pod, rules) && pod.ready_since().is_some() && !is_doomed(pod);
        let Some(successor) = pods.scan(Some(rules.home.clone()), can_lead).next() else {
            return false;
        };
        info!(successor = %successor.name, "handing over, since this replica's node is to be drained");
        self.offered = Some(now);
        true
    }

    pub fn review(&self) -> Option<WallTime> {
        self.is_doomed.then(|| WallTime::now() + SEARCH_PERIOD)
    }
}
