//! The actions of one plan, and the reasons for the scaling that is blocked.

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use super::blockers::ScaleDownBlocker;
use crate::model::{
    GoDuration, Name, Node, Pod, Uid, UnmodelledConstraint,
    node_group::{Fraction, Instance, InvalidOption, NodeGroup},
    scaling::Replicas,
};
use crate::policy::placement::PreFilterError;

/// More would not fit in an Event's message.
const MAX_REASONS_SHOWN: usize = 8;

#[derive(Debug, Default)]
pub struct NodeScalingPlan {
    /// At most one of them resizes any one group.
    pub actions: Vec<NodeAction>,
    pub blocked: Vec<BlockedScaling>,
    pub sizes: Vec<(Arc<NodeGroup>, GroupNodeCounts)>,
    /// The pods that wait for an upcoming node, or for one that this plan adds, each with that node's
    /// group. A pod without a group waits for other pods to be placed first.
    pub waiting: Vec<(Arc<Pod>, Option<Arc<NodeGroup>>)>,
    /// What the simulation left out for each pending pod that has such a constraint.
    pub unmodelled: HashMap<Uid, UnmodelledConstraint>,
    /// Why each node stays that is neither among `blocked` nor being removed.
    pub kept_nodes: Vec<(Arc<Node>, ScaleDownBlocker)>,
    /// Whether something is in progress, so that the plan may change within seconds.
    pub is_in_progress: bool,
}

#[derive(Debug)]
pub enum NodeAction {
    ScaleUp {
        group: Arc<NodeGroup>,
        by: Replicas,
        pods: Vec<Arc<Pod>>,
    },
    /// Taints the node.
    BeginRemoval {
        node: Arc<Node>,
        group: Arc<NodeGroup>,
        utilization: LowUtilization,
    },
    Evict {
        node: Arc<Node>,
        pods: Vec<Arc<Pod>>,
    },
    /// Deletes these instances. Each of `nodes` comes with the pods that are known to be left on it.
    ScaleDown {
        group: Arc<NodeGroup>,
        to: Replicas,
        instances: Vec<Arc<Instance>>,
        nodes: Vec<(Arc<Node>, Vec<Arc<Pod>>)>,
    },
    /// Removes the node's taint and the instance's mark for deletion.
    AbortRemoval {
        node: Option<Arc<Node>>,
        marked: Option<(Arc<NodeGroup>, Arc<Instance>)>,
        reason: ScaleDownBlocker,
    },
}

impl NodeAction {
    pub fn abort_interrupted_removal(node: Arc<Node>) -> Self {
        Self::AbortRemoval {
            node: Some(node),
            marked: None,
            reason: ScaleDownBlocker::Interrupted,
        }
    }
}

#[derive(Debug)]
pub enum BlockedScaling {
    Pod(Arc<Pod>, NoScaleUpReason),
    /// A node whose requests have been low for long enough, but which cannot be removed.
    Node(Arc<Node>, ScaleDownBlocker),
    Group(Arc<NodeGroup>, ScaleUpBlocker),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GroupNodeCounts {
    pub ready: Replicas,
    pub upcoming: Replicas,
    pub unready: Replicas,
    pub is_backed_off: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct LowUtilization {
    pub requested: Fraction,
    /// `None` for a node that is not Ready.
    pub used: Option<Fraction>,
    pub time: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoScaleUpReason {
    /// Holds the reason for each group.
    NoGroupFits(Arc<[String]>),
    NotSchedulable(PreFilterError),
    /// The pod is younger than this.
    Delayed(Duration),
    /// The pod is unschedulable, although it fits this node as far as Plimsoll can tell.
    FitsExistingNode(Name, Option<UnmodelledConstraint>),
    ScaleUpsDidNotHelp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScaleUpBlocker {
    Invalid(InvalidOption),
    Paused,
    /// The provider gives the reason.
    NotResizable(Name),
    /// Its instances have nodes, and none of them is in this cluster.
    OtherCluster,
    /// Holds the provider's hint.
    NoTemplate(Name),
    NeverReady,
    BackedOff(ScaleUpFailure, Duration),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScaleUpFailure {
    Launch(Name),
    TimedOut(Duration),
    Write(String),
}

impl fmt::Display for LowUtilization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (requested, time) = (self.requested, GoDuration(self.time));
        let Some(used) = self.used else {
            return write!(
                f,
                "it has not been Ready for {time}, {requested} is requested, and its pods fit elsewhere"
            );
        };
        write!(
            f,
            "{requested} is requested and {used} is used, both have been under the threshold for \
             {time}, and its pods fit elsewhere"
        )
    }
}

impl fmt::Display for NoScaleUpReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoGroupFits(reasons) if reasons.is_empty() => {
                f.write_str("no node group can take this pod: there is none")
            }
            Self::NoGroupFits(reasons) => {
                let shown = reasons[..reasons.len().min(MAX_REASONS_SHOWN)].join("; ");
                write!(f, "no node group can take this pod: {shown}")
            }
            Self::NotSchedulable(error) => write!(f, "no node can take this pod, since {error}"),
            Self::Delayed(delay) => {
                write!(
                    f,
                    "no node is added for this pod until it is {} old",
                    GoDuration(*delay)
                )
            }
            Self::FitsExistingNode(node, Some(constraint)) => write!(
                f,
                "this pod fits on {node}, but also has {constraint}. Plimsoll does not simulate \
                 that, so another node might not help"
            ),
            Self::FitsExistingNode(node, None) => write!(
                f,
                "this pod fits on {node}, so it is unschedulable for a reason that Plimsoll does \
                 not simulate, and another node might not help"
            ),
            Self::ScaleUpsDidNotHelp => f.write_str(
                "the nodes that were added for this pod did not take it, for a reason that \
                 Plimsoll does not simulate",
            ),
        }
    }
}

/// Completes "the group …".
impl fmt::Display for ScaleUpBlocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => write!(f, "is not resized, since {error}"),
            Self::NotResizable(reason) => write!(f, "is not resized, since {reason}"),
            Self::Paused => f.write_str("is paused"),
            Self::OtherCluster => f.write_str("has nodes, and none of them is in this cluster"),
            Self::NeverReady => {
                f.write_str("gets no more nodes, since its newest node never became Ready")
            }
            Self::NoTemplate(hint) => write!(f, "has no node to use as a template, and {hint}"),
            Self::BackedOff(failure, time) => {
                write!(f, "is backed off for {}, since ", GoDuration(*time))?;
                match failure {
                    ScaleUpFailure::Launch(message) => write!(f, "a launch failed: {message}"),
                    ScaleUpFailure::TimedOut(time) => {
                        write!(f, "a node did not arrive within {}", GoDuration(*time))
                    }
                    ScaleUpFailure::Write(error) => write!(f, "it cannot be resized: {error}"),
                }
            }
        }
    }
}
