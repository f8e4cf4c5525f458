//! What the controller says about itself, in Events and in the log.

use std::{
    collections::HashMap,
    hash::BuildHasher,
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::fast::FixedState;
use kube::runtime::events::EventType::{self, Normal, Warning};
use tracing::{info, warn};

use crate::{
    cluster::{ClusterApi, PodId, Writer},
    model::{Node, Pod, Uid, node_group::NodeGroup},
    policy::nodes::{Action, Remark},
};

/// What stays true is said again before the API server drops its Event.
const REPEAT_AFTER: Duration = Duration::from_mins(30);
/// Thousands of pods can be pending, and their Events must not crowd out the scheduler's writes.
const EVENTS_PER_PLAN: usize = 25;

pub struct Reporter {
    writer: Writer,
    api: Arc<ClusterApi>,
    /// By a digest of the object, the reason and the text.
    said: HashMap<u64, Instant>,
}

#[derive(Clone, Copy)]
enum About<'a> {
    Group(&'a NodeGroup),
    Node(&'a Node),
    Pod(&'a PodId),
}

impl Reporter {
    pub fn new(writer: Writer, api: Arc<ClusterApi>) -> Self {
        Self {
            writer,
            api,
            said: HashMap::new(),
        }
    }

    /// Says whether some are left for the next plan.
    pub fn remark(&mut self, remarks: Vec<Remark>) -> bool {
        self.said.retain(|_, at| at.elapsed() < REPEAT_AFTER);
        let news = remarks.into_iter().filter(|remark| match remark {
            Remark::Pod(pod, stuck) => {
                let about = About::Pod(&(&**pod).into());
                self.say_once(about, Normal, "NotTriggerScaleUp", &stuck.to_string())
            }
            Remark::Node(node, blocker) => {
                let text = format!("the node stays, since {blocker}");
                self.say_once(About::Node(node), Normal, "ScaleDownBlocked", &text)
            }
            Remark::Group(group, trouble) => {
                let text = format!("the group {group} {trouble}");
                self.say_once(About::Group(group), Warning, "GroupUnavailable", &text)
            }
        });
        news.take(EVENTS_PER_PLAN).count() == EVENTS_PER_PLAN
    }

    pub fn would(&mut self, action: &Action) {
        // In a dry run, a removal that seems interrupted is another autoscaler's.
        if let (Some((about, what)), false) =
            (describe(action), matches!(action, Action::Restore { .. }))
        {
            self.say_once(about, Normal, "DryRun", &format!("would {what}"));
        }
    }

    pub fn did(&mut self, action: &Action, error: Option<&str>) {
        let Some((about, what)) = describe(action) else {
            return;
        };
        let (kind, reason, failure) = match action {
            Action::Grow { .. } => (Normal, "ScaledUpGroup", "FailedToScaleUpGroup"),
            Action::Restore { .. } => (Warning, "ScaleDownFailed", "ScaleDownFailed"),
            Action::Shrink { .. } => (Normal, "ScaledDownGroup", "ScaleDownFailed"),
            _ => (Normal, "ScaleDown", "ScaleDownFailed"),
        };
        if let Some(error) = error {
            self.say_once(about, Warning, failure, &format!("cannot {what}: {error}"));
            return;
        }
        self.say(about, kind, reason, &what);
        if let Action::Grow { pods, .. } = action {
            for pod in pods.iter().take(EVENTS_PER_PLAN) {
                self.triggered(pod, &what);
            }
        }
    }

    pub fn evicted(&self, pod: &PodId, node: &Node) {
        let text = format!("evicted, since {} is being removed", node.name);
        self.say(About::Pod(pod), Normal, "ScaleDown", &text);
    }

    pub fn not_evicted(&mut self, pod: &PodId, node: &Node, why: &str) {
        let text = format!("cannot evict {}/{} yet: {why}", pod.namespace, pod.name);
        self.say_once(About::Node(node), Normal, "ScaleDownBlocked", &text);
    }

    fn triggered(&self, pod: &Pod, order: &str) {
        let text = match pod.needs.unmodelled {
            Some(constraint) => {
                format!("{order}. This pod has {constraint}, which is not modelled")
            }
            None => order.to_owned(),
        };
        self.say(About::Pod(&pod.into()), Normal, "TriggeredScaleUp", &text);
    }

    fn say_once(&mut self, about: About<'_>, kind: EventType, reason: &str, text: &str) -> bool {
        let digest = FixedState::default().hash_one((about.uid(), reason, text));
        let is_news = !self.said.contains_key(&digest);
        if is_news {
            self.said.insert(digest, Instant::now());
            self.say(about, kind, reason, text);
        }
        is_news
    }

    fn say(&self, about: About<'_>, kind: EventType, reason: &str, text: &str) {
        let log = |object: &str| match kind {
            Normal => info!(object, note = text, "node scaling: {reason}"),
            Warning => warn!(object, note = text, "node scaling: {reason}"),
        };
        match about {
            About::Pod(pod) => self.writer.event(pod.into(), kind, reason, text),
            About::Group(group) => {
                log(&group.name);
                self.api.event(group, kind, reason, text);
            }
            About::Node(node) => {
                log(&node.name);
                self.writer.event(node.into(), kind, reason, text);
            }
        }
    }
}

impl About<'_> {
    fn uid(&self) -> &Uid {
        match self {
            Self::Group(group) => &group.uid,
            Self::Node(node) => &node.uid,
            Self::Pod(pod) => &pod.uid,
        }
    }
}

/// In the imperative, so that "would" and "cannot" can go before it.
fn describe(action: &Action) -> Option<(About<'_>, String)> {
    Some(match action {
        Action::Grow { group, by, pods } => {
            let (from, to) = (group.replicas, group.replicas + by);
            let ahead = pods.iter().filter(|it| it.node.is_some()).count();
            let cause = match (pods.len() - ahead, ahead) {
                (pending, 0) => format!("pods pending: {pending}"),
                (pending, _) => format!("pods pending: {pending}, on terminating nodes: {ahead}"),
            };
            let what = format!("grow {group} from {from} to {to} ({cause})");
            (About::Group(group), what)
        }
        Action::Retire { node, idleness, .. } => {
            let what = format!("drain and remove {}: {idleness}", node.name);
            (About::Node(node), what)
        }
        Action::Shrink {
            group,
            to,
            machines,
            nodes,
        } => {
            let names: Vec<_> = machines.iter().map(|it| &*it.name).collect();
            let fate = if nodes.is_empty() {
                "never arrived"
            } else {
                "drained"
            };
            let from = group.replicas;
            let what = format!("shrink {group} from {from} to {to} ({fate}: {names:?})");
            (About::Group(group), what)
        }
        Action::Restore {
            node,
            marked,
            reason,
        } => match (node, marked) {
            (Some(node), _) => (
                About::Node(node),
                format!("keep {} after all, since {reason}", node.name),
            ),
            (None, Some((group, machine))) => (
                About::Group(group),
                format!("keep {} after all, since {reason}", machine.name),
            ),
            (None, None) => return None,
        },
        Action::Evict { .. } => return None,
    })
}
