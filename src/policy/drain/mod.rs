//! How a node is emptied before its machine ends: when, in which order, and with how much grace.

mod marks;
mod order;
mod plan;
mod stage;
mod surge;
#[cfg(test)]
mod tests;
mod timetable;

use std::time::Duration;

pub use self::{
    marks::marks_for,
    order::{Tier, is_server, tier},
    plan::{History, Standing, Step, plan},
    stage::{Case, Stage, stages},
    surge::{detached_from, spare},
    timetable::Allowance,
};
use crate::model::{Name, WallTime};

/// What the operator has chosen.
#[derive(Clone, Debug)]
pub struct Rules {
    /// How long before its deadline a drain starts.
    pub lead: Duration,
    /// How many drains run at once, of those that have time to wait.
    pub turns: usize,
    /// The time that regular pods leave for system pods.
    pub system_grace: Duration,
    /// Namespaces and names of pods to leave alone.
    pub excluded: Vec<(Name, Name)>,
    /// Plimsoll's namespace, the only one in which its labels mean anything.
    pub home: Name,
}

impl Rules {
    /// From when a drain is due. It may still have to wait for its turn.
    pub fn starts_at(&self, deadline: WallTime) -> WallTime {
        deadline - self.lead
    }
}
