//! Removes the unneeded nodes, and the instances that never became nodes.

mod choose;
mod removal;
mod unneeded;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use self::unneeded::UnneededNode;
use super::{
    NodeAction, NodeScalingHistory, NodeScalingPlan, NodeWithPods,
    blockers::ScaleDownBlocker,
    capacity::SpareCapacity,
    cluster_state::{ClusterState, GroupState, InstancePhase, count_u32},
    scale_up::ScaleUpPlan,
};
use crate::{
    model::{
        Node, Pod,
        node_group::{DeleteRequester, TO_BE_DELETED_TAINT},
    },
    policy::placement::check_taints_and_affinity,
};

struct ScaleDownPlanner<'a, 'c> {
    cluster: &'a ClusterState<'c>,
    scale_up: &'a ScaleUpPlan,
    capacity: &'a mut SpareCapacity<'c>,
    history: &'a mut NodeScalingHistory,
    plan: &'a mut NodeScalingPlan,
    now: Instant,
    has_many_unready: bool,
}

/// Returns whether a removal that was in progress is aborted.
pub fn plan_scale_down<'c>(
    cluster_state: &ClusterState<'c>,
    capacity: &mut SpareCapacity<'c>,
    scale_up: &ScaleUpPlan,
    history: &mut NodeScalingHistory,
    plan: &mut NodeScalingPlan,
) -> bool {
    let mut planner = ScaleDownPlanner {
        now: cluster_state.input.now,
        has_many_unready: has_many_unready(cluster_state),
        cluster: cluster_state,
        scale_up,
        capacity,
        history,
        plan,
    };
    planner.undo_interrupted_removals();
    let candidates = unneeded::find_unneeded_nodes(cluster_state, planner.history, planner.plan);
    if !planner.history.removals.is_empty() {
        planner.keep_nodes(&candidates, &ScaleDownBlocker::OtherRemovalsFirst);
        return planner.continue_removals();
    }
    if planner.is_within(
        planner.history.last_scale_down_failure,
        cluster_state.config.delay_after_failure,
    ) {
        planner.keep_nodes(
            &candidates,
            &ScaleDownBlocker::Delayed("--scale-down-delay-after-failure"),
        );
    } else {
        planner.remove_failed_instances();
        planner.choose_nodes_to_remove(candidates);
    }
    false
}

/// Nodes that are still booting, or are being deleted, do not count as unready.
fn has_many_unready(cluster: &ClusterState<'_>) -> bool {
    let node_infos = &cluster.input.node_infos;
    let excused = (cluster.instances())
        .filter(|(_, it)| matches!(it.phase, InstancePhase::Booting | InstancePhase::Deleting))
        .filter(|(_, it)| {
            it.node_info
                .is_some_and(|node_info| !node_info.node.is_ready())
        });
    let unready = node_infos.iter().filter(|it| !it.node.is_ready()).count();
    let unready = unready.saturating_sub(excused.count());
    cluster.config.are_many_unready(unready, node_infos.len())
}

impl ScaleDownPlanner<'_, '_> {
    fn is_growing(&self, group_state: &GroupState<'_>) -> bool {
        let grows = |it: &NodeAction| matches!(it, NodeAction::ScaleUp { group, .. } if group.uid == group_state.group.uid);
        self.scale_up.actions.iter().any(grows)
    }

    fn is_within(&self, event: Option<Instant>, delay: Duration) -> bool {
        event.is_some_and(|at| self.now < at + delay)
    }

    fn keep_nodes(&mut self, nodes: &[UnneededNode<'_, '_>], reason: &ScaleDownBlocker) {
        let nodes = nodes.iter().map(|it| &it.node_info.node);
        let staying = nodes.filter(|it| !self.history.removals.contains_key(&it.uid));
        (self.plan.kept_nodes).extend(staying.map(|it| (it.clone(), reason.clone())));
    }

    /// Whether the group may lose this node beside the `losing` that are already being removed.
    fn check_group_can_shrink(
        &self,
        group_state: &GroupState<'_>,
        node: &Node,
        losing: u32,
    ) -> Result<(), ScaleDownBlocker> {
        let options = group_state
            .options
            .ok_or(ScaleDownBlocker::GroupNotManaged)?;
        let [ready, unready] =
            [InstancePhase::Ready, InstancePhase::Unready].map(|it| group_state.count_in_phase(it));
        let has_many_unready_in_group =
            (self.cluster.config).are_many_unready(unready as usize, (ready + unready) as usize);
        let are_pods_pending = self.do_waiting_pods_keep(node)
            || self.scale_up.groups_at_max.contains(&group_state.group.uid);
        let size = if node.is_ready() {
            ready
        } else {
            ready + unready
        };
        if self.has_many_unready || (has_many_unready_in_group && !node.is_ready()) {
            Err(ScaleDownBlocker::ManyUnready)
        } else if are_pods_pending && node.is_ready() {
            // An unready node takes no pods, and its removal makes room for one that does.
            Err(ScaleDownBlocker::PodsPending)
        } else if size.min(group_state.group.replicas) <= options.min + losing {
            Err(ScaleDownBlocker::AtMinimum)
        } else if let Some(instance) = group_state.instance_with_foreign_delete_mark() {
            Err(ScaleDownBlocker::OtherInstanceMarked(instance.clone()))
        } else {
            Ok(())
        }
    }

    /// No removal begins while any pod waits. One that has begun has evicted pods already, so it is
    /// aborted only for a pod whose tolerations and node affinity allow this node.
    fn do_waiting_pods_keep(&self, node: &Node) -> bool {
        let mut pods = self.plan.waiting.iter();
        match self.history.removals.get(&node.uid) {
            Some(removal) => pods
                .any(|(pod, _)| check_taints_and_affinity(&removal.node, &pod.constraints).is_ok()),
            None => pods.next().is_some(),
        }
    }

    fn pods_to_reschedule(&self, node_info: &NodeWithPods) -> Vec<Arc<Pod>> {
        let pods = node_info.pods_to_drain(self.cluster.input.time);
        pods.filter(|it| self.cluster.config.needs_capacity(it))
            .cloned()
            .collect()
    }

    fn undo_interrupted_removals(&mut self) {
        let members = self.cluster.instances();
        for (group_state, member) in
            members.filter(|(_, it)| it.phase == InstancePhase::RemovalInterrupted)
        {
            let node = member.node_info.map(|it| it.node.clone());
            let is_marked = member.instance.delete_requester == Some(DeleteRequester::Plimsoll);
            // In a group that Plimsoll may not resize, the taint belongs to another autoscaler.
            if group_state.options.is_none() && !is_marked {
                continue;
            }
            self.plan.actions.push(NodeAction::AbortRemoval {
                node: node.filter(|it| it.has_taint(TO_BE_DELETED_TAINT)),
                marked: is_marked.then(|| (group_state.group.clone(), member.instance.clone())),
                reason: ScaleDownBlocker::Interrupted,
            });
        }
    }

    /// Undoes the part of a scale-up that produced no nodes, as far as the minimum size allows.
    fn remove_failed_instances(&mut self) {
        if self.has_many_unready {
            return;
        }
        let can_shrink =
            |it: &&GroupState<'_>| it.is_stable && it.instance_with_foreign_delete_mark().is_none();
        for group_state in self.cluster.groups.iter().filter(can_shrink) {
            let (group, min) = (
                group_state.group,
                group_state.options.map_or(u32::MAX, |it| it.min),
            );
            let spare = (group.replicas - group_state.never_created).saturating_sub(min);
            let lost = group_state
                .instances
                .iter()
                .filter(|it| it.phase == InstancePhase::FailedToJoin);
            let instances: Vec<_> =
                (lost.map(|it| it.instance.clone()).take(spare as usize)).collect();
            let to =
                (group.replicas - group_state.never_created - count_u32(instances.iter())).max(min);
            if to < group.replicas && !self.is_growing(group_state) {
                self.plan.actions.push(NodeAction::ScaleDown {
                    group: group.clone(),
                    to,
                    instances,
                    nodes: Vec::new(),
                });
            }
        }
    }
}
