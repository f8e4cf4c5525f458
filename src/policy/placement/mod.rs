//! Whether the scheduler would put a pod on a node.

mod node_affinity;
#[cfg(test)]
mod tests;

use std::{fmt, sync::Arc};

pub use self::node_affinity::{AffinityMismatch, find_affinity_mismatch};
use crate::model::{
    AntiAffinityTerm, HostPort, Node, Pod, Resources, SchedulingConstraints, Taint, TaintEffect,
    node_group::Fraction,
};

/// A pod that tolerates this taint can be scheduled on a cordoned node.
const UNSCHEDULABLE_TAINT: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FitError<'a> {
    Cordoned,
    UntoleratedTaint(&'a Taint),
    NodeAffinity(AffinityMismatch<'a>),
    Insufficient(&'a str),
    HostPortInUse(u16),
    PodAntiAffinity,
}

/// Checks what does not depend on the node's other pods: cordon, taints and node affinity.
pub fn check_taints_and_affinity<'a>(
    node: &'a Node,
    constraints: &'a SchedulingConstraints,
) -> Result<(), FitError<'a>> {
    let tolerates = |key: &str, value: &str, effect| {
        (constraints.tolerations.iter()).any(|it| it.tolerates(key, value, effect))
    };
    let bars = |taint: &&Taint| {
        taint.effect != TaintEffect::PreferNoSchedule
            && !tolerates(&taint.key, &taint.value, taint.effect)
    };
    if node.is_cordoned && !tolerates(UNSCHEDULABLE_TAINT, "", TaintEffect::NoSchedule) {
        Err(FitError::Cordoned)
    } else if let Some(taint) = node.taints.iter().find(bars) {
        Err(FitError::UntoleratedTaint(taint))
    } else {
        find_affinity_mismatch(&constraints.node_affinity, node)
            .map_or(Ok(()), |it| Err(FitError::NodeAffinity(it)))
    }
}

/// A node with the pods that are on it, or are planned for it.
#[derive(Clone, Debug)]
pub struct NodeInfo {
    node: Arc<Node>,
    free: Resources,
    pods: Vec<Arc<Pod>>,
    /// The pods that can conflict with others, by a host port or by anti-affinity.
    conflicting_pods: Vec<Arc<Pod>>,
}

impl NodeInfo {
    pub fn new(node: Arc<Node>, pods: impl IntoIterator<Item = Arc<Pod>>) -> Self {
        let mut info = Self {
            free: node.allocatable.clone(),
            node,
            pods: Vec::new(),
            conflicting_pods: Vec::new(),
        };
        for pod in pods.into_iter().filter(|pod| !pod.is_finished()) {
            info.add_pod(pod);
        }
        info
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    pub fn free(&self) -> &Resources {
        &self.free
    }

    /// The larger of the requested fractions of CPU and of memory.
    pub fn max_requested_fraction(&self) -> Fraction {
        let (all, mut taken) = (&self.node.allocatable, self.node.allocatable.clone());
        taken.subtract(&self.free);
        all.max_utilization(taken.cpu, taken.memory)
    }

    /// Ignores [`SchedulingConstraints::unmodelled`], and whether the node is Ready.
    pub fn check_fit<'a>(&'a self, pod: &'a Pod) -> Result<(), FitError<'a>> {
        check_taints_and_affinity(&self.node, &pod.constraints)?;
        self.check_conflicts_with_node_pods(pod)
    }

    /// Agrees with `check_fit`, and is quicker on a node that is full.
    pub fn fits(&self, pod: &Pod) -> bool {
        self.check_conflicts_with_node_pods(pod).is_ok()
            && check_taints_and_affinity(&self.node, &pod.constraints).is_ok()
    }

    pub fn add_pod(&mut self, pod: Arc<Pod>) {
        self.free.subtract(&pod.constraints.requests);
        if !(pod.constraints.host_ports.is_empty() && pod.constraints.anti_affinity.is_empty()) {
            self.conflicting_pods.push(pod.clone());
        }
        self.pods.push(pod);
    }

    fn check_conflicts_with_node_pods<'a>(&self, pod: &'a Pod) -> Result<(), FitError<'a>> {
        let constraints = &pod.constraints;
        if let Some(resource) = constraints.requests.first_insufficient(&self.free) {
            return Err(FitError::Insufficient(resource));
        }
        let is_taken = |wanted: &&HostPort| {
            let mut taken = self
                .conflicting_pods
                .iter()
                .flat_map(|it| &it.constraints.host_ports);
            taken.any(|it| it.conflicts_with(wanted))
        };
        if let Some(taken) = constraints.host_ports.iter().find(is_taken) {
            return Err(FitError::HostPortInUse(taken.port));
        }
        let mut existing_terms = self
            .conflicting_pods
            .iter()
            .flat_map(|it| &it.constraints.anti_affinity);
        let is_here = |term| self.pods.iter().any(|it| term_matches_pod(term, it));
        if existing_terms.any(|term| term_matches_pod(term, pod))
            || constraints.anti_affinity.iter().any(is_here)
        {
            return Err(FitError::PodAntiAffinity);
        }
        Ok(())
    }
}

fn term_matches_pod(term: &AntiAffinityTerm, pod: &Pod) -> bool {
    (term.namespaces.as_ref()).is_none_or(|it| it.contains(&pod.namespace))
        && term.selector.matches(&pod.labels)
}

/// Completes "the node …".
impl fmt::Display for FitError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cordoned => f.write_str("is cordoned"),
            Self::UntoleratedTaint(taint) => write!(f, "has the taint {taint}"),
            Self::NodeAffinity(mismatch) => write!(f, "does not match: {mismatch}"),
            Self::Insufficient(resource) => write!(f, "has too little {resource}"),
            Self::HostPortInUse(port) => write!(f, "has the host port {port} in use"),
            Self::PodAntiAffinity => {
                f.write_str("has a pod that anti-affinity keeps apart from this one")
            }
        }
    }
}
