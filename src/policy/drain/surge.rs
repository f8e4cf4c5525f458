//! When a pod can keep serving while its replacement starts.

use std::time::Duration;

use super::Allowance;
use crate::model::{Name, Pod, WallTime, marks, scaling::Replicas};

/// With less, a replacement would seldom be Ready, and the wait would only cost grace.
const LEAST_TIME: Duration = Duration::from_secs(30);

/// The template hash of the ReplicaSet that a pod was detached from.
pub fn detached_from(pod: &Pod) -> Option<&str> {
    (pod.labels.get(marks::DETACHED)).filter(|_| pod.labels.get(marks::TEMPLATE_HASH).is_none())
}

/// Only a Deployment's ReplicaSet lets go of a pod for the loss of one label that nothing else
/// selects. A pod that was just put back has no controller until it is adopted.
pub(super) fn can_detach(pod: &Pod, allowance: Allowance, now: WallTime) -> bool {
    pod.needs.wants_surge
        && (pod.is_owned_by("ReplicaSet") || pod.owner.is_none())
        && pod.labels.get(marks::TEMPLATE_HASH).is_some()
        && allowance.ends.since(now) >= LEAST_TIME
}

/// Those of a ReplicaSet's detached pods on `node` that are no longer needed.
///
/// As many keep serving as the ReplicaSet lacks Ready pods on other nodes. That needs no memory of
/// which pod replaces which, and stays right when the replica count changes meanwhile. `pods` are
/// all with its hash, detached or not, in an order that every drain agrees on.
pub fn spare<'a>(
    replicas: Replicas,
    pods: impl Iterator<Item = &'a Pod>,
    node: &Name,
) -> Vec<&'a Pod> {
    let (detached, attached): (Vec<_>, Vec<_>) = pods
        .filter(|pod| pod.ready_since().is_some())
        .partition(|pod| detached_from(pod).is_some());
    let is_here = |pod: &&Pod| pod.node.as_ref() == Some(node);
    let elsewhere = attached.into_iter().filter(|it| !is_here(it)).count();
    let lacking = (replicas as usize).saturating_sub(elsewhere);
    detached.into_iter().skip(lacking).filter(is_here).collect()
}
