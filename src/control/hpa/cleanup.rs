//! Deletes the `HPAAcceleration`s of HPAs that have opted out, and all while the controller is off.
//! Kubernetes deletes those of HPAs that are gone.

use std::time::Duration;

use tokio::time::sleep;
use tracing::warn;

use super::opt_in::AcceleratedHpas;
use crate::{
    cluster::{ControllerGate, HpaAccelerationClient, RequestError, Suspension},
    model::WallTime,
    policy::acceleration::must_serve_held_samples,
};

const PERIOD: Duration = Duration::from_secs(5);

/// Runs for ever.
pub async fn delete_unused_objects(
    hpas: &AcceleratedHpas,
    client: &dyn HpaAccelerationClient,
    gate: &ControllerGate,
) {
    loop {
        sleep(PERIOD).await;
        for object in hpas.accelerations.list() {
            let is_off = match gate.mode() {
                Ok(_) => false,
                Err(Suspension::SwitchedOff) => true,
                Err(Suspension::NotLeader | Suspension::StaleWatch(_)) => break,
            };
            let Some(hpa) = hpas.hpas.get(Some(&object.namespace), &object.name) else {
                continue;
            };
            let protects_a_raise = (object.held_samples.as_ref())
                .is_some_and(|held| must_serve_held_samples(held, &hpa.status, WallTime::now()));
            if protects_a_raise || !is_off && hpas.has_opted_in(&hpa) {
                continue;
            }
            match client.delete_acceleration(&object).await {
                Ok(()) | Err(RequestError::Conflict) => {}
                Err(error) => warn!(%error, "cannot delete an HPAAcceleration"),
            }
        }
    }
}
