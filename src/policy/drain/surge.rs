//! When a pod can keep serving while its replacement starts.

use std::time::Duration;

use super::PodDeadlines;
use crate::model::{Name, Pod, WallTime, keys, scaling::Replicas};

/// With less time, a replacement would seldom be Ready, and waiting would only cut the grace period.
const MIN_SURGE_TIME: Duration = Duration::from_secs(30);

/// The template hash of the ReplicaSet that a pod was detached from.
pub fn detached_template_hash(pod: &Pod) -> Option<&str> {
    (pod.labels.get(keys::DETACHED)).filter(|_| pod.labels.get(keys::POD_TEMPLATE_HASH).is_none())
}

/// Only a Deployment's ReplicaSet releases a pod when it loses one label that nothing else selects
/// on. A pod that was just reattached has no controller until it is adopted.
pub(super) fn can_detach(pod: &Pod, deadlines: PodDeadlines, now: WallTime) -> bool {
    pod.constraints.wants_surge
        && (pod.has_controller_kind("ReplicaSet") || pod.owner.is_none())
        && pod.labels.get(keys::POD_TEMPLATE_HASH).is_some()
        && deadlines.gone_by.since(now) >= MIN_SURGE_TIME
}

/// The detached pods on `node` that their ReplicaSet no longer needs.
///
/// As many keep serving as the ReplicaSet lacks Ready pods on other nodes. That needs no record of
/// which pod replaces which, and stays correct when the replica count changes. `pods` are all those
/// with its hash, detached or not, in an order that is the same for every drain.
pub fn surplus_detached_pods<'a>(
    replicas: Replicas,
    pods: impl Iterator<Item = &'a Pod>,
    node: &Name,
) -> Vec<&'a Pod> {
    let (detached, attached): (Vec<_>, Vec<_>) = pods
        .filter(|pod| pod.ready_since().is_some())
        .partition(|pod| detached_template_hash(pod).is_some());
    let is_here = |pod: &&Pod| pod.node.as_ref() == Some(node);
    let elsewhere = attached.into_iter().filter(|it| !is_here(it)).count();
    let lacking = (replicas as usize).saturating_sub(elsewhere);
    detached.into_iter().skip(lacking).filter(is_here).collect()
}
