//! Decides quota claims. The caches say when there is work, and a pass then does it on fresh reads.

mod context;
mod counters;
mod pass;
mod reconciler;
#[cfg(test)]
mod tests;

pub use self::{context::QuotaController, counters::ClaimCounters};
