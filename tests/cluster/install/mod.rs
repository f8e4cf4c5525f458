//! The ways into a cluster and out of it.

mod agent;
mod continuity;
mod failover;
pub mod fixture;
mod guards;
mod manifests;
mod methods;
mod scaling;
pub mod traffic;
