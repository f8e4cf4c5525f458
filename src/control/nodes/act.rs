//! Carries a plan out.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::Term;
use crate::{
    cluster::{CallError, Eviction, Mirror, PodId, Record, confirm_pods_on},
    control::Rescale,
    model::{
        Controller, Mode, Node, Pod,
        node_group::{Machine, NodeGroup},
        scaling::Replicas,
    },
    policy::nodes::Action,
};

/// More would only queue at the budget that they share.
const EVICTIONS_AT_ONCE: usize = 8;
/// A plan that is made without having seen a write can only fail its own precondition.
const ECHO_PATIENCE: Duration = Duration::from_secs(10);

impl Term {
    /// Says whether the cluster has changed, or turned out to have changed.
    pub(super) async fn act(&mut self, actions: Vec<Action>) -> bool {
        let mut has_acted = false;
        for action in actions {
            match self.mode() {
                Mode::Off => break,
                Mode::DryRun => self.reporter.would(&action),
                Mode::On => {
                    let outcome = self.perform(&action).await;
                    has_acted |= !matches!(outcome, Err(CallError::Failed(_)));
                    self.conclude(&action, outcome);
                }
            }
        }
        has_acted
    }

    /// Undoes the removals of a controller that was switched off, or has lost a watch. A new leader
    /// finds them itself.
    pub(super) async fn give_back(&mut self) {
        for node in self.memory.retiring() {
            let restore = Action::interrupt(node.clone());
            if self.context.leadership.is_held() {
                let outcome = self.perform(&restore).await;
                self.conclude(&restore, outcome);
            }
            self.memory.end_removal(&node);
        }
    }

    /// False when there was nothing to report.
    async fn perform(&mut self, action: &Action) -> Result<bool, CallError> {
        let writer = &self.context.writer;
        match action {
            Action::Grow { group, by, .. } => self.resize(group, group.replicas + by).await?,
            Action::Retire { node, group, .. } => {
                // No pod is evicted for a group that cannot be reached.
                self.api.confirm(group).await?;
                self.context.ensure_on(Controller::Nodes)?;
                writer.set_removal_taint(node, true).await?;
            }
            Action::Evict { node, pods } => {
                self.evict(node, pods).await;
                return Ok(false);
            }
            Action::Shrink {
                group,
                to,
                machines,
                nodes,
            } => {
                for (node, known) in nodes {
                    self.ensure_no_newcomer(node, known).await?;
                }
                for machine in machines.iter().filter(|it| it.marked_by.is_none()) {
                    self.mark(machine, true).await?;
                }
                self.resize(group, *to).await?;
            }
            Action::Restore { node, marked, .. } => {
                if let Some((group, machine)) = marked {
                    // Had the group shrunk after all, another Machine would go in this one's place.
                    self.api.confirm(group).await?;
                    self.mark(machine, false).await?;
                }
                return match node {
                    Some(node) => writer.set_removal_taint(node, false).await,
                    None => Ok(false),
                };
            }
        }
        Ok(true)
    }

    fn conclude(&mut self, action: &Action, outcome: Result<bool, CallError>) {
        let now = Instant::now();
        let error = match outcome {
            // The next plan sees what has changed.
            Ok(false) | Err(CallError::Conflict) => return,
            Ok(true) => None,
            Err(CallError::Failed(error)) => Some(error),
        };
        self.memory.note(action, error.as_deref(), now);
        self.reporter.did(action, error.as_deref());
        self.metrics.count(action, error.is_none());
        let direction = match action {
            Action::Grow { .. } => Rescale::Up,
            Action::Shrink { .. } => Rescale::Down,
            _ => return,
        };
        let result = error.map_or(direction, |_| Rescale::Failed);
        self.context.rescales.count(Controller::Nodes, result);
    }

    async fn resize(&self, group: &Arc<NodeGroup>, to: Replicas) -> Result<(), CallError> {
        self.context.ensure_on(Controller::Nodes)?;
        self.api.resize(group, to).await?;
        await_echo(&self.api.groups, group, |it| it.replicas == to).await;
        Ok(())
    }

    async fn mark(&self, machine: &Arc<Machine>, is_marked: bool) -> Result<(), CallError> {
        self.context.ensure_on(Controller::Nodes)?;
        self.api.mark(machine, is_marked).await?;
        let shows = |it: &Machine| it.marked_by.is_some() == is_marked;
        await_echo(&self.api.machines, machine, shows).await;
        Ok(())
    }

    /// The watch of pods may be behind, and a Machine cannot be brought back.
    async fn ensure_no_newcomer(&self, node: &Node, known: &[Arc<Pod>]) -> Result<(), CallError> {
        let are_known = |present: &[Arc<Pod>]| {
            (present.iter()).all(|pod| pod.has_ended() || known.iter().any(|it| it.uid == pod.uid))
        };
        let confirmed =
            confirm_pods_on(self.context.writer.client(), &node.name, are_known).await?;
        confirmed.then_some(()).ok_or(CallError::Conflict)
    }

    /// A refusal is tried again, until the plan gives the node up.
    async fn evict(&mut self, node: &Node, pods: &[Arc<Pod>]) {
        let context = &self.context;
        let pods: Vec<_> = pods.iter().map(|it| PodId::from(&**it)).collect();
        let evict = |pod| async move {
            context.ensure_on(Controller::Nodes).ok()?;
            Some((context.writer.evict(&pod, None).await, pod))
        };
        let mut evictions = (stream::iter(pods).map(evict)).buffer_unordered(EVICTIONS_AT_ONCE);
        while let Some(Some((outcome, pod))) = evictions.next().await {
            match outcome {
                Ok(Eviction::Started) => {
                    self.metrics.count_eviction();
                    self.reporter.evicted(&pod, node);
                }
                Ok(Eviction::Gone) | Err(CallError::Conflict) => {}
                Ok(Eviction::Blocked(why)) | Err(CallError::Failed(why)) => {
                    self.reporter.not_evicted(&pod, node, &why);
                }
            }
        }
    }
}

/// Waits until the watch shows a write to `written`, or that the object is gone.
async fn await_echo<T: Record>(mirror: &Mirror<T>, written: &T, shows: impl Fn(&T) -> bool) {
    let current = || mirror.get(written.namespace().map(|it| &**it), written.name());
    let mut changes = mirror.changes();
    let echo = changes.wait_for(|_| current().is_none_or(|it| shows(&it)));
    drop(timeout(ECHO_PATIENCE, echo).await);
}
