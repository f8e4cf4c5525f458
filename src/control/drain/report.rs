//! What drains say about themselves: Events, the log and metrics.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::EventType::{self, Normal, Warning};
use tracing::{info, warn};

use super::{Drains, Order, evacuation::Outcome};
use crate::{
    cluster::{CallError, PodId},
    model::{DrainMarks, GoDuration, Mode, Node, Pod, WallTime, Window, marks},
    policy::drain::{Stage, Tier, tier},
};

const QUOTED_BYTES: usize = 60;

impl Drains {
    /// Tells of a stage that no write of marks stands for.
    pub(super) fn announce(&self, order: &Order) {
        let (node, deadline) = (&order.node, order.marks().deadline().unwrap_or_default());
        let (kind, reason, message) = match (order.stage, &order.marks().notice) {
            (Stage::Unreadable, Some(notice)) => {
                let text = &notice.text[..notice.text.floor_char_boundary(QUOTED_BYTES)];
                let message = format!(
                    "nothing is drained: {} is {text:?}, not a time with a zone, such as 2030-01-31T12:00:00Z",
                    marks::TERMINATES_AT
                );
                (Warning, "InvalidDeadline", message)
            }
            (Stage::Scheduled { starts }, _) => {
                let message =
                    format!("the machine ends at {deadline}; its drain is due at {starts}");
                (Normal, "DrainScheduled", message)
            }
            (Stage::Waiting { until }, _) => {
                let message = format!(
                    "the machine ends at {deadline}; its drain waits for its turn, until {until} at the latest"
                );
                (Normal, "DrainWaiting", message)
            }
            (Stage::Draining, _) if order.mode == Mode::DryRun => {
                let message = format!("would drain {} by {deadline}", self.census(node));
                return self.tell_node(node, Normal, "DryRun", &message);
            }
            _ => return,
        };
        match order.mode {
            Mode::DryRun if kind == Normal => self.tell_node(node, kind, "DryRun", &message),
            _ => self.tell_node(node, kind, reason, &message),
        }
    }

    pub(super) fn report_marks(&self, order: &Order, written: &DrainMarks) {
        let (node, before) = (&order.node, order.marks());
        let started = written.window().filter(|_| before.window().is_none());
        let (result, reason, message) = if let Some(Window { deadline, .. }) = started {
            let message = format!("draining {} by {deadline}", self.census(node));
            ("started", "DrainStarted", message)
        } else if let Some(window) = before.window().filter(|_| written.is_drained()) {
            let took = GoDuration::whole_seconds(WallTime::now().since(window.started));
            ("drained", "Drained", format!("drained in {took}"))
        } else if order.stage == Stage::Withdrawn
            || (before.record.window.is_some() && written.record.window.is_none())
        {
            let cause = if written.notice.is_some() {
                "has moved"
            } else {
                "is withdrawn"
            };
            let undone = before.fences.difference(&written.fences);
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
        self.tell_node(node, Normal, reason, &message);
    }

    pub(super) fn report_unmarked(&self, node: &Node, error: &CallError, is_news: bool) {
        self.metrics.count_drain("failed");
        warn!(node = %node.name, %error, "cannot mark a Node for its drain");
        if is_news {
            let message = format!("cannot mark the Node, and will try again: {error}");
            self.context
                .writer
                .event(node.into(), Warning, "FailedDrain", &message);
        }
    }

    /// Every request is counted. Only the first of each outcome is news.
    pub(super) fn report_pod(&self, pod: &Pod, window: Window, outcome: &Outcome, is_news: bool) {
        let (result, kind, reason, what) = match outcome {
            Outcome::Gone | Outcome::Postponed => return,
            Outcome::Detached => {
                let what = "detached from its ReplicaSet, to serve until a replacement is Ready";
                ("detached", Normal, "Detached", what.to_owned())
            }
            Outcome::Evicted(grace) => {
                let what = format!("evicted with {}s of grace", grace.as_secs());
                ("evicted", Normal, "DrainEvicted", what)
            }
            Outcome::Deleted(grace) => {
                let what = format!(
                    "deleted with {}s of grace, as its eviction could wait no longer",
                    grace.as_secs()
                );
                ("deleted", Warning, "DrainDeleted", what)
            }
            Outcome::Shortened(grace) => {
                let what = format!(
                    "grace period cut to {}s; a kubelet that is already stopping the pod may keep to the first one",
                    grace.as_secs()
                );
                ("shortened", Normal, "GraceShortened", what)
            }
            Outcome::Blocked(why) => {
                let what = format!("waiting for a disruption budget: {why}");
                ("blocked", Warning, "DrainBlocked", what)
            }
            Outcome::Failed(error) => {
                warn!(namespace = %pod.namespace, pod = %pod.name, error, "cannot drain a pod");
                (
                    "failed",
                    Warning,
                    "FailedDrain",
                    format!("trying again: {error}"),
                )
            }
        };
        self.metrics.count_pod(result);
        if is_news {
            let node = pod.node.as_deref().unwrap_or_default();
            let message = format!("the node {node} ends at {}; {what}", window.deadline);
            self.tell_pod(pod, kind, reason, &message);
        }
    }

    pub(super) fn report_reattached(&self, pod: &Pod, result: Result<(), CallError>) {
        if let Err(error) = result {
            self.metrics.count_pod("failed");
            return warn!(namespace = %pod.namespace, pod = %pod.name, %error, "cannot put a detached pod back");
        }
        self.metrics.count_pod("reattached");
        let message = "back in its ReplicaSet, as the drain of its node has stopped";
        self.tell_pod(pod, Normal, "Reattached", message);
    }

    fn census(&self, node: &Node) -> String {
        let pods = self.context.index.pods.on_node(&node.name);
        let running = pods.iter().filter(|pod| !pod.has_ended());
        let tiers: Vec<_> = running.filter_map(|pod| tier(pod, &self.rules)).collect();
        let regular = tiers.iter().filter(|it| **it == Tier::Regular).count();
        format!(
            "{regular} regular and {} system pods",
            tiers.len() - regular
        )
    }

    fn tell_node(&self, node: &Node, kind: EventType, reason: &str, message: &str) {
        info!(node = %node.name, "{reason}: {message}");
        self.context
            .writer
            .event(node.into(), kind, reason, message);
    }

    fn tell_pod(&self, pod: &Pod, kind: EventType, reason: &str, message: &str) {
        let about = ObjectReference::from(&PodId::from(pod));
        self.context.writer.event(about, kind, reason, message);
    }
}
