//! The affinity controller's loop.

use std::time::{Duration, Instant};

use tokio::{sync::watch, time::sleep};

use super::{context::AffinityController, enforcer::AffinityEnforcer, queue::PodQueue};
use crate::{
    cluster::Suspension,
    model::ControllerMode,
    runner::{Reconciler, Requeue, Runner, now},
};

/// The least time between two passes, and so between two calls of the Eviction API.
const MIN_PASS_INTERVAL: Duration = Duration::from_millis(100);
/// Pods change all the time, and seldom in a way that matters here.
const POD_CHECK_INTERVAL: Duration = Duration::from_secs(5);

impl AffinityController {
    /// Runs for ever.
    pub async fn run(mut self, runner: Runner) {
        self.gate = self
            .gate
            .with_required_watches([&self.nodes.status, &self.pods.status]);
        let new_reconciler = || {
            let (mut nodes, pods) = (self.nodes.changes(), self.pods.changes());
            nodes.mark_changed();
            let (enforcer, queue) = (AffinityEnforcer::new(&self), PodQueue::default());
            AffinityReconciler {
                controller: &self,
                enforcer,
                queue,
                nodes,
                pods,
                next_pod_check: now(),
            }
        };
        runner
            .run_controller(self.gate.clone(), new_reconciler)
            .await;
    }
}

struct AffinityReconciler<'a> {
    controller: &'a AffinityController,
    enforcer: AffinityEnforcer<'a>,
    queue: PodQueue,
    nodes: watch::Receiver<()>,
    pods: watch::Receiver<()>,
    next_pod_check: Instant,
}

impl Reconciler for AffinityReconciler<'_> {
    async fn reconcile(&mut self, _: ControllerMode) -> Requeue {
        if self.nodes.borrow_and_update().has_changed() {
            self.queue.check_relabelled_nodes(self.controller, now());
        }
        if now() >= self.next_pod_check {
            self.next_pod_check = now() + POD_CHECK_INTERVAL;
            if self.pods.borrow_and_update().has_changed() {
                self.queue.check_all_pods(self.controller, now());
            }
        }
        let delay = self.enforcer.process_next(&mut self.queue).await;
        self.controller
            .metrics
            .set_mismatched_pods(self.queue.mismatched_pods());
        sleep(MIN_PASS_INTERVAL).await;
        Requeue::After(delay.min(self.next_pod_check.duration_since(now())))
    }

    async fn changed(&mut self) {
        drop(self.nodes.clone().changed().await);
    }

    /// Every mismatch has to last its time anew, since nobody sees it meanwhile. The rate limit stays.
    async fn suspend(&mut self, _: &Suspension) {
        self.queue = PodQueue::default();
        self.nodes.mark_changed();
        self.controller.metrics.set_mismatched_pods(0);
    }
}
