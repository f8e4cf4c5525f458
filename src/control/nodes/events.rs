//! Reports on node scaling in Events and the log.

use std::{collections::HashMap, hash::BuildHasher, time::Duration};

use foldhash::fast::FixedState;
use kube::runtime::events::EventType::{self, Normal, Warning};
use tokio::time::Instant;
use tracing::{info, warn};

use super::context::NodeScalingController;
use crate::{
    cluster::PodId,
    model::{Node, Pod, Uid, UnmodelledConstraint, node_group::NodeGroup},
    policy::nodes::{BlockedScaling, NodeAction},
};

/// What stays true is reported again before the API server drops its Event.
const REPEAT_AFTER: Duration = Duration::from_mins(30);
/// Thousands of pods can be pending, and their Events must not crowd out the scheduler's writes.
const EVENTS_PER_PLAN: usize = 25;

pub struct EventReporter<'a> {
    controller: &'a NodeScalingController,
    /// By a digest of the object, the reason and the text.
    published: HashMap<u64, Instant>,
    /// Of the pending pods, as of the plan that is being carried out.
    pub unmodelled: HashMap<Uid, UnmodelledConstraint>,
}

#[derive(Clone, Copy)]
enum InvolvedObject<'a> {
    Group(&'a NodeGroup),
    Node(&'a Node),
    Pod(&'a PodId),
}

impl<'a> EventReporter<'a> {
    pub fn new(controller: &'a NodeScalingController) -> Self {
        Self {
            controller,
            published: HashMap::new(),
            unmodelled: HashMap::new(),
        }
    }

    /// Says whether some are left for the next plan.
    pub fn report_findings(&mut self, findings: Vec<BlockedScaling>) -> bool {
        self.published.retain(|_, at| at.elapsed() < REPEAT_AFTER);
        let published = findings.into_iter().filter(|finding| match finding {
            BlockedScaling::Pod(pod, reason) => {
                let about = InvolvedObject::Pod(&(&**pod).into());
                self.publish_once(about, Normal, "NotTriggerScaleUp", &reason.to_string())
            }
            BlockedScaling::Node(node, blocker) => {
                let text = format!("the node is not removed, since {blocker}");
                self.publish_once(
                    InvolvedObject::Node(node),
                    Normal,
                    "ScaleDownBlocked",
                    &text,
                )
            }
            BlockedScaling::Group(group, problem) => {
                let text = format!("the group {group} {problem}");
                self.publish_once(
                    InvolvedObject::Group(group),
                    Warning,
                    "GroupUnavailable",
                    &text,
                )
            }
        });
        published.take(EVENTS_PER_PLAN).count() == EVENTS_PER_PLAN
    }

    pub fn report_dry_run(&mut self, action: &NodeAction) {
        // In a dry run, a removal that seems interrupted is another autoscaler's.
        if let (Some((about, what)), false) = (
            describe_action(action),
            matches!(action, NodeAction::AbortRemoval { .. }),
        ) {
            self.publish_once(about, Normal, "DryRun", &format!("would {what}"));
        }
    }

    pub fn report_action(&mut self, action: &NodeAction, error: Option<&str>) {
        let Some((about, what)) = describe_action(action) else {
            return;
        };
        let (kind, reason, failure) = match action {
            NodeAction::ScaleUp { .. } => (Normal, "ScaledUpGroup", "FailedToScaleUpGroup"),
            NodeAction::AbortRemoval { .. } => (Warning, "ScaleDownFailed", "ScaleDownFailed"),
            NodeAction::ScaleDown { .. } => (Normal, "ScaledDownGroup", "ScaleDownFailed"),
            _ => (Normal, "ScaleDown", "ScaleDownFailed"),
        };
        if let Some(error) = error {
            self.publish_once(about, Warning, failure, &format!("cannot {what}: {error}"));
            return;
        }
        self.publish(about, kind, reason, &what);
        if let NodeAction::ScaleUp { pods, .. } = action {
            for pod in pods.iter().take(EVENTS_PER_PLAN) {
                self.report_triggered_scale_up(pod, &what);
            }
        }
    }

    pub fn report_eviction(&self, pod: &PodId, node: &Node) {
        let text = format!("evicted, since {} is being removed", node.name);
        self.publish(InvolvedObject::Pod(pod), Normal, "ScaleDown", &text);
    }

    pub fn report_failed_eviction(&mut self, pod: &PodId, node: &Node, why: &str) {
        let text = format!("cannot evict {}/{} yet: {why}", pod.namespace, pod.name);
        self.publish_once(
            InvolvedObject::Node(node),
            Normal,
            "ScaleDownBlocked",
            &text,
        );
    }

    fn report_triggered_scale_up(&self, pod: &Pod, order: &str) {
        let text = match self.unmodelled.get(&pod.uid) {
            Some(constraint) => {
                format!("{order}. This pod has {constraint}, which Plimsoll does not simulate")
            }
            None => order.to_owned(),
        };
        self.publish(
            InvolvedObject::Pod(&pod.into()),
            Normal,
            "TriggeredScaleUp",
            &text,
        );
    }

    fn publish_once(
        &mut self,
        about: InvolvedObject<'_>,
        kind: EventType,
        reason: &str,
        text: &str,
    ) -> bool {
        let digest = FixedState::default().hash_one((about.uid(), reason, text));
        let is_new = !self.published.contains_key(&digest);
        if is_new {
            self.published.insert(digest, Instant::now());
            self.publish(about, kind, reason, text);
        }
        is_new
    }

    fn publish(&self, about: InvolvedObject<'_>, kind: EventType, reason: &str, text: &str) {
        let log = |object: &str| match kind {
            Normal => info!(object, note = text, "node scaling: {reason}"),
            Warning => warn!(object, note = text, "node scaling: {reason}"),
        };
        match about {
            InvolvedObject::Pod(pod) => {
                self.controller
                    .client
                    .publish_event(pod.into(), kind, reason, text);
            }
            InvolvedObject::Group(group) => {
                log(&group.name);
                self.controller
                    .provider
                    .publish_group_event(group, kind, reason, text);
            }
            InvolvedObject::Node(node) => {
                log(&node.name);
                self.controller
                    .client
                    .publish_event(node.into(), kind, reason, text);
            }
        }
    }
}

impl InvolvedObject<'_> {
    fn uid(&self) -> &Uid {
        match self {
            Self::Group(group) => &group.uid,
            Self::Node(node) => &node.uid,
            Self::Pod(pod) => &pod.uid,
        }
    }
}

/// In the imperative, so that "would" and "cannot" can go before it.
fn describe_action(action: &NodeAction) -> Option<(InvolvedObject<'_>, String)> {
    Some(match action {
        NodeAction::ScaleUp { group, by, pods } => {
            let (from, to) = (group.replicas, group.replicas + by);
            let ahead = pods.iter().filter(|it| it.node.is_some()).count();
            let cause = match (pods.len() - ahead, ahead) {
                (0, 0) => "it is below its minimum size".into(),
                (pending, 0) => format!("pods pending: {pending}"),
                (pending, _) => format!("pods pending: {pending}, on terminating nodes: {ahead}"),
            };
            let what = format!("grow {group} from {from} to {to} ({cause})");
            (InvolvedObject::Group(group), what)
        }
        NodeAction::BeginRemoval {
            node, utilization, ..
        } => {
            let what = format!("drain and remove {}: {utilization}", node.name);
            (InvolvedObject::Node(node), what)
        }
        NodeAction::ScaleDown {
            group,
            to,
            instances,
            nodes,
        } => {
            let names: Vec<_> = instances.iter().map(|it| &*it.name).collect();
            let fate = if nodes.is_empty() {
                "never registered"
            } else {
                "drained"
            };
            let from = group.replicas;
            let what = format!("shrink {group} from {from} to {to} ({fate}: {names:?})");
            (InvolvedObject::Group(group), what)
        }
        NodeAction::AbortRemoval {
            node,
            marked,
            reason,
        } => match (node, marked) {
            (Some(node), _) => (
                InvolvedObject::Node(node),
                format!("keep {} after all, since {reason}", node.name),
            ),
            (None, Some((group, instance))) => (
                InvolvedObject::Group(group),
                format!("keep {} after all, since {reason}", instance.name),
            ),
            (None, None) => return None,
        },
        NodeAction::Evict { .. } => return None,
    })
}
