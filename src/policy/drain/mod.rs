//! Drains a node before its machine is terminated: when, in which order, and with how much grace.

mod config;
mod node_state;
mod order;
mod plan;
mod schedule;
mod stage;
mod surge;
#[cfg(test)]
mod tests;

pub use self::{
    config::DrainConfig,
    node_state::desired_drain_state,
    order::{EvictionTier, eviction_tier, is_plimsoll_server},
    plan::{EvictionAttempts, EvictionStatus, PodDrainAction, plan_drain},
    schedule::PodDeadlines,
    stage::{DrainCandidate, DrainStage, assign_stages},
    surge::{detached_template_hash, surplus_detached_pods},
};
