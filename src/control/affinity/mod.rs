//! Evicts the annotated pods whose node no longer matches them.

mod context;
mod enforcer;
mod metrics;
mod queue;
mod reconciler;
#[cfg(test)]
mod tests;

pub use self::{context::AffinityController, metrics::AffinityMetrics};
