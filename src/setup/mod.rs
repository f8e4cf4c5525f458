//! Puts Plimsoll into a cluster, takes it out, and checks on it. Uses only `model`.

mod agent_events;
pub mod doctor;
pub mod install;
mod kotary;
mod list;
pub mod manifests;
