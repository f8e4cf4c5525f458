//! What one plan leaves for the next.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    plan::{Action, Failure, Trouble},
    template::Sample,
};
use crate::model::{Node, Uid, scaling::Replicas};

const FIRST_BACK_OFF: Duration = Duration::from_mins(5);
const LONGEST_BACK_OFF: Duration = Duration::from_mins(30);
pub const FORGIVEN_AFTER: Duration = Duration::from_hours(3);
/// A write can fail for a moment, and nothing is lost by trying again.
const BACK_OFF_AFTER_WRITE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Memory {
    pub(super) groups: HashMap<Uid, GroupMemory>,
    pub(super) arrivals: HashMap<Uid, Arrival>,
    /// For the pending pods that a new node might not help.
    pub(super) doubts: HashMap<Uid, Doubt>,
    /// For pending pods: since when a node has seemed to have room.
    pub(super) fitting: HashMap<Uid, Instant>,
    pub(super) idle: HashMap<Uid, Idle>,
    pub(super) removals: BTreeMap<Uid, Removal>,
    pub(super) grew: Option<Instant>,
    pub(super) failed_to_shrink: Option<Instant>,
}

#[derive(Default)]
pub(super) struct GroupMemory {
    pub shortage: Option<Shortage>,
    pub sample: Option<Sample>,
    back_off: Option<BackOff>,
    failed_write: Option<BackOff>,
}

/// Since when a group has been short of this size, with no node arriving.
#[derive(Clone, Copy)]
pub(super) struct Shortage {
    pub size: Replicas,
    pub since: Instant,
}

struct BackOff {
    since: Instant,
    length: Duration,
    failure: Failure,
}

#[derive(Clone, Copy)]
pub(super) struct Doubt {
    pub since: Instant,
    /// How often nodes were ordered for the pod since then.
    pub orders: u32,
}

/// How a Machine's boot went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    Awaited,
    At(Instant),
    Never,
}

/// Since when a node has been under the threshold.
#[derive(Clone, Copy)]
pub(super) struct Idle {
    pub by_requests: Instant,
    pub by_both: Option<Instant>,
    /// When its pods last did not fit elsewhere.
    pub tried: Option<Instant>,
}

pub(super) struct Removal {
    pub node: Arc<Node>,
    pub began: Instant,
    pub last_evictions: Option<Instant>,
}

impl Memory {
    /// Takes note of an action that was carried out, or has failed with `error`.
    pub fn note(&mut self, action: &Action, error: Option<&str>, now: Instant) {
        match (action, error) {
            (Action::Grow { pods, .. }, None) => {
                self.grew = Some(now);
                for pod in pods {
                    if let Some(doubt) = self.doubts.get_mut(&pod.uid) {
                        doubt.orders += 1;
                    }
                }
            }
            (Action::Grow { group, .. }, Some(error)) => {
                let group = self.groups.entry(group.uid.clone()).or_default();
                group.failed_write = Some(BackOff {
                    since: now,
                    length: BACK_OFF_AFTER_WRITE,
                    failure: Failure::Write(error.into()),
                });
            }
            (Action::Retire { node, .. }, None) => {
                let removal = Removal {
                    node: node.clone(),
                    began: now,
                    last_evictions: None,
                };
                self.removals.insert(node.uid.clone(), removal);
            }
            // A write that failed may yet have landed. The next plan sees which, and undoes the rest.
            (Action::Shrink { nodes, .. }, _) => {
                for (node, _) in nodes {
                    self.end_removal(node);
                }
            }
            _ => {}
        }
        if error.is_some() && !matches!(action, Action::Grow { .. }) {
            self.failed_to_shrink = Some(now);
        }
    }

    /// Keeps a pause from counting as time for which a node was unneeded: nobody saw it meanwhile.
    pub fn discount_pause(&mut self, pause: Duration) {
        for idle in self.idle.values_mut() {
            idle.by_requests += pause;
            idle.by_both = idle.by_both.map(|it| it + pause);
        }
    }

    pub fn end_removal(&mut self, node: &Node) {
        self.removals.remove(&node.uid);
        self.idle.remove(&node.uid);
    }

    pub fn retiring(&self) -> Vec<Arc<Node>> {
        self.removals.values().map(|it| it.node.clone()).collect()
    }
}

impl GroupMemory {
    /// The failures of one order count once. Says whether this one did.
    pub fn fail(&mut self, failure: Failure, now: Instant) -> bool {
        let length = match &self.back_off {
            Some(last) if last.holds(now) => return false,
            Some(last) if now < last.since + FORGIVEN_AFTER => last.length * 2,
            _ => FIRST_BACK_OFF,
        };
        self.back_off = Some(BackOff {
            since: now,
            length: length.min(LONGEST_BACK_OFF),
            failure,
        });
        true
    }

    pub fn backed_off(&self, now: Instant) -> Option<Trouble> {
        let mut both = self.back_off.iter().chain(&self.failed_write);
        let holding = both.find(|it| it.holds(now))?;
        Some(Trouble::BackedOff(holding.failure.clone(), holding.length))
    }
}

impl BackOff {
    fn holds(&self, now: Instant) -> bool {
        now < self.since + self.length
    }
}
