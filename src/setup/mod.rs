//! Installs, uninstalls and diagnoses Plimsoll. Depends only on `model`.

mod agent_events;
pub mod doctor;
pub mod install;
mod kotary;
mod list;
pub mod manifests;
