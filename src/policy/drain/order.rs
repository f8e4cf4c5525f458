//! Which pods leave, and after which others.

use std::time::Duration;

use super::Rules;
use crate::model::{Effect, Pod, WallTime, marks};

const NAME_LABEL: &str = "app.kubernetes.io/name";
/// Of `system-node-critical`. No class that users make can have it.
const NODE_CRITICAL: i32 = 2_000_001_000;
/// How long after a drain starts the scheduler may still not know of it.
const SCHEDULER_LAG: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Regular,
    /// `kube-system` and DaemonSet pods, which serve the regular pods to their end.
    System,
    /// Plimsoll's server.
    Own,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Regular, Self::System, Self::Own];
}

/// `None` for a pod that a drain leaves alone.
pub fn tier(pod: &Pod, rules: &Rules) -> Option<Tier> {
    let is_daemon = pod.is_owned_by("DaemonSet");
    let is_named = |(namespace, name): &(_, _)| pod.namespace == *namespace && pod.name == *name;
    if pod.is_mirror
        || is_ours(pod, rules, "plimsoll-agent")
        || (is_daemon && pod.needs.priority >= NODE_CRITICAL)
        || rules.excluded.iter().any(is_named)
    {
        None
    } else if is_server(pod, rules) {
        Some(Tier::Own)
    } else if is_daemon || &*pod.namespace == "kube-system" {
        Some(Tier::System)
    } else {
        Some(Tier::Regular)
    }
}

pub fn is_server(pod: &Pod, rules: &Rules) -> bool {
    is_ours(pod, rules, "plimsoll")
}

fn is_ours(pod: &Pod, rules: &Rules, name: &str) -> bool {
    pod.namespace == rules.home && pod.labels.get(NAME_LABEL) == Some(name)
}

/// Whether a pod came in spite of the drain. So would the next, if this one were evicted.
pub(super) fn is_newcomer(pod: &Pod, started: WallTime) -> bool {
    let mut tolerations = pod.needs.tolerations.iter();
    if tolerations.any(|it| it.tolerates(marks::TERMINATING, "", Effect::NoSchedule)) {
        pod.created >= started
    } else {
        pod.created >= started + SCHEDULER_LAG
    }
}
