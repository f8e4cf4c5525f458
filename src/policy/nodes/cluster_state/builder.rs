//! Works out the phase of each Machine in one group, and whether the group may scale up.

use std::{cmp::Reverse, collections::HashMap, sync::Arc, time::Duration};

use super::{GroupState, MachinePhase, MachineState, count_u32, link::MachineWithNode};
use crate::{
    model::{
        Uid,
        node_group::{DeleteRequester, Machine, NodeGroup, TO_BE_DELETED_TAINT},
    },
    policy::nodes::{
        NodeScalingHistory, NodeScalingInput, NodeWithPods,
        history::{BootOutcome, GroupHistory, ProvisionTimer},
        input::is_node_terminating,
        plan::{ScaleUpBlocker, ScaleUpFailure},
        template::{TemplateSourceNode, is_node_initializing, template_node_info},
    },
};

/// After this many nodes in a row have failed to turn Ready, their group stops scaling up.
const MAX_NEVER_READY: usize = 3;

pub struct GroupStateBuilder<'a, 'm> {
    pub input: &'a NodeScalingInput,
    pub group: &'a Arc<NodeGroup>,
    /// The outcomes as of the previous plan.
    pub boots: &'m HashMap<Uid, BootOutcome>,
    pub provision_time: Duration,
}

impl<'a> GroupStateBuilder<'a, '_> {
    pub fn build(
        &self,
        machines: Vec<MachineWithNode<'a>>,
        own: &mut GroupHistory,
        history: &mut NodeScalingHistory,
    ) -> GroupState<'a> {
        let (group, now) = (self.group, self.input.now);
        let live = count_u32(machines.iter().filter(|it| !it.machine.is_deleting));
        let mut members = self.classify_machines(machines, live > group.replicas, history);
        let is_overdue = self.track_provision_timeout(&members, own);
        let waiting = members
            .iter_mut()
            .filter(|it| it.phase == MachinePhase::Booting);
        for member in waiting.filter(|it| is_overdue && it.node_info.is_none()) {
            member.phase = phase_without_node(member.machine);
        }
        let unfilled = if is_overdue {
            group.replicas.saturating_sub(live)
        } else {
            0
        };
        let failures = members
            .iter()
            .filter_map(|it| self.record_boot_outcome(it, history));
        let timed_out = (unfilled > 0).then_some(ScaleUpFailure::TimedOut(self.provision_time));
        if (failures.last().or(timed_out)).is_some_and(|failure| own.record_failure(failure, now)) {
            // The scale-ups for those pods delivered no nodes, so they do not count as attempts.
            history.scale_up_attempts.clear();
        }

        let up = members.iter().filter(|it| it.phase == MachinePhase::Ready);
        let up: Vec<_> = up.filter_map(|it| it.node_info).collect();
        let kept = own.sample.take().filter(|it| it.is_current_for(group));
        own.sample = TemplateSourceNode::from_group_nodes(group, &up).or(kept);
        let template = template_node_info(group, own.sample.as_ref(), self.input);
        let not_resizable = self.reason_not_to_resize(&members);
        let terms = group.options().filter(|_| not_resizable.is_none());
        let upcoming =
            (group.replicas).saturating_sub(count_u32(machines_not_upcoming(&members)) + unfilled);
        let is_never_ready = self.newest_machines_never_became_ready(&members);
        GroupState {
            blocker: (not_resizable.or_else(|| own.active_back_off(now)))
                .or(is_never_ready.then_some(ScaleUpBlocker::NeverReady))
                .or(template.is_none().then_some(ScaleUpBlocker::NoTemplate)),
            upcoming: if terms.is_some() { upcoming } else { 0 },
            is_stable: live + unfilled == group.replicas
                && members.iter().all(|it| it.phase != MachinePhase::Deleting)
                && !self.is_rolling_out(),
            provision_time: self.provision_time,
            group,
            machines: members,
            options: terms,
            template,
            never_created: unfilled,
        }
    }

    /// Returns the newest first.
    fn classify_machines(
        &self,
        mut machines: Vec<MachineWithNode<'a>>,
        has_surplus: bool,
        history: &NodeScalingHistory,
    ) -> Vec<MachineState<'a>> {
        machines.sort_by_key(|it| Reverse(it.machine.created));
        let nodes = machines.iter().filter_map(|it| Some(&it.node_info?.node));
        let peer = nodes.rev().find(|it| it.is_ready());
        let member = |MachineWithNode { machine, node_info }: MachineWithNode<'a>| {
            let node = node_info.map(|it| &*it.node);
            let is_begun = machine.delete_requester == Some(DeleteRequester::Plimsoll)
                || node.is_some_and(|it| it.has_taint(TO_BE_DELETED_TAINT));
            let is_continued = node.is_some_and(|it| history.removals.contains_key(&it.uid));
            let may_be_booting = !(self.had_booted(machine)
                || self.is_past_provision_time(machine)
                || node.is_some_and(is_node_terminating));
            let is_starting =
                |it| is_node_initializing(it, self.group, peer.map_or(it, |peer| peer));
            let state = match node {
                _ if machine.is_deleting => MachinePhase::Deleting,
                _ if machine.delete_requester.is_some() && has_surplus => MachinePhase::Deleting,
                _ if is_begun && !is_continued => MachinePhase::RemovalInterrupted,
                None if machine.failure.is_some() || !may_be_booting => phase_without_node(machine),
                Some(it) if it.is_ready() && !(may_be_booting && is_starting(it)) => {
                    MachinePhase::Ready
                }
                _ if may_be_booting => MachinePhase::Booting,
                _ => MachinePhase::Unready,
            };
            MachineState {
                machine,
                node_info,
                phase: state,
            }
        };
        machines.into_iter().map(member).collect()
    }

    /// Returns whether the group has timed out. It needs a timer of its own, because a
    /// `MachineHealthCheck` may replace each Machine before that Machine times out.
    fn track_provision_timeout(
        &self,
        members: &[MachineState<'_>],
        own: &mut GroupHistory,
    ) -> bool {
        let (size, now) = (self.group.replicas, self.input.now);
        let is_new =
            |it: &MachineState<'_>| it.phase == MachinePhase::Ready && !self.had_booted(it.machine);
        let has_progress = members.iter().any(is_new);
        let kept = own
            .provision_timer
            .filter(|it| it.size == size && !has_progress);
        let has_come =
            |it: &&MachineState<'_>| it.node_info.is_some() || it.phase == MachinePhase::Unready;
        let is_short = count_u32(members.iter().filter(has_come)) < size && !self.group.is_paused;
        own.provision_timer = is_short.then(|| kept.unwrap_or(ProvisionTimer { size, since: now }));
        (own.provision_timer).is_some_and(|it| now >= it.since + self.provision_time)
    }

    /// Returns the failure if the Machine has failed since the previous plan.
    fn record_boot_outcome(
        &self,
        member: &MachineState<'_>,
        history: &mut NodeScalingHistory,
    ) -> Option<ScaleUpFailure> {
        let MachineState {
            machine,
            phase: state,
            ..
        } = member;
        let before = self.boots.get(&machine.uid).copied();
        let (outcome, has_failed) = match (state, before) {
            (_, Some(at @ BootOutcome::ReadyAt(_))) => (at, false),
            // A node that counts as Ready only because its time is up never finished initializing.
            (MachinePhase::Ready, _) => (
                BootOutcome::ReadyAt(self.input.now),
                before == Some(BootOutcome::Pending) && self.is_past_provision_time(machine),
            ),
            (MachinePhase::Booting, _) => (BootOutcome::Pending, false),
            (MachinePhase::FailedToJoin, _) => {
                (BootOutcome::Failed, before != Some(BootOutcome::Failed))
            }
            (MachinePhase::Unready, _) => {
                (BootOutcome::Failed, before == Some(BootOutcome::Pending))
            }
            (MachinePhase::RemovalInterrupted | MachinePhase::Deleting, _) => (before?, false),
        };
        history.boots.insert(machine.uid.clone(), outcome);
        let timed_out = ScaleUpFailure::TimedOut(self.provision_time);
        has_failed.then(|| {
            machine
                .failure
                .clone()
                .map_or(timed_out, ScaleUpFailure::Machine)
        })
    }

    fn reason_not_to_resize(&self, members: &[MachineState<'_>]) -> Option<ScaleUpBlocker> {
        let is_elsewhere = |it: &MachineState<'_>| {
            it.phase == MachinePhase::Unready
                && it.machine.failure.is_none()
                && !self.had_booted(it.machine)
        };
        if let Err(error) = &self.group.options {
            Some(ScaleUpBlocker::Invalid(error.clone()))
        } else if self.group.is_paused {
            Some(ScaleUpBlocker::Paused)
        } else {
            (members.iter().all(|it| it.node_info.is_none()) && members.iter().any(is_elsewhere))
                .then_some(ScaleUpBlocker::OtherCluster)
        }
    }

    /// Such nodes are not removed, so scaling up again after each back-off would fill the group.
    fn newest_machines_never_became_ready(&self, newest_first: &[MachineState<'_>]) -> bool {
        let is_never_ready = |it: &&MachineState<'_>| {
            let in_time = it.machine.created + self.provision_time;
            let was_never_ready = |node_info: &NodeWithPods| {
                node_info
                    .node
                    .readiness
                    .is_none_or(|it| it.since <= in_time)
            };
            it.phase == MachinePhase::Unready && it.node_info.is_some_and(was_never_ready)
        };
        let staying = newest_first
            .iter()
            .filter(|it| it.phase != MachinePhase::Deleting);
        staying.take_while(is_never_ready).count() >= MAX_NEVER_READY
    }

    fn is_rolling_out(&self) -> bool {
        let all = self.input.machine_sets.iter();
        let mut sets = all.filter(|it| it.group.as_ref() == Some(&self.group.uid));
        let newest = sets.clone().map(|it| it.revision).max();
        sets.any(|it| it.is_in_use && Some(it.revision) != newest)
    }

    /// This is as of the previous plan.
    fn had_booted(&self, machine: &Machine) -> bool {
        matches!(self.boots.get(&machine.uid), Some(BootOutcome::ReadyAt(_)))
    }

    fn is_past_provision_time(&self, machine: &Machine) -> bool {
        self.input.time.since(machine.created) >= self.provision_time
    }
}

/// Plimsoll never deletes a Machine as failed if it has once had a node.
fn phase_without_node(machine: &Machine) -> MachinePhase {
    match machine.node {
        Some(_) => MachinePhase::Unready,
        None => MachinePhase::FailedToJoin,
    }
}

/// The Machines that will add no more capacity than they provide now.
fn machines_not_upcoming<'m, 'a>(
    members: &'m [MachineState<'a>],
) -> impl Iterator<Item = &'m MachineState<'a>> {
    members.iter().filter(|it| match it.phase {
        MachinePhase::Ready | MachinePhase::Unready | MachinePhase::FailedToJoin => true,
        MachinePhase::RemovalInterrupted => it.node_info.is_none(),
        MachinePhase::Booting | MachinePhase::Deleting => false,
    })
}
