//! Decides quota claims. The caches say when there is work, and a batch then does it on fresh reads.

mod batch;
mod context;
mod counters;
mod reconciler;
#[cfg(test)]
mod tests;

pub use self::{context::QuotaController, counters::ClaimCounters};
