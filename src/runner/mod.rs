//! Runs controllers and keyed tasks, and starts again whichever of them panics.

mod blocking;
mod controller;
mod keyed;
mod runtime;
mod supervisor;

pub use self::{
    blocking::run_blocking,
    controller::{Reconciler, Requeue, sleep_if_some},
    keyed::{KeyedTasks, ObjectKey},
    runtime::DedicatedRuntime,
    supervisor::Runner,
};

/// tokio's time, which a test can pause.
pub fn now() -> std::time::Instant {
    tokio::time::Instant::now().into_std()
}
