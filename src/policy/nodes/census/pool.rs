//! One node group with its Machines, and the state of each.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    model::{
        Name,
        node_group::{Machine, Marker, NodeGroup, Terms},
        scaling::Replicas,
    },
    policy::{
        nodes::{Host, Memory, memory::Arrival, plan::Trouble},
        placement::Room,
    },
};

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

pub struct Member<'a> {
    pub machine: &'a Arc<Machine>,
    pub host: Option<&'a Host>,
    pub state: State,
}

impl Member<'_> {
    pub fn arrived(&self, memory: &Memory) -> Option<Instant> {
        match memory.arrivals.get(&self.machine.uid)? {
            Arrival::At(at) => Some(*at),
            Arrival::Awaited | Arrival::Never => None,
        }
    }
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

pub fn count(items: impl Iterator) -> Replicas {
    items.count().try_into().unwrap_or(Replicas::MAX)
}
