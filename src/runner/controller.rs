//! The one loop on which every controller runs.

use std::{future::pending, time::Duration};

use prometheus_client::metrics::gauge::Gauge;
use tokio::time::sleep;

use super::supervisor::Runner;
use crate::{
    cluster::{ControllerGate, Suspension},
    model::{Backoff, ControllerMode},
};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(10);

pub trait Reconciler: Send {
    /// Brings the cluster in line with what is wanted. `mode` is on or dry-run.
    fn reconcile(&mut self, mode: ControllerMode) -> impl Future<Output = Requeue> + Send;

    /// Ends when something has changed that calls for reconciling. It may be cancelled.
    fn changed(&mut self) -> impl Future<Output = ()> + Send;

    /// Ends when `suspend` should be called again, though its cause is the same.
    fn changed_while_suspended(&mut self) -> impl Future<Output = ()> + Send {
        pending()
    }

    /// Is called in place of `reconcile` at each change to a state in which that may not run.
    fn suspend(&mut self, cause: &Suspension) -> impl Future<Output = ()> + Send;
}

/// When to reconcile again.
pub enum Requeue {
    OnChange,
    /// Or sooner, on a change.
    After(Duration),
    /// After a failure. No change shortens the wait.
    WithBackoff,
}

impl Runner {
    /// Shows the controller as paused while it waits for what it needs, such as its first lists.
    pub async fn pause_until<F: Future>(&self, gate: &ControllerGate, ready: F) -> F::Output {
        let labels = [("controller", gate.controller.name())];
        self.paused.get_or_create(&labels).set(1);
        ready.await
    }

    /// Runs for ever. After a panic, the controller starts again with a new reconciler.
    pub fn run_controller<R, N>(
        &self,
        gate: ControllerGate,
        new_reconciler: N,
    ) -> impl Future<Output = ()> + use<R, N>
    where
        R: Reconciler,
        N: Fn() -> R,
    {
        self.run_named_controller(gate.controller.name(), gate, new_reconciler)
    }

    /// The same, for one of several loops that share a controller's gate.
    pub fn run_named_controller<R, N>(
        &self,
        name: &'static str,
        gate: ControllerGate,
        new_reconciler: N,
    ) -> impl Future<Output = ()> + use<R, N>
    where
        R: Reconciler,
        N: Fn() -> R,
    {
        let paused = self.paused.get_or_create_owned(&[("controller", name)]);
        self.supervise("controller", name, move || {
            reconcile_forever(new_reconciler(), gate.clone(), paused.clone())
        })
    }
}

async fn reconcile_forever(mut reconciler: impl Reconciler, gate: ControllerGate, paused: Gauge) {
    let mut backoff = Backoff::new(FIRST_RETRY, SLOWEST_RETRY);
    loop {
        let mode = gate.mode();
        paused.set(matches!(mode, Err(Suspension::StaleWatch(_))).into());
        let requeue = match &mode {
            Ok(mode) => reconciler.reconcile(*mode).await,
            Err(cause) => {
                reconciler.suspend(cause).await;
                tokio::select! {
                    () = gate.wait_for_mode_change(&mode) => {}
                    () = reconciler.changed_while_suspended() => {}
                }
                continue;
            }
        };
        let delay = match requeue {
            Requeue::OnChange => None,
            Requeue::After(delay) => Some(delay),
            Requeue::WithBackoff => {
                sleep(backoff.next_delay()).await;
                continue;
            }
        };
        backoff.reset();
        tokio::select! {
            () = gate.wait_for_mode_change(&mode) => {}
            () = reconciler.changed() => {}
            () = sleep_if_some(delay) => {}
        }
    }
}

/// Never ends without a delay.
pub async fn sleep_if_some(delay: Option<Duration>) {
    match delay {
        Some(delay) => sleep(delay).await,
        None => pending().await,
    }
}
