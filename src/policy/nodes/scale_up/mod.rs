//! Adds nodes for the pods that fit nowhere, or whose node is about to be drained.

mod ahead_of_drain;
mod pending_pods;

use std::sync::Arc;

use super::{
    BlockedScaling, NoScaleUpReason, NodeAction, NodeScalingHistory, NodeScalingPlan,
    binpacking::{
        ExpansionOption, PackingInput, UnplacedPods, estimate_new_nodes, sort_largest_first,
    },
    capacity::SpareCapacity,
    cluster_state::{ClusterState, GroupState, count_u32},
    similar_groups::are_similar,
};
use crate::{
    model::{Uid, scaling::Replicas},
    policy::placement::NodeInfo,
};

#[derive(Default)]
pub struct ScaleUpPlan {
    pub actions: Vec<NodeAction>,
    /// The groups that would scale up if they were not at their maximum size.
    pub groups_at_max: Vec<Uid>,
}

/// A group that may be resized and whose next node is known.
struct ScalableGroup<'a> {
    group_state: &'a GroupState<'a>,
    template: &'a NodeInfo,
    /// The nodes that it adds to reach its minimum size, whether or not pods need them.
    shortfall: Replicas,
}

pub fn plan_scale_up(
    cluster: &ClusterState<'_>,
    capacity: &mut SpareCapacity<'_>,
    history: &mut NodeScalingHistory,
    plan: &mut NodeScalingPlan,
) -> ScaleUpPlan {
    let now = cluster.input.now;
    let last_arrival = cluster
        .instances()
        .filter_map(|(_, it)| it.ready_at(history))
        .max();
    history.scale_up_attempts.begin_plan(last_arrival, now);
    let pending = pending_pods::filter_out_schedulable_pods(cluster, capacity, history, plan);
    let mut pods = pending.without_room;
    let mut to_be_drained = ahead_of_drain::place_terminating_nodes_pods(cluster, capacity);
    to_be_drained
        .retain(|it| !(history.scale_up_attempts).are_used_up(&it.uid, it.claims.is_some(), now));
    history.scale_up_attempts.end_plan(now);
    pods.extend(to_be_drained);
    sort_largest_first(&mut pods);

    let mut total_headroom = total_headroom(cluster);
    let groups = find_scalable_groups(cluster, &mut total_headroom);
    let input = PackingInput {
        pods: &pods,
        existing: &capacity.staying,
        options: (0..groups.len())
            .map(|at| expansion_option(cluster, &groups, at))
            .collect(),
        total_headroom,
        expanders: &cluster.config.expanders,
    };
    let packing = estimate_new_nodes(&mut capacity.snapshot, input);

    plan.is_in_progress |= pending.awaits_scheduler;
    let group_of = |at: usize| groups[at].group_state.group.clone();
    plan.waiting = (packing.placed.into_iter())
        .map(|(pod, at)| (pod, at.map(group_of)))
        .collect();
    let added: Replicas = packing.increases.iter().map(|it| it.nodes).sum();
    for unplaced in &packing.unplaced {
        let reasons = explain_each_group(cluster, &groups, unplaced, added == total_headroom);
        let blocked = |pod| BlockedScaling::Pod(pod, NoScaleUpReason::NoGroupFits(reasons.clone()));
        plan.blocked
            .extend(unplaced.pods.iter().cloned().map(blocked));
    }

    let is_too_small = |(at, it): &(usize, &ScalableGroup<'_>)| {
        it.group_state.blocker.is_none()
            && packing
                .unplaced
                .iter()
                .any(|it| it.fit_errors[*at].is_none())
    };
    let too_small = groups.iter().enumerate().filter(is_too_small);
    let increases = (groups.iter().zip(packing.increases))
        .filter(|(it, increase)| it.shortfall + increase.nodes > 0 && !pending.awaits_scheduler);
    ScaleUpPlan {
        groups_at_max: too_small
            .map(|(_, it)| it.group_state.group.uid.clone())
            .collect(),
        actions: increases
            .map(|(it, increase)| NodeAction::ScaleUp {
                group: it.group_state.group.clone(),
                by: it.shortfall + increase.nodes,
                pods: increase.pods,
            })
            .collect(),
    }
}

/// `--max-nodes-total` counts every node, and every instance that is ordered and has none yet.
fn total_headroom(cluster: &ClusterState<'_>) -> Replicas {
    let without_node = |group_state: &GroupState<'_>| {
        let registered = count_u32(
            group_state
                .instances
                .iter()
                .filter(|it| it.node_info.is_some()),
        );
        (group_state.options).map_or(0, |_| group_state.group.replicas.saturating_sub(registered))
            as usize
    };
    let nodes =
        cluster.input.node_infos.len() + cluster.groups.iter().map(without_node).sum::<usize>();
    let headroom = (cluster.config.max_nodes_total).map(|max| max.saturating_sub(nodes));
    (headroom.and_then(|it| it.try_into().ok())).unwrap_or(Replicas::MAX)
}

fn find_scalable_groups<'a>(
    cluster: &'a ClusterState<'a>,
    total_headroom: &mut Replicas,
) -> Vec<ScalableGroup<'a>> {
    let scalable = |group_state: &'a GroupState<'a>| {
        let (template, options) = group_state.template.as_ref().zip(group_state.options)?;
        let min = if cluster.config.enforce_min_size {
            options.min
        } else {
            0
        };
        let shortfall = (min.saturating_sub(group_state.group.replicas))
            .min(group_state.headroom().min(*total_headroom));
        *total_headroom -= shortfall;
        Some(ScalableGroup {
            group_state,
            template,
            shortfall,
        })
    };
    cluster.groups.iter().filter_map(scalable).collect()
}

fn expansion_option<'a>(
    cluster: &ClusterState<'_>,
    groups: &[ScalableGroup<'a>],
    at: usize,
) -> ExpansionOption<'a> {
    let ScalableGroup {
        group_state,
        template,
        shortfall,
    } = groups[at];
    let is_similar = |other: &usize| {
        let balancing = cluster.config.balancing.as_ref();
        *other == at
            || balancing.is_some_and(|it| are_similar(template, groups[*other].template, it))
    };
    ExpansionOption {
        template,
        present: group_state
            .group
            .replicas
            .saturating_sub(group_state.upcoming),
        upcoming: group_state.upcoming + shortfall,
        headroom: group_state.headroom() - shortfall,
        priority: cluster.input.priorities.priority_of(group_state.group),
        similar: (0..groups.len()).filter(is_similar).collect(),
    }
}

/// The reasons of the groups whose nodes would fit the pod come first.
fn explain_each_group(
    cluster: &ClusterState<'_>,
    groups: &[ScalableGroup<'_>],
    unplaced: &UnplacedPods<'_>,
    is_at_max_nodes_total: bool,
) -> Arc<[String]> {
    let mut errors = groups.iter().zip(&unplaced.fit_errors).peekable();
    let reason = |group_state: &GroupState<'_>| {
        let name = &group_state.group.name;
        let own = errors.next_if(|(it, _)| it.group_state.group.uid == group_state.group.uid);
        match (
            own.and_then(|(_, error)| error.as_ref()),
            &group_state.blocker,
        ) {
            (Some(error), _) => (true, format!("a node of {name} {error}")),
            (None, Some(blocker)) => (false, format!("{name} {blocker}")),
            (None, None) if is_at_max_nodes_total => {
                (false, format!("{name} would exceed --max-nodes-total"))
            }
            (None, None) => (false, format!("{name} is at its maximum size")),
        }
    };
    let managed = (cluster.groups.iter()).filter(|it| it.group.options != Ok(None));
    let mut reasons: Vec<_> = managed.map(reason).collect();
    reasons.sort_by_key(|(is_fit_error, _)| *is_fit_error);
    reasons.into_iter().map(|(_, text)| text).collect()
}
