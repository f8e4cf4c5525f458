//! Keeps one worker running for each of the owner's scalers.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::time::sleep;

use super::{context::ScalingEngine, owner::Scaler, worker::run_worker};
use crate::{
    cluster::{ChangeReceiver, Suspension},
    model::ControllerMode,
    runner::{KeyedTasks, ObjectKey, Reconciler, Requeue, Runner},
};

/// Objects change in bursts, and each pass lists them all.
const MIN_PASS_INTERVAL: Duration = Duration::from_millis(250);

impl ScalingEngine {
    /// Runs for ever.
    pub async fn run(self, runner: Runner) {
        let (gate, engine) = (self.gate.clone(), Arc::new(self));
        let new_reconciler = || WorkerReconciler {
            workers: KeyedTasks::new(&runner, "scaling-worker"),
            changes: engine.owner.changes(),
            engine: engine.clone(),
        };
        runner
            .run_named_controller(engine.name, gate, new_reconciler)
            .await;
    }
}

struct WorkerReconciler {
    engine: Arc<ScalingEngine>,
    changes: ChangeReceiver,
    workers: KeyedTasks<ObjectKey, Scaler>,
}

impl WorkerReconciler {
    fn sync_workers(&mut self) {
        self.changes.mark_seen();
        let scalers = self.engine.owner.scalers();
        let keys: HashSet<_> = scalers.iter().map(|it| &it.key).collect();
        self.workers.retain(|key| keys.contains(key));
        for scaler in scalers {
            let engine = self.engine.clone();
            self.workers
                .upsert(scaler.key.clone(), scaler, move |scalers| {
                    run_worker(engine.clone(), scalers)
                });
        }
    }
}

impl Reconciler for WorkerReconciler {
    async fn reconcile(&mut self, _: ControllerMode) -> Requeue {
        self.sync_workers();
        Requeue::OnChange
    }

    async fn changed(&mut self) {
        sleep(MIN_PASS_INTERVAL).await;
        self.changes.next().await;
    }

    async fn changed_while_suspended(&mut self) {
        self.changed().await;
    }

    async fn suspend(&mut self, cause: &Suspension) {
        match cause {
            // The workers keep their history, and report the pause.
            Suspension::StaleWatch(_) => self.sync_workers(),
            Suspension::NotLeader | Suspension::SwitchedOff => self.workers.retain(|_| false),
        }
    }
}
