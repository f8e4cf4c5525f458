//! Carries a plan out.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::{context::NodeScalingController, events::EventReporter};
use crate::{
    cluster::{Cache, CachedObject, EvictionResult, PodId, RequestError},
    control::rescales::RescaleResult,
    model::{
        Controller, ControllerMode, Node, Pod,
        node_group::{Machine, NodeGroup},
        scaling::Replicas,
    },
    policy::nodes::{NodeAction, NodeScalingHistory},
    runner::now,
};

/// More would only queue at the budget that they share.
const EVICTIONS_AT_ONCE: usize = 8;
/// A plan that is made without having seen a write can only fail its own precondition.
const CACHE_UPDATE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ActionExecutor<'a> {
    controller: &'a NodeScalingController,
    pub state: NodeScalingHistory,
    pub events: EventReporter<'a>,
}

impl<'a> ActionExecutor<'a> {
    pub fn new(controller: &'a NodeScalingController) -> Self {
        Self {
            controller,
            state: NodeScalingHistory::default(),
            events: EventReporter::new(controller),
        }
    }

    /// Says whether the cluster has changed, or turned out to have changed.
    pub async fn execute_all(&mut self, actions: Vec<NodeAction>) -> bool {
        let mut has_acted = false;
        for action in actions {
            match self.controller.gate.mode() {
                Ok(ControllerMode::Off) | Err(_) => break,
                Ok(ControllerMode::DryRun) => self.events.report_dry_run(&action),
                Ok(ControllerMode::On) => {
                    let outcome = self.execute(&action).await;
                    has_acted |= matches!(outcome, Ok(_) | Err(RequestError::Conflict));
                    self.record_outcome(&action, outcome);
                }
            }
        }
        has_acted
    }

    /// Undoes the removals of a controller that was switched off, or has lost a watch. A new leader
    /// finds them itself.
    pub async fn cancel_removals(&mut self) {
        for node in self.state.nodes_being_removed() {
            let restore = NodeAction::abort_interrupted_removal(node.clone());
            if self.controller.gate.leadership.is_held() {
                let outcome = self.execute(&restore).await;
                self.record_outcome(&restore, outcome);
            }
            self.state.end_removal(&node);
        }
    }

    /// False when there was nothing to report.
    async fn execute(&mut self, action: &NodeAction) -> Result<bool, RequestError> {
        let client = &self.controller.client;
        match action {
            NodeAction::ScaleUp { group, by, .. } => {
                self.resize(group, group.replicas + by).await?;
            }
            NodeAction::BeginRemoval { node, group, .. } => {
                // No pod is evicted for a group that cannot be reached.
                self.controller
                    .group_client
                    .ensure_size_unchanged(group)
                    .await?;
                self.controller.gate.ensure_may_write()?;
                client.set_removal_taint(node, true).await?;
            }
            NodeAction::Evict { node, pods } => {
                self.evict(node, pods).await;
                return Ok(false);
            }
            NodeAction::ScaleDown {
                group,
                to,
                machines,
                nodes,
            } => {
                for (node, known) in nodes {
                    self.ensure_no_new_pods(node, known).await?;
                }
                for machine in machines.iter().filter(|it| it.delete_requester.is_none()) {
                    self.mark_for_deletion(machine, true).await?;
                }
                self.resize(group, *to).await?;
            }
            NodeAction::AbortRemoval { node, marked, .. } => {
                if let Some((group, machine)) = marked {
                    // Had the group shrunk after all, another Machine would go in this one's place.
                    self.controller
                        .group_client
                        .ensure_size_unchanged(group)
                        .await?;
                    self.mark_for_deletion(machine, false).await?;
                }
                return match node {
                    Some(node) => client.set_removal_taint(node, false).await,
                    None => Ok(false),
                };
            }
        }
        Ok(true)
    }

    fn record_outcome(&mut self, action: &NodeAction, outcome: Result<bool, RequestError>) {
        let now = now();
        let error = match outcome {
            // The next plan sees what has changed.
            Ok(false) | Err(RequestError::Conflict) => return,
            Ok(true) => None,
            Err(error) => Some(error.to_string()),
        };
        self.state.record_action(action, error.as_deref(), now);
        self.events.report_action(action, error.as_deref());
        self.controller
            .metrics
            .count_action(action, error.is_none());
        let direction = match action {
            NodeAction::ScaleUp { .. } => RescaleResult::Up,
            NodeAction::ScaleDown { .. } => RescaleResult::Down,
            _ => return,
        };
        let result = error.map_or(direction, |_| RescaleResult::Failed);
        self.controller.rescales.count(Controller::Nodes, result);
    }

    async fn resize(&self, group: &Arc<NodeGroup>, to: Replicas) -> Result<(), RequestError> {
        self.controller.gate.ensure_may_write()?;
        self.controller.group_client.resize(group, to).await?;
        wait_until_cached(&self.controller.node_groups.groups, group, |it| {
            it.replicas == to
        })
        .await;
        Ok(())
    }

    async fn mark_for_deletion(
        &self,
        machine: &Arc<Machine>,
        is_marked: bool,
    ) -> Result<(), RequestError> {
        self.controller.gate.ensure_may_write()?;
        self.controller
            .group_client
            .mark_for_deletion(machine, is_marked)
            .await?;
        let shows = |it: &Machine| it.delete_requester.is_some() == is_marked;
        wait_until_cached(&self.controller.node_groups.machines, machine, shows).await;
        Ok(())
    }

    /// The watch of pods may be behind, and a Machine cannot be brought back.
    async fn ensure_no_new_pods(
        &self,
        node: &Node,
        known: &[Arc<Pod>],
    ) -> Result<(), RequestError> {
        let are_known = |present: &[Arc<Pod>]| {
            (present.iter())
                .all(|pod| pod.is_finished() || known.iter().any(|it| it.uid == pod.uid))
        };
        let confirmed = self
            .controller
            .client
            .pods_on_node_satisfy(&node.name, &are_known)
            .await?;
        confirmed.then_some(()).ok_or(RequestError::Conflict)
    }

    /// A refusal is tried again, until the plan gives the node up.
    async fn evict(&mut self, node: &Node, pods: &[Arc<Pod>]) {
        let controller = self.controller;
        let pods: Vec<_> = pods.iter().map(|it| PodId::from(&**it)).collect();
        let evict = |pod| async move {
            controller.gate.ensure_may_write().ok()?;
            Some((controller.client.evict(&pod, None).await, pod))
        };
        let mut evictions = (stream::iter(pods).map(evict)).buffer_unordered(EVICTIONS_AT_ONCE);
        while let Some(Some((outcome, pod))) = evictions.next().await {
            match outcome {
                Ok(EvictionResult::Started) => {
                    self.controller.metrics.count_eviction();
                    self.events.report_eviction(&pod, node);
                }
                Ok(EvictionResult::Gone) | Err(RequestError::Conflict) => {}
                Err(error) => self
                    .events
                    .report_failed_eviction(&pod, node, &error.to_string()),
                Ok(EvictionResult::Blocked(why)) => {
                    self.events.report_failed_eviction(&pod, node, &why);
                }
            }
        }
    }
}

/// Waits until the watch shows a write to `written`, or that the object is gone.
async fn wait_until_cached<T: CachedObject>(
    cache: &Cache<T>,
    written: &T,
    shows: impl Fn(&T) -> bool,
) {
    let current = || cache.get(written.namespace().map(|it| &**it), written.name());
    let mut changes = cache.changes();
    let cached = changes.wait_for(|()| current().is_none_or(|it| shows(&it)));
    drop(timeout(CACHE_UPDATE_TIMEOUT, cached).await);
}
