//! What prevents the removal of a node that is otherwise unneeded.

use std::{fmt, sync::Arc, time::Duration};

use super::{NodeScalingConfig, NodeScalingInput, NodeWithPods, input::is_node_terminating};
use crate::model::{
    DisruptionBudget, GoDuration, Name, Pod, SafeToEvict, UnmodelledConstraint,
    node_group::Fraction,
};
use crate::policy::placement::PreFilterError;

const REPLICATING_CONTROLLERS: [&str; 4] =
    ["ReplicaSet", "ReplicationController", "StatefulSet", "Job"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScaleDownBlocker {
    ScaleDownDisabled,
    Terminating,
    InUse(Fraction),
    UsageUnknown,
    Pod(Arc<Pod>, BlockingPodReason),
    ReservedForPods,
    AtMinimum,
    GroupIsChanging,
    GroupNotManaged,
    /// Someone else has marked this instance of the node's group as the first to be deleted.
    OtherInstanceMarked(Name),
    PodsPending,
    ManyUnready,
    DrainTimedOut,
    Interrupted,
    ReadyAgain,
    NotInGroup,
    Booting,
    /// Holds the flag that is false.
    SwitchedOff(&'static str),
    Requested(Fraction),
    /// It has been unneeded, or unready, for less than this.
    NotLongEnough(Duration),
    /// Holds the flag whose delay is running.
    Delayed(&'static str),
    OtherRemovalsFirst,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlockingPodReason {
    NotSafeToEvict,
    NotReplicated,
    /// It is younger than this.
    KubeSystem(Duration),
    LocalStorage,
    Budget(Name),
    SeveralBudgets,
    Unmodelled(UnmodelledConstraint),
    NotSchedulable(PreFilterError),
    AffinityToMovedPod,
    NoNodeFits,
}

/// Does not check whether the pods fit elsewhere, or whether their PDBs allow an eviction now.
pub fn check_node_removable(
    node_info: &NodeWithPods,
    input: &NodeScalingInput,
    config: &NodeScalingConfig,
) -> Result<(), ScaleDownBlocker> {
    if node_info.node.is_scale_down_disabled {
        return Err(ScaleDownBlocker::ScaleDownDisabled);
    } else if is_node_terminating(&node_info.node) {
        return Err(ScaleDownBlocker::Terminating);
    }
    for pod in node_info
        .pods_to_drain(input.time)
        .filter(|it| config.needs_capacity(it))
    {
        if let Some(reason) = blocking_pod_reason(pod, input, config) {
            return Err(ScaleDownBlocker::Pod(pod.clone(), reason));
        }
    }
    Ok(())
}

fn blocking_pod_reason(
    pod: &Pod,
    input: &NodeScalingInput,
    config: &NodeScalingConfig,
) -> Option<BlockingPodReason> {
    let budgets = input
        .budgets
        .iter()
        .filter(|it| it.selects_pod(pod))
        .count();
    let is_guarded_system_pod = &*pod.namespace == "kube-system"
        && budgets == 0
        && input.time.since(pod.created) < config.min_system_pod_age;
    let is_replicated = pod.owner.as_ref().is_some_and(|it| {
        !config.skip_custom_controller_pods || REPLICATING_CONTROLLERS.contains(&&*it.kind)
    });
    let by_its_kind = match pod.safe_to_evict {
        SafeToEvict::Yes => None,
        SafeToEvict::No => Some(BlockingPodReason::NotSafeToEvict),
        _ if !is_replicated => Some(BlockingPodReason::NotReplicated),
        SafeToEvict::HasLocalStorage if config.skip_local_storage => {
            Some(BlockingPodReason::LocalStorage)
        }
        _ => is_guarded_system_pod
            .then_some(BlockingPodReason::KubeSystem(config.min_system_pod_age)),
    };
    by_its_kind.or((budgets > 1).then_some(BlockingPodReason::SeveralBudgets))
}

/// Each budget must allow an eviction beyond those that are `planned` for other nodes.
pub fn check_disruption_budgets(
    pods: &[Arc<Pod>],
    planned: &[Arc<Pod>],
    budgets: &[Arc<DisruptionBudget>],
) -> Result<(), ScaleDownBlocker> {
    for pod in pods {
        let is_spent = |budget: &&Arc<DisruptionBudget>| {
            let taken = || planned.iter().filter(|it| budget.selects_pod(it)).count();
            budget.selects_pod(pod) && budget.disruptions_allowed <= taken()
        };
        if let Some(budget) = budgets.iter().find(is_spent) {
            return Err(ScaleDownBlocker::Pod(
                pod.clone(),
                BlockingPodReason::Budget(budget.name.clone()),
            ));
        }
    }
    Ok(())
}

/// Completes "the node stays, since …".
impl fmt::Display for ScaleDownBlocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ScaleDownDisabled => "it is annotated scale-down-disabled",
            Self::Terminating => "it is already being terminated",
            Self::InUse(threshold) => return write!(f, "more than {threshold} of it is in use"),
            Self::UsageUnknown => "its usage is not known",
            Self::Pod(pod, reason) => return write!(f, "{}/{} {reason}", pod.namespace, pod.name),
            Self::ReservedForPods => "its free capacity is needed for pods that are pending or leaving other nodes",
            Self::AtMinimum => "its group is at its minimum size",
            Self::GroupIsChanging => "its group is rolling out, or adding or deleting an instance",
            Self::GroupNotManaged => "its group may no longer be resized",
            Self::OtherInstanceMarked(instance) => {
                return write!(
                    f,
                    "scaling its group down would delete {instance}, which something else has marked for deletion"
                );
            }
            Self::PodsPending => "pods are waiting for more nodes",
            Self::ManyUnready => "many nodes are not Ready",
            Self::DrainTimedOut => "its pods did not leave in time",
            Self::Interrupted => "its removal was interrupted",
            Self::ReadyAgain => "it is Ready again",
            Self::NotInGroup => "it is in no node group that has opted in",
            Self::Booting => "it is still starting",
            Self::SwitchedOff(flag) => return write!(f, "{flag} is false"),
            Self::Requested(threshold) => return write!(f, "more than {threshold} of it is requested"),
            Self::NotLongEnough(time) => {
                return write!(f, "it has been unneeded for less than {}", GoDuration(*time));
            }
            Self::Delayed(flag) => return write!(f, "{flag} has not passed yet"),
            Self::OtherRemovalsFirst => "actions on other nodes come first",
        })
    }
}

/// Completes "the pod …".
impl fmt::Display for BlockingPodReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSafeToEvict => f.write_str("is annotated as not safe-to-evict"),
            Self::NotReplicated => f.write_str("has no controller that is known to replace it"),
            Self::KubeSystem(age) => write!(
                f,
                "is under {} old and has no disruption budget",
                GoDuration(*age)
            ),
            Self::LocalStorage => f.write_str("has local storage"),
            Self::Budget(name) => write!(
                f,
                "is covered by the PodDisruptionBudget {name}, which allows no eviction"
            ),
            Self::SeveralBudgets => f.write_str("is covered by several disruption budgets"),
            Self::Unmodelled(constraint) => {
                write!(f, "has {constraint}, which Plimsoll does not simulate")
            }
            Self::NotSchedulable(error) => write!(f, "could not be scheduled again, since {error}"),
            Self::AffinityToMovedPod => {
                f.write_str("has an affinity that only other pods of this node meet")
            }
            Self::NoNodeFits => f.write_str("fits on no other node"),
        }
    }
}
