//! Whether the scheduler would put a pod on a node.

mod rules;
#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc};

pub use self::rules::{Mismatch, mismatch};
use crate::model::{
    Effect, HostPort, Needs, Node, Pod, PodGroup, Resources, Taint, node_group::Share,
};

/// Tolerating this is how a pod asks to ignore a cordon.
const CORDON: &str = "node.kubernetes.io/unschedulable";

/// Why a pod cannot go on a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Misfit<'a> {
    Cordoned,
    Untolerated(&'a Taint),
    Unmatched(Mismatch<'a>),
    Lacks(&'a str),
    PortTaken(u16),
    Repelled,
}

/// Whether the node would take the pod if it were empty.
pub fn admits<'a>(node: &'a Node, needs: &'a Needs) -> Result<(), Misfit<'a>> {
    let tolerates = |key: &str, value: &str, effect| {
        (needs.tolerations.iter()).any(|it| it.tolerates(key, value, effect))
    };
    let bars = |taint: &&Taint| {
        taint.effect != Effect::PreferNoSchedule
            && !tolerates(&taint.key, &taint.value, taint.effect)
    };
    if node.is_cordoned && !tolerates(CORDON, "", Effect::NoSchedule) {
        Err(Misfit::Cordoned)
    } else if let Some(taint) = node.taints.iter().find(bars) {
        Err(Misfit::Untolerated(taint))
    } else {
        mismatch(&needs.node_rules, node).map_or(Ok(()), |it| Err(Misfit::Unmatched(it)))
    }
}

/// A node with the pods that are on it, or are planned for it.
#[derive(Clone, Debug)]
pub struct Room {
    node: Arc<Node>,
    free: Resources,
    pods: Vec<Arc<Pod>>,
    /// Those of the pods that keep others away, by a host port or by anti-affinity.
    exclusive: Vec<Arc<Pod>>,
}

impl Room {
    pub fn new(node: Arc<Node>, pods: impl IntoIterator<Item = Arc<Pod>>) -> Self {
        let mut room = Self {
            free: node.allocatable.clone(),
            node,
            pods: Vec::new(),
            exclusive: Vec::new(),
        };
        for pod in pods.into_iter().filter(|pod| !pod.has_ended()) {
            room.place(pod);
        }
        room
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    pub fn free(&self) -> &Resources {
        &self.free
    }

    /// The larger of the requested shares of CPU and of memory.
    pub fn fullness(&self) -> Share {
        let (all, mut taken) = (&self.node.allocatable, self.node.allocatable.clone());
        taken.take(&self.free);
        all.share_of(taken.cpu, taken.memory)
    }

    /// Says nothing of [`Needs::unmodelled`], nor of whether the node is Ready.
    pub fn check<'a>(&'a self, pod: &'a Pod) -> Result<(), Misfit<'a>> {
        admits(&self.node, &pod.needs)?;
        self.check_space(pod)
    }

    /// The same verdict as `check`, and quicker on a node that is full.
    pub fn fits(&self, pod: &Pod) -> bool {
        self.check_space(pod).is_ok() && admits(&self.node, &pod.needs).is_ok()
    }

    pub fn place(&mut self, pod: Arc<Pod>) {
        self.free.take(&pod.needs.requests);
        if !(pod.needs.host_ports.is_empty() && pod.needs.repels.is_empty()) {
            self.exclusive.push(pod.clone());
        }
        self.pods.push(pod);
    }

    fn check_space<'a>(&self, pod: &'a Pod) -> Result<(), Misfit<'a>> {
        let needs = &pod.needs;
        if let Some(resource) = needs.requests.lacking_in(&self.free) {
            return Err(Misfit::Lacks(resource));
        }
        let is_taken = |wanted: &&HostPort| {
            let mut taken = self.exclusive.iter().flat_map(|it| &it.needs.host_ports);
            taken.any(|it| it.clashes_with(wanted))
        };
        if let Some(taken) = needs.host_ports.iter().find(is_taken) {
            return Err(Misfit::PortTaken(taken.port));
        }
        let mut repelled_here = self.exclusive.iter().flat_map(|it| &it.needs.repels);
        let is_here = |group| self.pods.iter().any(|it| is_in(group, it));
        if repelled_here.any(|group| is_in(group, pod)) || needs.repels.iter().any(is_here) {
            return Err(Misfit::Repelled);
        }
        Ok(())
    }
}

fn is_in(group: &PodGroup, pod: &Pod) -> bool {
    (group.namespaces.as_ref()).is_none_or(|it| it.contains(&pod.namespace))
        && group.selector.matches(&pod.labels)
}

/// Completes "the node …".
impl fmt::Display for Misfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cordoned => f.write_str("is cordoned"),
            Self::Untolerated(taint) => write!(f, "has the taint {taint}"),
            Self::Unmatched(mismatch) => write!(f, "does not match: {mismatch}"),
            Self::Lacks(resource) => write!(f, "has too little {resource}"),
            Self::PortTaken(port) => write!(f, "has the host port {port} in use"),
            Self::Repelled => f.write_str("has a pod that anti-affinity keeps apart from this one"),
        }
    }
}
