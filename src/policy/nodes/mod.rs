//! Which node groups grow, and which nodes go.
//!
//! A plan is made from scratch each time, from what the API objects say. [`Memory`] holds little
//! but timers, and losing it only makes the next removal wait.

mod blockers;
mod census;
mod config;
mod down;
mod facts;
mod ledger;
mod memory;
mod pack;
mod plan;
mod shelf;
mod template;
#[cfg(test)]
pub mod tests;
mod up;

use self::{census::Census, ledger::Ledger};
pub use self::{
    config::Rules,
    facts::{Facts, Host, Load},
    memory::Memory,
    plan::{Action, Plan, Remark, Size, Stuck},
};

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
