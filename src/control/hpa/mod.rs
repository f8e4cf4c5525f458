//! Accelerates HPAs: an owner for the scaling engine that only scales up, beside the HPA controller.
//!
//! The HPA controller remembers only its own proposals, and would undo a raise on an older or a calmer
//! sample. So before each raise, the samples that caused it are stored in the HPA's `HPAAcceleration`.
//! Every replica serves the HPA those until it has read them, and has proposed that count itself.

mod cleanup;
mod hold;
mod metrics;
mod opt_in;
mod owner;
mod reporter;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::{metrics::AccelerationMetrics, opt_in::AcceleratedHpas, owner::HpaOwner};
use crate::{engine::ScalingEngine, runner::Runner};

/// Runs for ever. `engine` must have `owner` as its owner.
pub async fn run(owner: Arc<HpaOwner>, engine: ScalingEngine, runner: Runner) {
    // On every replica, since each serves the held samples.
    owner.hpas.start_watches_once_needed().await;
    let (hpas, client, gate) = (&owner.hpas, &*owner.client, &owner.gate);
    tokio::join!(
        engine.run(runner.clone()),
        runner.supervise("metrics-provider-check", "all", || hpas
            .follow_metrics_providers(client, gate)),
        runner.supervise("hpa-acceleration-cleanup", "all", || {
            cleanup::delete_unused_objects(hpas, client, gate)
        }),
    );
}
