//! The spare capacity of the nodes that are staying. Capacity can be reserved only once in a plan.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use super::{
    NodeScalingHistory,
    binpacking::sort_largest_first,
    cluster_state::{ClusterState, MachinePhase},
    first_fit::FirstFitNodes,
    input::is_node_terminating,
};
use crate::{
    model::{Node, Pod, Uid, node_group::TO_BE_DELETED_TAINT},
    policy::placement::NodeInfo,
};

pub struct SpareCapacity {
    /// The fullest come first, so that the emptiest can still be removed.
    nodes: FirstFitNodes,
    reserved_nodes: HashSet<Uid>,
}

impl SpareCapacity {
    pub fn new(cluster: &ClusterState<'_>, history: &NodeScalingHistory) -> Self {
        let absent: HashSet<_> = (cluster.machines())
            .filter(|(_, it)| it.phase != MachinePhase::Ready)
            .filter_map(|(_, it)| Some(&it.node_info?.node.uid))
            .collect();
        let stays = |node: &Node| {
            node.is_ready()
                && !(is_node_terminating(node) || node.has_taint(TO_BE_DELETED_TAINT))
                && !(absent.contains(&node.uid) || history.removals.contains_key(&node.uid))
        };
        let node_infos = cluster.input.node_infos.iter().filter(|it| stays(&it.node));
        let mut nodes: Vec<_> = node_infos
            .map(|it| NodeInfo::new(it.node.clone(), it.pods.iter().cloned()))
            .collect();
        nodes.sort_by_cached_key(|info| Reverse(info.max_requested_fraction()));
        Self {
            nodes: FirstFitNodes::new(nodes),
            reserved_nodes: HashSet::new(),
        }
    }

    /// Uses up capacity for the pod, but does not block the removal of the node.
    pub fn place_without_reserving(&mut self, pod: &Arc<Pod>) -> Option<Arc<Node>> {
        self.nodes.place_pod(pod).map(|info| info.node().clone())
    }

    pub fn reserve_for_pod(&mut self, pod: &Arc<Pod>) -> Option<Arc<Node>> {
        let node = self.place_without_reserving(pod)?;
        self.reserved_nodes.insert(node.uid.clone());
        Some(node)
    }

    pub fn has_reservation_on(&self, node: &Node) -> bool {
        self.reserved_nodes.contains(&node.uid)
    }

    /// Removes the node and reserves capacity for all of `pods`. If one of them fits nowhere, this
    /// changes nothing and returns that pod.
    pub fn simulate_drain(&mut self, node: &Node, mut pods: Vec<Arc<Pod>>) -> Result<(), Arc<Pod>> {
        sort_largest_first(&mut pods);
        let destinations = self.nodes.simulate_drain(node, &pods)?;
        self.reserved_nodes.extend(destinations);
        Ok(())
    }
}
