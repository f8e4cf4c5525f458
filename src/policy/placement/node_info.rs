//! One node with its pods, and the filters that need nothing else.

use std::sync::Arc;

use super::{FitError, find_affinity_mismatch};
use crate::model::{
    HostPort, Node, Pod, Resources, SchedulingConstraints, Taint, TaintEffect, Toleration,
    node_group::Fraction, placement::NodeDrivers,
};

/// A pod that tolerates this taint can be scheduled on a cordoned node.
const UNSCHEDULABLE_TAINT: &str = "node.kubernetes.io/unschedulable";

/// A node with the pods that are on it, or are planned for it.
#[derive(Clone, Debug)]
pub struct NodeInfo {
    node: Arc<Node>,
    pub(super) free: Resources,
    pub(super) pods: Vec<Arc<Pod>>,
    /// Set for a node that does not exist yet. A real node's are looked up by its name.
    pub(super) expected_drivers: Option<Arc<NodeDrivers>>,
}

impl NodeInfo {
    pub fn new(node: Arc<Node>, pods: impl IntoIterator<Item = Arc<Pod>>) -> Self {
        let pods: Vec<_> = pods.into_iter().filter(|it| !it.is_finished()).collect();
        let mut free = node.allocatable.clone();
        for pod in &pods {
            free.subtract(&pod.constraints.requests);
        }
        Self {
            node,
            free,
            pods,
            expected_drivers: None,
        }
    }

    /// Marks it as the template for nodes that do not exist yet.
    pub fn into_template(self, drivers: NodeDrivers) -> Self {
        Self {
            expected_drivers: Some(drivers.into()),
            ..self
        }
    }

    /// A copy under another name. Every label that held the old name, as the hostname does, holds the new.
    pub fn renamed(&self, name: &str) -> Self {
        Self {
            node: Arc::new(self.node.renamed(name)),
            ..self.clone()
        }
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    pub fn free(&self) -> &Resources {
        &self.free
    }

    pub fn expected_drivers(&self) -> Option<&NodeDrivers> {
        self.expected_drivers.as_deref()
    }

    /// The larger of the requested fractions of CPU and of memory.
    pub fn max_requested_fraction(&self) -> Fraction {
        let (all, mut taken) = (&self.node.allocatable, self.node.allocatable.clone());
        taken.subtract(&self.free);
        all.max_utilization(taken.cpu, taken.memory)
    }

    pub(super) fn check_host_ports(&self, wanted: &[HostPort]) -> Result<(), FitError<'static>> {
        let is_taken = |wanted: &&HostPort| {
            let mut taken = self.pods.iter().flat_map(|it| &it.constraints.host_ports);
            taken.any(|it| it.conflicts_with(wanted))
        };
        (wanted.iter().find(is_taken)).map_or(Ok(()), |it| Err(FitError::HostPortInUse(it.port)))
    }
}

/// Checks what does not depend on the node's other pods: cordon, taints and node affinity.
pub fn check_taints_and_affinity<'a>(
    node: &'a Node,
    constraints: &'a SchedulingConstraints,
) -> Result<(), FitError<'a>> {
    let tolerations = &constraints.tolerations;
    let tolerates_cordon =
        |it: &Toleration| it.tolerates(UNSCHEDULABLE_TAINT, "", TaintEffect::NoSchedule);
    if node.is_cordoned && !tolerations.iter().any(tolerates_cordon) {
        Err(FitError::Cordoned)
    } else if let Some(taint) = find_untolerated_taint(node, tolerations) {
        Err(FitError::UntoleratedTaint(taint))
    } else {
        find_affinity_mismatch(&constraints.node_affinity, node)
            .map_or(Ok(()), |it| Err(FitError::NodeAffinity(it)))
    }
}

pub(super) fn find_untolerated_taint<'a>(
    node: &'a Node,
    tolerations: &[Toleration],
) -> Option<&'a Taint> {
    node.taints.iter().find(|taint| {
        taint.effect != TaintEffect::PreferNoSchedule
            && !(tolerations.iter()).any(|it| it.tolerates(&taint.key, &taint.value, taint.effect))
    })
}
