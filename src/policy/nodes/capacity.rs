//! The spare capacity of the nodes that are staying. Capacity can be reserved only once in a plan.

use std::{cmp::Reverse, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{
    NodeScalingHistory, NodeWithPods,
    binpacking::sort_largest_first,
    blockers::{BlockingPodReason, ScaleDownBlocker},
    cluster_state::{ClusterState, InstancePhase},
    input::is_node_terminating,
};
use crate::{
    model::{
        Node, Pod, Taint, TaintEffect, Uid, UnmodelledConstraint, node_group::TO_BE_DELETED_TAINT,
    },
    policy::placement::{
        ClusterSnapshot, FirstFitNodes, NodeId, NodeInfo, PreFilterError, PreFilterState,
        are_equivalent_pods,
    },
};

pub struct SpareCapacity<'a> {
    /// Also holds the nodes that take no pods, since they count for spread and affinity.
    pub snapshot: ClusterSnapshot<'a>,
    /// The fullest come first, so that the emptiest can still be removed.
    pub staying: FirstFitNodes,
    ids: HashMap<&'a Uid, NodeId>,
    reserved_nodes: HashSet<Uid>,
    /// The replicas of a workload come one after another, and share this.
    last_pod: Option<PreFilterState<'a>>,
    /// The empty nodes that are booting or being deleted. As empty topology domains they would cause
    /// orders that are not needed a moment later, when a booting one takes pods and the others are gone.
    left_out: Vec<NodeInfo>,
}

pub struct PlacementResult {
    pub node: Option<Arc<Node>>,
    pub unmodelled: Option<UnmodelledConstraint>,
}

impl<'a> SpareCapacity<'a> {
    pub fn new(cluster: &ClusterState<'a>, history: &NodeScalingHistory) -> Self {
        let mut snapshot = ClusterSnapshot::new(&cluster.input.placement);
        let (mut ids, mut staying, mut left_out) = (HashMap::default(), Vec::new(), Vec::new());
        for NodeWithPods { node, pods, .. } in &cluster.input.node_infos {
            let phase =
                (cluster.group_and_phase_of(node)).map_or(InstancePhase::Ready, |(_, it)| it);
            if matches!(phase, InstancePhase::Booting | InstancePhase::Deleting)
                && pods.iter().all(|it| it.is_daemon_or_mirror())
            {
                left_out.push(NodeInfo::new(node.clone(), pods.iter().cloned()));
                continue;
            }
            // A pod that a removal has evicted must not seem to be in its own replacement's way.
            let is_being_removed = history.removals.contains_key(&node.uid);
            let pods = (pods.iter()).filter(|it| !(is_being_removed && it.is_terminating()));
            let id = snapshot.add_node(NodeInfo::new(node.clone(), pods.cloned()));
            ids.insert(&node.uid, id);
            let is_leaving = is_being_removed
                || is_node_terminating(node)
                || node.has_taint(TO_BE_DELETED_TAINT);
            if phase == InstancePhase::Ready && node.is_ready() && !is_leaving {
                staying.push(id);
            }
        }
        staying.sort_by_cached_key(|id| Reverse(snapshot.node(*id).max_requested_fraction()));
        Self {
            snapshot,
            staying: FirstFitNodes::new(staying),
            ids,
            reserved_nodes: HashSet::default(),
            last_pod: None,
            left_out,
        }
    }

    /// Call it before simulating a removal, whose pods the scheduler places with these nodes present.
    pub fn add_booting_and_deleting_nodes(&mut self) {
        for info in std::mem::take(&mut self.left_out) {
            self.snapshot.add_node(info);
        }
    }

    /// Uses up capacity for the pod, but does not block the removal of the node.
    pub fn place_without_reserving(
        &mut self,
        pod: &Arc<Pod>,
    ) -> Result<PlacementResult, PreFilterError> {
        let state = match self.last_pod.take() {
            Some(last) if are_equivalent_pods(last.pod(), pod) => last,
            _ => self.snapshot.pre_filter(pod)?,
        };
        let id = self.staying.place_pod(&mut self.snapshot, &state);
        Ok(PlacementResult {
            node: id.map(|it| self.snapshot.node(it).node().clone()),
            unmodelled: self.last_pod.insert(state).unmodelled(),
        })
    }

    pub fn reserve_for_pod(&mut self, pod: &Arc<Pod>) -> Result<PlacementResult, PreFilterError> {
        let placement = self.place_without_reserving(pod)?;
        (self.reserved_nodes).extend(placement.node.as_ref().map(|it| it.uid.clone()));
        Ok(placement)
    }

    pub fn has_reservation_on(&self, node: &Node) -> bool {
        self.reserved_nodes.contains(&node.uid)
    }

    /// Takes the node's pods off it. It stays a topology domain, as it does for the scheduler when
    /// their replacements are placed.
    pub fn empty_node(&mut self, NodeWithPods { node, pods, .. }: &NodeWithPods) {
        let Some(id) = self.ids.get_mut(&node.uid) else {
            return;
        };
        let taint = Taint {
            key: TO_BE_DELETED_TAINT.into(),
            value: "".into(),
            effect: TaintEffect::NoSchedule,
        };
        let tainted = Node {
            taints: node.taints.iter().cloned().chain([taint]).collect(),
            ..Node::clone(node)
        };
        let node_pods = pods.iter().filter(|it| it.is_daemon_or_mirror()).cloned();
        self.snapshot.remove_node(*id);
        self.staying = self.staying.retaining(|it| it != *id);
        *id = self
            .snapshot
            .add_node(NodeInfo::new(tainted.into(), node_pods));
    }

    /// Empties the node and reserves capacity for all of `pods`, or changes nothing.
    pub fn simulate_drain(
        &mut self,
        node_info: &'a NodeWithPods,
        mut pods: Vec<Arc<Pod>>,
    ) -> Result<(), ScaleDownBlocker> {
        let uid = &node_info.node.uid;
        let (before, staying, id) = (
            self.snapshot.checkpoint(),
            self.staying.clone(),
            self.ids.get(uid).copied(),
        );
        self.empty_node(node_info);
        sort_largest_first(&mut pods);
        let destinations = (pods
            .iter()
            .try_for_each(|it| self.check_affinity_is_met(it, &pods)))
        .and_then(|()| {
            pods.iter()
                .map(|it| self.place_evicted_pod(it))
                .collect::<Result<Vec<_>, _>>()
        });
        if destinations.is_err() {
            self.snapshot.roll_back(before);
            self.staying = staying;
            self.ids.extend(id.map(|it| (uid, it)));
        }
        self.reserved_nodes.extend(destinations?);
        Ok(())
    }

    fn place_evicted_pod(&mut self, pod: &Arc<Pod>) -> Result<Uid, ScaleDownBlocker> {
        let blocked = |reason| ScaleDownBlocker::Pod(pod.clone(), reason);
        let placement = (self.place_without_reserving(pod))
            .map_err(|it| blocked(BlockingPodReason::NotSchedulable(it)))?;
        if let Some(constraint) = placement.unmodelled {
            return Err(blocked(BlockingPodReason::Unmodelled(constraint)));
        }
        (placement.node.map(|it| it.uid.clone()))
            .ok_or_else(|| blocked(BlockingPodReason::NoNodeFits))
    }

    /// A node's pods leave one by one, and the scheduler may put each anywhere. So an affinity must
    /// be met by the pods that stay, and is not waived while a pod that it asks for is still to move.
    fn check_affinity_is_met(
        &mut self,
        pod: &Arc<Pod>,
        moving: &[Arc<Pod>],
    ) -> Result<(), ScaleDownBlocker> {
        let terms = &pod.constraints.affinity;
        let is_asked_for = |other: &Arc<Pod>| {
            other.uid != pod.uid
                && terms
                    .iter()
                    .all(|it| it.pods.matches(&other.namespace, None, &other.labels))
        };
        if terms.is_empty() || !moving.iter().any(is_asked_for) {
            return Ok(());
        }
        let blocked = |reason| ScaleDownBlocker::Pod(pod.clone(), reason);
        let state = (self.snapshot.pre_filter(pod))
            .map_err(|it| blocked(BlockingPodReason::NotSchedulable(it)))?;
        let before = self.snapshot.checkpoint();
        let is_met = !self.snapshot.is_affinity_waived(&state)
            && self
                .staying
                .clone()
                .place_pod(&mut self.snapshot, &state)
                .is_some();
        self.snapshot.roll_back(before);
        is_met
            .then_some(())
            .ok_or_else(|| blocked(BlockingPodReason::AffinityToMovedPod))
    }
}
