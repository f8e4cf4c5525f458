//! Each group with its Machines and their nodes, and how they are doing.

mod link;
mod tally;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use self::{link::machines_by_group, tally::Tally};
use super::{Facts, Host, Memory, Plan, Remark, Rules, Size, memory::Arrival, plan::Trouble};
use crate::{
    model::{
        Name,
        node_group::{Machine, Marker, NodeGroup, Terms},
        scaling::Replicas,
    },
    policy::placement::Room,
};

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

impl<'a> Census<'a> {
    pub fn take(facts: &'a Facts, rules: &'a Rules, memory: &mut Memory) -> Self {
        let mut machines = machines_by_group(facts);
        let mut groups = std::mem::take(&mut memory.groups);
        let arrivals = std::mem::take(&mut memory.arrivals);
        let pool = |group: &'a Arc<NodeGroup>| {
            let mut own = groups.remove(&group.uid).unwrap_or_default();
            let machines = machines.remove(&group.uid).unwrap_or_default();
            let provision_time = group.terms().and_then(|it| it.provision_time);
            let tally = Tally {
                facts,
                group,
                arrivals: &arrivals,
                provision_time: provision_time.unwrap_or(rules.provision_time),
            };
            let pool = tally.pool(machines, &mut own, memory);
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

impl Member<'_> {
    pub fn arrived(&self, memory: &Memory) -> Option<Instant> {
        match memory.arrivals.get(&self.machine.uid)? {
            Arrival::At(at) => Some(*at),
            Arrival::Awaited | Arrival::Never => None,
        }
    }
}
