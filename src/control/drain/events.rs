//! Reports on drains in Events, the log and metrics.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::EventType::{self, Normal, Warning};
use tracing::{info, warn};

use super::{context::DrainController, outcome::PodRequestOutcome, task_input::NodeTaskInput};
use crate::{
    cluster::{PodId, RequestError},
    model::{ControllerMode, DrainWindow, GoDuration, Node, NodeDrainState, Pod, WallTime, keys},
    policy::drain::{DrainStage, EvictionTier, eviction_tier},
};

const QUOTED_BYTES: usize = 60;

impl DrainController {
    /// For the stages that begin without a write of the Node.
    pub(super) fn report_stage(&self, input: &NodeTaskInput) {
        let (node, deadline) = (
            &input.node,
            input.drain_state().deadline().unwrap_or_default(),
        );
        let (kind, reason, message) = match (input.stage, &input.drain_state().notice) {
            (DrainStage::Unreadable, Some(notice)) => {
                let text = &notice.text[..notice.text.floor_char_boundary(QUOTED_BYTES)];
                let message = format!(
                    "nothing is drained: {} is {text:?}, not a time with a zone, such as 2030-01-31T12:00:00Z",
                    keys::TERMINATES_AT
                );
                (Warning, "InvalidDeadline", message)
            }
            (DrainStage::Scheduled { starts }, _) => {
                let message =
                    format!("the machine terminates at {deadline}; its drain is due at {starts}");
                (Normal, "DrainScheduled", message)
            }
            (DrainStage::Waiting { until }, _) => {
                let message = format!(
                    "the machine terminates at {deadline}; its drain waits for other drains, \
                     until {until} at the latest"
                );
                (Normal, "DrainWaiting", message)
            }
            (DrainStage::Draining, _) if input.mode == ControllerMode::DryRun => {
                let message = format!(
                    "would drain {} by {deadline}",
                    self.describe_pod_counts(node)
                );
                return self.publish_node_event(node, Normal, "DryRun", &message);
            }
            _ => return,
        };
        match input.mode {
            ControllerMode::DryRun if kind == Normal => {
                self.publish_node_event(node, kind, "DryRun", &message);
            }
            _ => self.publish_node_event(node, kind, reason, &message),
        }
    }

    pub(super) fn report_node_update(&self, input: &NodeTaskInput, written: &NodeDrainState) {
        let (node, before) = (&input.node, input.drain_state());
        let started = written
            .active_window()
            .filter(|_| before.active_window().is_none());
        let (result, reason, message) = if let Some(DrainWindow { deadline, .. }) = started {
            let message = format!("draining {} by {deadline}", self.describe_pod_counts(node));
            ("started", "DrainStarted", message)
        } else if let Some(window) = before.active_window().filter(|_| written.is_drained()) {
            let took = GoDuration::truncated_to_seconds(WallTime::now().since(window.started));
            ("drained", "Drained", format!("drained in {took}"))
        } else if input.stage == DrainStage::Withdrawn
            || (before.record.window.is_some() && written.record.window.is_none())
        {
            let cause = if written.notice.is_some() {
                "has a new deadline"
            } else {
                "is withdrawn"
            };
            let undone = before.exclusions.difference(&written.exclusions);
            let undone: Vec<_> = undone.map(ToString::to_string).collect();
            let undone = if undone.is_empty() {
                "nothing".into()
            } else {
                undone.join(", ")
            };
            (
                "stopped",
                "DrainStopped",
                format!("the notice {cause}; removed {undone}"),
            )
        } else {
            return;
        };
        self.metrics.count_drain(result);
        self.publish_node_event(node, Normal, reason, &message);
    }

    pub(super) fn report_failed_node_update(
        &self,
        node: &Node,
        error: &RequestError,
        is_first: bool,
    ) {
        self.metrics.count_drain("failed");
        warn!(node = %node.name, %error, "cannot update a Node for its drain");
        if is_first {
            let message = format!("cannot update the Node, and will try again: {error}");
            self.client
                .publish_event(node.into(), Warning, "FailedDrain", &message);
        }
    }

    /// Every request is counted. Only the first of each outcome gets an Event.
    pub(super) fn report_pod_request(
        &self,
        pod: &Pod,
        window: DrainWindow,
        outcome: &PodRequestOutcome,
        is_first: bool,
    ) {
        let (result, kind, reason, what) = match outcome {
            PodRequestOutcome::Gone | PodRequestOutcome::Postponed => return,
            PodRequestOutcome::Detached => {
                let what = "detached from its ReplicaSet, to serve until a replacement is Ready";
                ("detached", Normal, "Detached", what.to_owned())
            }
            PodRequestOutcome::Evicted(grace) => {
                let what = format!("evicted with {}s of grace", grace.as_secs());
                ("evicted", Normal, "DrainEvicted", what)
            }
            PodRequestOutcome::Deleted(grace) => {
                let what = format!(
                    "deleted with {}s of grace, as its eviction could wait no longer",
                    grace.as_secs()
                );
                ("deleted", Warning, "DrainDeleted", what)
            }
            PodRequestOutcome::Shortened(grace) => {
                let what = format!(
                    "grace period cut to {}s; a kubelet that is already stopping the pod may \
                     still use the original grace period",
                    grace.as_secs()
                );
                ("shortened", Normal, "GraceShortened", what)
            }
            PodRequestOutcome::Blocked(why) => {
                let what = format!("waiting for a disruption budget: {why}");
                ("blocked", Warning, "DrainBlocked", what)
            }
            PodRequestOutcome::Failed(error) => {
                warn!(namespace = %pod.namespace, pod = %pod.name, error = error.to_string(), "cannot drain a pod");
                (
                    "failed",
                    Warning,
                    "FailedDrain",
                    format!("trying again: {error}"),
                )
            }
        };
        self.metrics.count_pod(result);
        if is_first {
            let node = pod.node.as_deref().unwrap_or_default();
            let message = format!("the node {node} terminates at {}; {what}", window.deadline);
            self.publish_pod_event(pod, kind, reason, &message);
        }
    }

    pub(super) fn report_reattached(&self, pod: &Pod, result: Result<(), RequestError>) {
        if let Err(error) = result {
            self.metrics.count_pod("failed");
            return warn!(namespace = %pod.namespace, pod = %pod.name, %error, "cannot return a detached pod to its ReplicaSet");
        }
        self.metrics.count_pod("reattached");
        let message = "back in its ReplicaSet, as the drain of its node has stopped";
        self.publish_pod_event(pod, Normal, "Reattached", message);
    }

    fn describe_pod_counts(&self, node: &Node) -> String {
        let pods = self.pods.on_node(&node.name);
        let running = pods.iter().filter(|pod| !pod.is_finished());
        let tiers: Vec<_> = running
            .filter_map(|pod| eviction_tier(pod, &self.rules))
            .collect();
        let regular = tiers
            .iter()
            .filter(|it| **it == EvictionTier::Regular)
            .count();
        format!(
            "{regular} regular and {} system pods",
            tiers.len() - regular
        )
    }

    fn publish_node_event(&self, node: &Node, kind: EventType, reason: &str, message: &str) {
        info!(node = %node.name, "{reason}: {message}");
        self.client
            .publish_event(node.into(), kind, reason, message);
    }

    fn publish_pod_event(&self, pod: &Pod, kind: EventType, reason: &str, message: &str) {
        let about = ObjectReference::from(&PodId::from(pod));
        self.client.publish_event(about, kind, reason, message);
    }
}
