//! The ways into a cluster and out of it.

mod agent;
mod chart;
mod chart_values;
mod continuity;
mod failover;
pub mod fixture;
mod guards;
mod manifests;
mod methods;
mod opt_in;
mod scaling;
pub mod traffic;
