//! Which node groups grow, and which nodes go.
//!
//! A plan is made from scratch each time, from what the API objects say. [`Memory`] holds little
//! but timers, and losing it only makes the next removal wait.

mod blockers;
mod census;
mod down;
mod facts;
mod ledger;
mod memory;
mod pack;
mod plan;
mod shelf;
mod template;
#[cfg(test)]
mod tests;
mod up;

use std::time::Duration;

use self::{census::Census, ledger::Ledger};
pub use self::{
    facts::{Facts, Host, Load},
    memory::Memory,
    plan::{Action, Plan, Remark, Size, Stuck},
};
use crate::model::node_group::Share;

/// Pods below this priority get no node, and keep none.
const EXPENDABLE_BELOW: i32 = -10;

/// A group's annotations override the first four.
#[derive(Clone, Debug)]
pub struct Rules {
    pub threshold: Share,
    pub gpu_threshold: Share,
    pub unneeded_time: Duration,
    pub provision_time: Duration,
    pub may_shrink: bool,
    pub delay_after_add: Duration,
    pub delay_after_failure: Duration,
    pub delay_after_taint: Duration,
    pub eviction_time: Duration,
    pub drains_at_once: usize,
    pub spares_system_pods: bool,
    pub spares_local_data: bool,
    /// Say when a node with a termination notice is drained.
    pub drain: super::drain::Rules,
}

pub fn decide(facts: &Facts, rules: &Rules, memory: &mut Memory) -> Plan {
    let mut plan = Plan::default();
    let census = Census::take(facts, rules, memory);
    census.report(&mut plan);
    let mut ledger = Ledger::new(&census, memory);
    let growth = up::weigh(&census, &mut ledger, memory, &mut plan);
    let is_giving_back = down::weigh(&census, &mut ledger, &growth, memory, &mut plan);
    // A node that stays after all may be all that the pods need.
    if !is_giving_back {
        plan.actions.splice(..0, growth.orders);
    }
    plan
}
