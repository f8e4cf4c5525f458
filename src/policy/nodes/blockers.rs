//! What keeps a node that is otherwise not needed.

use std::{fmt, sync::Arc, time::Duration};

use super::{
    Facts, Host, Rules,
    facts::{is_doomed, needs_room},
};
use crate::model::{DisruptionBudget, Mobility, Name, Pod, Unmodelled, node_group::Share};

/// A system pod that is younger may still be setting the cluster up.
const SYSTEM_POD_AGE: Duration = Duration::from_hours(1);
const REPLACING_OWNERS: [&str; 4] = ["ReplicaSet", "ReplicationController", "StatefulSet", "Job"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    Annotated,
    Doomed,
    InUse(Share),
    NoUsage,
    Pod(Arc<Pod>, Hold),
    Promised,
    AtMinimum,
    GroupIsChanging,
    GroupLeftAlone,
    /// Another hand has marked this Machine of its group for deletion.
    Marked(Name),
    PodsPending,
    ManyUnready,
    TooSlow,
    Interrupted,
}

/// Why a pod stays where it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    NotSafeToEvict,
    Unowned,
    System,
    LocalData,
    Budget(Name),
    SeveralBudgets,
    Unmodelled(Unmodelled),
    NoRoom,
}

/// Everything but room elsewhere, and what the budgets allow right now.
pub fn check(host: &Host, facts: &Facts, rules: &Rules) -> Result<(), Blocker> {
    if host.node.is_kept {
        return Err(Blocker::Annotated);
    } else if is_doomed(&host.node) {
        return Err(Blocker::Doomed);
    }
    for pod in host.tenants(facts.time).filter(|it| needs_room(it)) {
        if let Some(hold) = hold(pod, facts, rules) {
            return Err(Blocker::Pod(pod.clone(), hold));
        }
    }
    Ok(())
}

fn hold(pod: &Pod, facts: &Facts, rules: &Rules) -> Option<Hold> {
    let budgets = facts.budgets.iter().filter(|it| it.covers(pod)).count();
    let is_guarded_system_pod = rules.spares_system_pods
        && &*pod.namespace == "kube-system"
        && budgets == 0
        && facts.time.since(pod.created) < SYSTEM_POD_AGE;
    let by_its_kind = match pod.mobility {
        Mobility::Safe => None,
        Mobility::Unsafe => Some(Hold::NotSafeToEvict),
        _ if !REPLACING_OWNERS.iter().any(|it| pod.is_owned_by(it)) => Some(Hold::Unowned),
        Mobility::HasLocalData if rules.spares_local_data => Some(Hold::LocalData),
        _ => is_guarded_system_pod.then_some(Hold::System),
    };
    (by_its_kind.or((budgets > 1).then_some(Hold::SeveralBudgets)))
        .or(pod.needs.unmodelled.map(Hold::Unmodelled))
}

/// Each budget must allow an eviction beyond those that are `planned` for other nodes.
pub fn check_budgets(
    pods: &[Arc<Pod>],
    planned: &[Arc<Pod>],
    budgets: &[Arc<DisruptionBudget>],
) -> Result<(), Blocker> {
    for pod in pods {
        let is_spent = |budget: &&Arc<DisruptionBudget>| {
            let taken = || planned.iter().filter(|it| budget.covers(it)).count();
            budget.covers(pod) && budget.allowed <= taken()
        };
        if let Some(budget) = budgets.iter().find(is_spent) {
            return Err(Blocker::Pod(pod.clone(), Hold::Budget(budget.name.clone())));
        }
    }
    Ok(())
}

/// Completes "the node stays, since …".
impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Annotated => "it is annotated scale-down-disabled",
            Self::Doomed => "it is ending anyway",
            Self::InUse(threshold) => return write!(f, "more than {threshold} of it is in use"),
            Self::NoUsage => "its usage is not known",
            Self::Pod(pod, hold) => return write!(f, "{}/{} {hold}", pod.namespace, pod.name),
            Self::Promised => "pods from elsewhere count on its room",
            Self::AtMinimum => "its group is at its minimum size",
            Self::GroupIsChanging => "its group is rolling out, or adding or deleting a Machine",
            Self::GroupLeftAlone => "its group may no longer be resized",
            Self::Marked(machine) => {
                return write!(
                    f,
                    "a smaller group would lose {machine}, which is annotated delete-machine"
                );
            }
            Self::PodsPending => "pods are waiting for more nodes",
            Self::ManyUnready => "many nodes are not Ready",
            Self::TooSlow => "its pods did not leave in time",
            Self::Interrupted => "its removal was interrupted",
        })
    }
}

/// Completes "the pod …".
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSafeToEvict => f.write_str("is annotated as not safe-to-evict"),
            Self::Unowned => f.write_str("has no controller that is known to replace it"),
            Self::System => f.write_str("is under an hour old and has no disruption budget"),
            Self::LocalData => f.write_str("has local storage"),
            Self::Budget(name) => write!(f, "is under the budget {name}, which allows no eviction"),
            Self::SeveralBudgets => f.write_str("is under several disruption budgets"),
            Self::Unmodelled(constraint) => write!(f, "has {constraint}, which is not modelled"),
            Self::NoRoom => f.write_str("fits on no other node"),
        }
    }
}
