//! Finds the first of many nodes that has room for a pod, without looking at each.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use crate::{
    model::{Bytes, Milli, Node, Pod, Resources, Uid},
    policy::placement::Room,
};

/// How many full rooms a search passes over in one step.
const BLOCK: usize = 32;

/// Nodes that are filled in order.
#[derive(Default)]
pub struct Shelf {
    rooms: Vec<Room>,
    /// The last pod, and how many rooms refused it. Rooms only get fuller, so they would refuse
    /// its replicas too.
    last: Option<(Arc<Pod>, usize)>,
    /// One for each whole block of rooms.
    ceilings: Vec<Ceiling>,
}

/// The most that any room of a block had free when the block last refused a pod.
#[derive(Clone, Copy, Default)]
struct Ceiling {
    cpu: Milli,
    memory: Bytes,
}

impl Ceiling {
    const UNKNOWN: Self = Self {
        cpu: Milli(i64::MAX),
        memory: Bytes(u64::MAX),
    };

    fn of(rooms: &[Room]) -> Self {
        let raise = |most: Self, free: &Resources| Self {
            cpu: most.cpu.max(free.cpu),
            memory: most.memory.max(free.memory),
        };
        rooms.iter().map(Room::free).fold(Self::default(), raise)
    }

    fn is_below(self, requests: &Resources) -> bool {
        self.cpu < requests.cpu || self.memory < requests.memory
    }
}

impl Shelf {
    pub fn new(rooms: Vec<Room>) -> Self {
        Self {
            rooms,
            ..Self::default()
        }
    }

    pub fn rooms(&self) -> &[Room] {
        &self.rooms
    }

    pub fn push(&mut self, room: Room) {
        self.rooms.push(room);
    }

    pub fn append(&mut self, other: Self) {
        self.rooms.extend(other.rooms);
    }

    pub fn place(&mut self, pod: &Arc<Pod>) -> Option<&Room> {
        let at = self.find(pod)?;
        self.rooms[at].place(pod.clone());
        Some(&self.rooms[at])
    }

    /// Removes `node` and places all of `pods`, or does neither. Returns the nodes that took them.
    pub fn move_off(&mut self, node: &Node, pods: &[Arc<Pod>]) -> Result<Vec<Uid>, Arc<Pod>> {
        let own = self.rooms.iter().position(|it| it.node().uid == node.uid);
        let own = own.map(|at| (at, self.rooms.remove(at)));
        let mut untouched = BTreeMap::new();
        self.forget();
        for pod in pods {
            let Some(at) = self.find(pod) else {
                for (at, room) in untouched {
                    self.rooms[at] = room;
                }
                if let Some((at, room)) = own {
                    self.rooms.insert(at, room);
                }
                self.forget();
                return Err(pod.clone());
            };
            if let Entry::Vacant(entry) = untouched.entry(at) {
                entry.insert(self.rooms[at].clone());
            }
            self.rooms[at].place(pod.clone());
        }
        Ok((untouched.values().map(|it| it.node().uid.clone())).collect())
    }

    fn find(&mut self, pod: &Arc<Pod>) -> Option<usize> {
        let last = self.last.take().filter(|(last, _)| are_alike(last, pod));
        let first = last.map_or(0, |(_, refusals)| refusals);
        let mut blocks = first / BLOCK..self.rooms.len().div_ceil(BLOCK);
        self.ceilings
            .resize(self.rooms.len() / BLOCK, Ceiling::UNKNOWN);
        let at = blocks.find_map(|block| self.find_in(block, first, pod));
        self.last = Some((pod.clone(), at.unwrap_or(self.rooms.len())));
        at
    }

    fn find_in(&mut self, block: usize, first: usize, pod: &Pod) -> Option<usize> {
        if (self.ceilings.get(block)).is_some_and(|it| it.is_below(&pod.needs.requests)) {
            return None;
        }
        let all = block * BLOCK..self.rooms.len().min((block + 1) * BLOCK);
        let at = (all.start.max(first)..all.end).find(|at| self.rooms[*at].fits(pod));
        if let (None, Some(ceiling)) = (at, self.ceilings.get_mut(block)) {
            *ceiling = Ceiling::of(&self.rooms[all]);
        }
        at
    }

    /// For when rooms have moved, or have more free than they had.
    fn forget(&mut self) {
        self.last = None;
        self.ceilings.clear();
    }
}

pub fn are_alike(one: &Pod, other: &Pod) -> bool {
    one.needs == other.needs && (&one.namespace, &one.labels) == (&other.namespace, &other.labels)
}
