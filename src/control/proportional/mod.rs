//! Scales some workloads with the size of the cluster, as cluster-proportional-autoscaler does.

mod controller;
mod reconciler;
#[cfg(test)]
mod tests;

pub use self::controller::{ProportionalController, ProportionalSettings};
