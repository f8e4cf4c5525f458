//! Tells how each Machine of one group is doing, and whether the group may grow.

use std::{cmp::Reverse, collections::HashMap, sync::Arc, time::Duration};

use super::{Member, Pool, State, count, link::Linked};
use crate::{
    model::{
        Uid,
        node_group::{Machine, Marker, NodeGroup, TO_BE_DELETED},
    },
    policy::nodes::{
        Facts, Host, Memory,
        facts::is_doomed,
        memory::{Arrival, GroupMemory, Shortage},
        plan::{Failure, Trouble},
        template::{Sample, is_starting, template},
    },
};

/// How many nodes in a row may fail to turn Ready before their group gets no more.
const DUDS: usize = 3;

pub struct Tally<'a, 'm> {
    pub facts: &'a Facts,
    pub group: &'a Arc<NodeGroup>,
    /// As of the last plan.
    pub arrivals: &'m HashMap<Uid, Arrival>,
    pub provision_time: Duration,
}

impl<'a> Tally<'a, '_> {
    pub fn pool(
        &self,
        machines: Vec<Linked<'a>>,
        own: &mut GroupMemory,
        memory: &mut Memory,
    ) -> Pool<'a> {
        let (group, now) = (self.group, self.facts.now);
        let live = count(machines.iter().filter(|it| !it.machine.is_deleting));
        let mut members = self.members(machines, live > group.replicas, memory);
        let is_overdue = self.is_overdue(&members, own);
        let waiting = members.iter_mut().filter(|it| it.state == State::Booting);
        for member in waiting.filter(|it| is_overdue && it.host.is_none()) {
            member.state = state_without_node(member.machine);
        }
        let unfilled = if is_overdue {
            group.replicas.saturating_sub(live)
        } else {
            0
        };
        let failures = members.iter().filter_map(|it| self.note(it, memory));
        let timed_out = (unfilled > 0).then_some(Failure::TimedOut(self.provision_time));
        if (failures.last().or(timed_out)).is_some_and(|failure| own.fail(failure, now)) {
            // Those pods have not had the nodes that were ordered for them.
            memory.doubts.clear();
        }

        let up = members.iter().filter(|it| it.state == State::Up);
        let up: Vec<_> = up.filter_map(|it| it.host).collect();
        let kept = own.sample.take().filter(|it| it.still_describes(group));
        own.sample = Sample::of(group, &up).or(kept);
        let template = template(group, own.sample.as_ref(), self.facts);
        let left_alone = self.reason_to_leave_alone(&members);
        let terms = group.terms().filter(|_| left_alone.is_none());
        let upcoming = (group.replicas).saturating_sub(count(accounted_for(&members)) + unfilled);
        let has_duds = self.has_only_duds_lately(&members);
        Pool {
            trouble: (left_alone.or_else(|| own.backed_off(now)))
                .or(has_duds.then_some(Trouble::NeverReady))
                .or(template.is_none().then_some(Trouble::NoTemplate)),
            upcoming: if terms.is_some() { upcoming } else { 0 },
            is_settled: live + unfilled == group.replicas
                && members.iter().all(|it| it.state != State::Leaving)
                && !self.is_rolling_out(),
            provision_time: self.provision_time,
            group,
            members,
            terms,
            template,
            unfilled,
        }
    }

    /// The newest first.
    fn members(
        &self,
        mut machines: Vec<Linked<'a>>,
        is_outnumbered: bool,
        memory: &Memory,
    ) -> Vec<Member<'a>> {
        machines.sort_by_key(|it| Reverse(it.machine.created));
        let nodes = machines.iter().filter_map(|it| Some(&it.host?.node));
        let elder = nodes.rev().find(|it| it.is_ready());
        let member = |Linked { machine, host }: Linked<'a>| {
            let node = host.map(|it| &*it.node);
            let is_begun = machine.marked_by == Some(Marker::Plimsoll)
                || node.is_some_and(|it| it.has_taint(TO_BE_DELETED));
            let is_carried_on = node.is_some_and(|it| memory.removals.contains_key(&it.uid));
            let may_be_booting =
                !(self.had_arrived(machine) || self.is_old(machine) || node.is_some_and(is_doomed));
            let is_starting = |it| is_starting(it, self.group, elder.map_or(it, |elder| elder));
            let state = match node {
                _ if machine.is_deleting => State::Leaving,
                _ if machine.marked_by.is_some() && is_outnumbered => State::Leaving,
                _ if is_begun && !is_carried_on => State::Stranded,
                None if machine.failure.is_some() || !may_be_booting => state_without_node(machine),
                Some(it) if it.is_ready() && !(may_be_booting && is_starting(it)) => State::Up,
                _ if may_be_booting => State::Booting,
                _ => State::Unready,
            };
            Member {
                machine,
                host,
                state,
            }
        };
        machines.into_iter().map(member).collect()
    }

    /// A health check may replace each Machine before its own time is up, so the group has a
    /// timer too.
    fn is_overdue(&self, members: &[Member<'_>], own: &mut GroupMemory) -> bool {
        let (size, now) = (self.group.replicas, self.facts.now);
        let is_new = |it: &Member<'_>| it.state == State::Up && !self.had_arrived(it.machine);
        let has_progress = members.iter().any(is_new);
        let kept = own.shortage.filter(|it| it.size == size && !has_progress);
        let has_come = |it: &&Member<'_>| it.host.is_some() || it.state == State::Unready;
        let is_short = count(members.iter().filter(has_come)) < size && !self.group.is_paused;
        own.shortage = is_short.then(|| kept.unwrap_or(Shortage { size, since: now }));
        (own.shortage).is_some_and(|it| now >= it.since + self.provision_time)
    }

    /// Records how the boot has gone, and returns the failure if this is news of one.
    fn note(&self, member: &Member<'_>, memory: &mut Memory) -> Option<Failure> {
        let Member { machine, state, .. } = member;
        let before = self.arrivals.get(&machine.uid).copied();
        let (arrival, has_failed) = match (state, before) {
            (_, Some(at @ Arrival::At(_))) => (at, false),
            // A node that is only up because its time is over has not become what was ordered.
            (State::Up, _) => (
                Arrival::At(self.facts.now),
                before == Some(Arrival::Awaited) && self.is_old(machine),
            ),
            (State::Booting, _) => (Arrival::Awaited, false),
            (State::Lost, _) => (Arrival::Never, before != Some(Arrival::Never)),
            (State::Unready, _) => (Arrival::Never, before == Some(Arrival::Awaited)),
            (State::Stranded | State::Leaving, _) => (before?, false),
        };
        memory.arrivals.insert(machine.uid.clone(), arrival);
        let timed_out = Failure::TimedOut(self.provision_time);
        has_failed.then(|| machine.failure.clone().map_or(timed_out, Failure::Machine))
    }

    fn reason_to_leave_alone(&self, members: &[Member<'_>]) -> Option<Trouble> {
        let is_elsewhere = |it: &Member<'_>| {
            it.state == State::Unready
                && it.machine.failure.is_none()
                && !self.had_arrived(it.machine)
        };
        if let Err(mistake) = &self.group.terms {
            Some(Trouble::Invalid(mistake.clone()))
        } else if self.group.is_paused {
            Some(Trouble::Paused)
        } else {
            (members.iter().all(|it| it.host.is_none()) && members.iter().any(is_elsewhere))
                .then_some(Trouble::Foreign)
        }
    }

    /// Such nodes are not removed, so ordering more after each back-off would fill the group.
    fn has_only_duds_lately(&self, newest_first: &[Member<'_>]) -> bool {
        let is_dud = |it: &&Member<'_>| {
            let in_time = it.machine.created + self.provision_time;
            let was_never_ready =
                |host: &Host| host.node.readiness.is_none_or(|it| it.since <= in_time);
            it.state == State::Unready && it.host.is_some_and(was_never_ready)
        };
        let staying = newest_first.iter().filter(|it| it.state != State::Leaving);
        staying.take_while(is_dud).count() >= DUDS
    }

    fn is_rolling_out(&self) -> bool {
        let all = self.facts.sets.iter();
        let mut sets = all.filter(|it| it.group.as_ref() == Some(&self.group.uid));
        let newest = sets.clone().map(|it| it.revision).max();
        sets.any(|it| it.is_in_use && Some(it.revision) != newest)
    }

    /// As of the last plan.
    fn had_arrived(&self, machine: &Machine) -> bool {
        matches!(self.arrivals.get(&machine.uid), Some(Arrival::At(_)))
    }

    fn is_old(&self, machine: &Machine) -> bool {
        self.facts.time.since(machine.created) >= self.provision_time
    }
}

/// A Machine that has had a node is not Plimsoll's to give up on.
fn state_without_node(machine: &Machine) -> State {
    match machine.node {
        Some(_) => State::Unready,
        None => State::Lost,
    }
}

/// Those that will bring no more room than they have.
fn accounted_for<'m, 'a>(members: &'m [Member<'a>]) -> impl Iterator<Item = &'m Member<'a>> {
    members.iter().filter(|it| match it.state {
        State::Up | State::Unready | State::Lost => true,
        State::Stranded => it.host.is_none(),
        State::Booting | State::Leaving => false,
    })
}
