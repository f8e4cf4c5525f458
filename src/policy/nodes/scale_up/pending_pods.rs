//! Finds the pending pods that a new node could help.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    model::{Pod, SchedulingStatus, Uid},
    policy::nodes::{
        BlockedScaling, NoScaleUpReason, NodeScalingHistory, NodeScalingPlan,
        binpacking::sort_largest_first,
        capacity::{PlacementResult, SpareCapacity},
        cluster_state::ClusterState,
    },
};

/// The scheduler tries a pod again within 10 s of a change that may help it.
const SCHEDULER_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct PendingPods {
    /// The unschedulable pods that fit on no node.
    pub without_room: Vec<Arc<Pod>>,
    /// Whether the scheduler has yet to fill a new node. It may place pods differently, so the pods
    /// that remain are known only afterwards.
    pub awaits_scheduler: bool,
}

pub fn filter_out_schedulable_pods(
    cluster: &ClusterState<'_>,
    capacity: &mut SpareCapacity<'_>,
    history: &mut NodeScalingHistory,
    plan: &mut NodeScalingPlan,
) -> PendingPods {
    let input = cluster.input;
    let in_state = |scheduling| {
        let pods = input.unscheduled_pods.iter();
        let pods =
            pods.filter(|it| it.scheduling == scheduling && cluster.config.needs_capacity(it));
        let mut pods: Vec<_> = pods.cloned().collect();
        sort_largest_first(&mut pods);
        pods
    };
    let mut filter = PendingPodFilter {
        boots: (cluster.instances())
            .filter_map(|(_, it)| Some((&it.node_info?.node.uid, it.ready_at(history)?)))
            .collect(),
        fits_since: std::mem::take(&mut history.fits_since),
        cluster,
        history,
        pending: PendingPods::default(),
    };
    for pod in in_state(SchedulingStatus::Unschedulable) {
        if let Err(reason) = filter.classify(&pod, capacity, plan) {
            plan.blocked.push(BlockedScaling::Pod(pod, reason));
        }
    }
    for pod in in_state(SchedulingStatus::Queued) {
        drop(capacity.reserve_for_pod(&pod));
    }
    filter.pending
}

struct PendingPodFilter<'a> {
    cluster: &'a ClusterState<'a>,
    /// When each node turned Ready.
    boots: HashMap<&'a Uid, Instant>,
    /// This is as of the previous plan.
    fits_since: HashMap<Uid, Instant>,
    history: &'a mut NodeScalingHistory,
    pending: PendingPods,
}

impl PendingPodFilter<'_> {
    fn classify(
        &mut self,
        pod: &Arc<Pod>,
        capacity: &mut SpareCapacity<'_>,
        plan: &mut NodeScalingPlan,
    ) -> Result<(), NoScaleUpReason> {
        let (input, now) = (self.cluster.input, self.cluster.input.now);
        let since = self.fits_since.get(&pod.uid).copied().unwrap_or(now);
        let has_timed_out = now >= since + SCHEDULER_TIMEOUT;
        let placement = if has_timed_out {
            capacity.place_without_reserving(pod)
        } else {
            capacity.reserve_for_pod(pod)
        };
        let PlacementResult { node, unmodelled } =
            placement.map_err(NoScaleUpReason::NotSchedulable)?;
        (plan.unmodelled).extend(unmodelled.map(|it| (pod.uid.clone(), it)));
        // What drivers will report for a new node is only predicted, so a claim may not fit it.
        let may_not_help = has_timed_out || unmodelled.is_some() || pod.claims.is_some();
        let is_given_up = (self.history.scale_up_attempts).are_used_up(&pod.uid, may_not_help, now);
        // The scheduler did not use that node for this pod, so its removal calls for no new one.
        let ignores_removal = has_timed_out && !self.history.removals.is_empty();
        if node.is_some() || ignores_removal {
            self.history.fits_since.insert(pod.uid.clone(), since);
        }
        let delay = (pod.constraints.scale_up_delay.unwrap_or_default())
            .max(self.cluster.config.new_pod_delay);
        match node {
            Some(node) if has_timed_out => {
                return Err(NoScaleUpReason::FitsExistingNode(
                    node.name.clone(),
                    unmodelled,
                ));
            }
            Some(node) => {
                let arrived = self.boots.get(&node.uid);
                self.pending.awaits_scheduler |=
                    arrived.is_some_and(|at| now < *at + SCHEDULER_TIMEOUT);
            }
            None if ignores_removal => {}
            None if input.time.since(pod.created) < delay => {
                return Err(NoScaleUpReason::Delayed(delay));
            }
            None if is_given_up => {
                return Err(NoScaleUpReason::ScaleUpsDidNotHelp);
            }
            None => self.pending.without_room.push(pod.clone()),
        }
        Ok(())
    }
}
