//! The `Autoscaler` resource, as an owner of the scaling engine.

mod metrics;
mod owner;
mod quota;
mod status;
mod status_writer;
#[cfg(test)]
mod tests;

pub use self::{metrics::AutoscalerMetrics, owner::AutoscalerOwner, quota::QuotaCheck};
