//! What is to be done, and why the rest is not.

use std::{fmt, sync::Arc, time::Duration};

use super::blockers::Blocker;
use crate::model::{
    GoDuration, Name, Node, Pod, Unmodelled,
    node_group::{Machine, Mistake, NodeGroup, Share},
    scaling::Replicas,
};

#[derive(Debug, Default)]
pub struct Plan {
    /// At most one of them resizes any one group.
    pub actions: Vec<Action>,
    pub remarks: Vec<Remark>,
    pub sizes: Vec<(Arc<NodeGroup>, Size)>,
    /// How many pods wait for a node that is on its way, or is ordered here.
    pub waiting: usize,
    /// Whether something is under way that the next seconds may change.
    pub is_provisional: bool,
}

#[derive(Debug)]
pub enum Action {
    Grow {
        group: Arc<NodeGroup>,
        by: Replicas,
        pods: Vec<Arc<Pod>>,
    },
    /// Taints a node, and so begins its removal.
    Retire {
        node: Arc<Node>,
        group: Arc<NodeGroup>,
        idleness: Idleness,
    },
    Evict {
        node: Arc<Node>,
        pods: Vec<Arc<Pod>>,
    },
    /// Removes these Machines, each with its node and the pods that are known to be left on that.
    Shrink {
        group: Arc<NodeGroup>,
        to: Replicas,
        machines: Vec<Arc<Machine>>,
        nodes: Vec<(Arc<Node>, Vec<Arc<Pod>>)>,
    },
    /// Takes back the taint and the Machine's mark.
    Restore {
        node: Option<Arc<Node>>,
        marked: Option<(Arc<NodeGroup>, Arc<Machine>)>,
        reason: Blocker,
    },
}

impl Action {
    pub fn interrupt(node: Arc<Node>) -> Self {
        Self::Restore {
            node: Some(node),
            marked: None,
            reason: Blocker::Interrupted,
        }
    }
}

#[derive(Debug)]
pub enum Remark {
    Pod(Arc<Pod>, Stuck),
    /// About a node whose requests have been low for long enough.
    Node(Arc<Node>, Blocker),
    Group(Arc<NodeGroup>, Trouble),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub ready: Replicas,
    pub upcoming: Replicas,
    pub unready: Replicas,
    pub is_backed_off: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Idleness {
    pub requested: Share,
    pub used: Share,
    pub time: Duration,
}

/// Why no node is ordered for a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stuck {
    /// What stands in the way of each group.
    NoGroup(Arc<str>),
    /// A node has room, as far as Plimsoll can tell.
    Refused(Name, Option<Unmodelled>),
    OrderedInVain,
}

/// Why a group gets no order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    Invalid(Mistake),
    Paused,
    /// Its Machines have nodes, and none of them is in this cluster.
    Foreign,
    NoTemplate,
    NeverReady,
    BackedOff(Failure, Duration),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    Machine(Name),
    TimedOut(Duration),
    Write(String),
}

impl fmt::Display for Idleness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (requested, used, time) = (self.requested, self.used, GoDuration(self.time));
        write!(
            f,
            "{requested} is requested and {used} is used, both have been under the threshold for \
             {time}, and its pods fit elsewhere"
        )
    }
}

impl fmt::Display for Stuck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoGroup(reasons) => write!(f, "no node group can take this pod: {reasons}"),
            Self::Refused(node, Some(constraint)) => write!(
                f,
                "{node} has room for this pod, which also has {constraint}. That is not modelled, \
                 so another node might not help"
            ),
            Self::Refused(node, None) => write!(
                f,
                "{node} has room for this pod, so what keeps it off is not modelled, and another \
                 node might not help"
            ),
            Self::OrderedInVain => f.write_str(
                "the nodes that were ordered for this pod did not take it, for a reason that is \
                 not modelled",
            ),
        }
    }
}

/// Completes "the group …".
impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(mistake) => write!(f, "is left alone, since {mistake}"),
            Self::Paused => f.write_str("is paused"),
            Self::Foreign => f.write_str("has nodes, and none of them is in this cluster"),
            Self::NeverReady => {
                f.write_str("gets no more nodes, since its newest never turned Ready")
            }
            Self::NoTemplate => f.write_str(
                "has no node to copy, and needs the annotations \
                 capacity.cluster-autoscaler.kubernetes.io/cpu and …/memory",
            ),
            Self::BackedOff(failure, time) => {
                write!(f, "is backed off for {}, since ", GoDuration(*time))?;
                match failure {
                    Failure::Machine(message) => write!(f, "a Machine failed: {message}"),
                    Failure::TimedOut(time) => {
                        write!(f, "a node did not arrive within {}", GoDuration(*time))
                    }
                    Failure::Write(error) => write!(f, "it cannot be resized: {error}"),
                }
            }
        }
    }
}
