//! Links groups, Machines and nodes, and tells how each Machine is doing.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Facts, Host, Memory, Plan, Remark, Rules, Size,
    ledger::is_doomed,
    memory::{Arrival, GroupMemory},
    plan::{Failure, Trouble},
    template::{Sample, is_starting, template},
};
use crate::{
    model::{
        Name, Uid,
        node_group::{Machine, Marker, NodeGroup, TO_BE_DELETED, Terms},
        scaling::Replicas,
    },
    policy::placement::Room,
};

/// How many nodes in a row may fail to turn Ready before their group gets no more.
const DUDS: usize = 3;

pub struct Census<'a> {
    pub facts: &'a Facts,
    pub rules: &'a Rules,
    pub pools: Vec<Pool<'a>>,
}

/// A group with its Machines.
pub struct Pool<'a> {
    pub group: &'a Arc<NodeGroup>,
    pub members: Vec<Member<'a>>,
    /// `None` unless the group may be resized.
    pub terms: Option<&'a Terms>,
    pub template: Option<Room>,
    /// Why it may not grow.
    pub trouble: Option<Trouble>,
    pub upcoming: Replicas,
    /// Machines that were ordered, and were not even created in time.
    pub unfilled: Replicas,
    /// Whether a smaller size would remove exactly the marked Machines.
    pub is_settled: bool,
    pub provision_time: Duration,
}

pub struct Member<'a> {
    pub machine: &'a Arc<Machine>,
    pub host: Option<&'a Host>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Booting,
    Up,
    Unready,
    /// It has no node, and will not get one.
    Lost,
    /// Its removal was begun, and nothing carries that on.
    Stranded,
    /// Cluster API is deleting it, or is about to.
    Leaving,
}

/// Finds a Machine's node.
struct Hosts<'a> {
    by_name: HashMap<&'a Name, &'a Host>,
    by_provider_id: HashMap<&'a Name, &'a Host>,
}

impl<'a> Census<'a> {
    pub fn take(facts: &'a Facts, rules: &'a Rules, memory: &mut Memory) -> Self {
        let hosts = Hosts::new(&facts.hosts);
        let sets = facts.sets.iter();
        let owners: HashMap<_, _> =
            (sets.filter_map(|it| Some(((&it.namespace, &it.name), it.group.as_ref()?)))).collect();
        let mut machines: HashMap<&Uid, Vec<_>> = HashMap::new();
        for machine in &facts.machines {
            let set = machine.set.as_ref().map(|set| (&machine.namespace, set));
            if let Some(group) = set.and_then(|it| owners.get(&it)) {
                let linked = (machine, hosts.of(machine));
                machines.entry(group).or_default().push(linked);
            }
        }
        let mut groups = std::mem::take(&mut memory.groups);
        let arrivals = std::mem::take(&mut memory.arrivals);
        let pool = |group: &'a Arc<NodeGroup>| {
            let mut own = groups.remove(&group.uid).unwrap_or_default();
            let machines = machines.remove(&group.uid).unwrap_or_default();
            let provision_time = group.terms().and_then(|it| it.provision_time);
            let count = Count {
                facts,
                group,
                arrivals: &arrivals,
                provision_time: provision_time.unwrap_or(rules.provision_time),
            };
            let pool = count.pool(machines, &mut own, memory);
            memory.groups.insert(group.uid.clone(), own);
            pool
        };
        let pools = facts.groups.iter().map(pool).collect();
        Self {
            facts,
            rules,
            pools,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = (&Pool<'a>, &Member<'a>)> {
        (self.pools.iter()).flat_map(|pool| pool.members.iter().map(move |it| (pool, it)))
    }

    pub fn report(&self, plan: &mut Plan) {
        for pool in self.pools.iter().filter(|it| it.group.terms != Ok(None)) {
            let size = Size {
                ready: pool.count(State::Up),
                upcoming: pool.upcoming,
                unready: pool.count(State::Unready) + pool.count(State::Lost) + pool.unfilled,
                is_backed_off: matches!(pool.trouble, Some(Trouble::BackedOff(..))),
            };
            plan.sizes.push((pool.group.clone(), size));
            let trouble = pool.trouble.clone().filter(|it| *it != Trouble::Paused);
            (plan.remarks).extend(trouble.map(|it| Remark::Group(pool.group.clone(), it)));
        }
    }
}

impl Pool<'_> {
    pub fn count(&self, state: State) -> Replicas {
        count(self.members.iter().filter(|it| it.state == state))
    }

    /// A Machine that Cluster API would delete in place of the one that was drained.
    pub fn marked_by_another(&self) -> Option<&Name> {
        let is_marked = |it: &&Member<'_>| {
            it.machine.marked_by == Some(Marker::Other)
                && !matches!(it.state, State::Leaving | State::Lost)
        };
        self.members
            .iter()
            .find(is_marked)
            .map(|it| &it.machine.name)
    }

    /// By how many nodes it may grow now.
    pub fn headroom(&self) -> Replicas {
        let terms = self.terms.filter(|_| self.trouble.is_none());
        terms.map_or(0, |it| it.max.saturating_sub(self.group.replicas))
    }
}

pub fn count(items: impl Iterator) -> Replicas {
    items.count().try_into().unwrap_or(Replicas::MAX)
}

impl<'a> Hosts<'a> {
    fn new(hosts: &'a [Host]) -> Self {
        let with_id = |host: &'a Host| Some((host.node.provider_id.as_ref()?, host));
        Self {
            by_name: hosts.iter().map(|it| (&it.node.name, it)).collect(),
            by_provider_id: hosts.iter().filter_map(with_id).collect(),
        }
    }

    /// Another cluster may have a node of the same name, so the ids decide where there are two.
    fn of(&self, machine: &Machine) -> Option<&'a Host> {
        let id = machine.provider_id.as_ref();
        let by_name = || {
            let host = self.by_name.get(machine.node.as_ref()?);
            host.filter(|it| id.is_none() || it.node.provider_id.is_none())
        };
        (id.and_then(|it| self.by_provider_id.get(it))
            .or_else(by_name))
        .copied()
    }
}

/// The count of one group.
struct Count<'a, 'm> {
    facts: &'a Facts,
    group: &'a Arc<NodeGroup>,
    /// As of the last plan.
    arrivals: &'m HashMap<Uid, Arrival>,
    provision_time: Duration,
}

impl<'a> Count<'a, '_> {
    fn pool(
        &self,
        machines: Vec<(&'a Arc<Machine>, Option<&'a Host>)>,
        own: &mut GroupMemory,
        memory: &mut Memory,
    ) -> Pool<'a> {
        let (group, now) = (self.group, self.facts.now);
        let live = count(machines.iter().filter(|it| !it.0.is_deleting));
        let mut members = self.members(machines, live > group.replicas, memory);
        let is_overdue = self.is_overdue(&members, own);
        let waiting = members.iter_mut().filter(|it| it.state == State::Booting);
        for member in waiting.filter(|it| is_overdue && it.host.is_none()) {
            member.state = state_without_node(member.machine);
        }
        let unfilled = (group.replicas.saturating_sub(live)) * Replicas::from(is_overdue);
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
        Pool {
            trouble: (left_alone.or_else(|| own.backed_off(now)))
                .or(self
                    .has_only_duds_lately(&members)
                    .then_some(Trouble::NeverReady))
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
        mut machines: Vec<(&'a Arc<Machine>, Option<&'a Host>)>,
        is_outnumbered: bool,
        memory: &Memory,
    ) -> Vec<Member<'a>> {
        machines.sort_by_key(|it| std::cmp::Reverse(it.0.created));
        let nodes = machines.iter().filter_map(|it| Some(&it.1?.node));
        let elder = nodes.rev().find(|it| it.is_ready());
        let member = |(machine, host): (&'a Arc<Machine>, Option<&'a Host>)| {
            let node = host.map(|it| &*it.node);
            let is_begun = machine.marked_by == Some(Marker::Plimsoll)
                || node.is_some_and(|it| it.has_taint(TO_BE_DELETED));
            let is_carried_on = node.is_some_and(|it| memory.removals.contains_key(&it.uid));
            let has_arrived = matches!(self.arrivals.get(&machine.uid), Some(Arrival::At(_)));
            let may_be_booting =
                !(has_arrived || self.is_old(machine) || node.is_some_and(is_doomed));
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
        let is_new = |it: &Member<'_>| {
            it.state == State::Up
                && !matches!(self.arrivals.get(&it.machine.uid), Some(Arrival::At(_)))
        };
        let has_progress = members.iter().any(is_new);
        let kept = own.short.filter(|it| it.0 == size && !has_progress);
        let has_come = |it: &&Member<'_>| it.host.is_some() || it.state == State::Unready;
        let is_short = count(members.iter().filter(has_come)) < size && !self.group.is_paused;
        own.short = is_short.then(|| kept.unwrap_or((size, now)));
        (own.short).is_some_and(|(_, since)| now >= since + self.provision_time)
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
            let has_arrived = matches!(self.arrivals.get(&it.machine.uid), Some(Arrival::At(_)));
            it.state == State::Unready && it.machine.failure.is_none() && !has_arrived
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

impl Member<'_> {
    pub fn arrived(&self, memory: &Memory) -> Option<Instant> {
        match memory.arrivals.get(&self.machine.uid)? {
            Arrival::At(at) => Some(*at),
            Arrival::Awaited | Arrival::Never => None,
        }
    }
}
