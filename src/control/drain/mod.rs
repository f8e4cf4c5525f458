//! Empties the Nodes that have a termination notice.

mod context;
mod events;
mod handover;
mod limiter;
mod metrics;
mod node_task;
mod outcome;
mod pods;
mod reconciler;
mod surge;
mod task_input;
#[cfg(test)]
mod tests;

pub use self::{context::DrainController, metrics::DrainMetrics};
