//! The spare room on the nodes that are staying. What is promised here is not promised again.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use super::{
    Memory,
    census::{Census, State},
    facts::is_doomed,
    pack::largest_first,
    shelf::Shelf,
};
use crate::{
    model::{Node, Pod, Uid, node_group::TO_BE_DELETED},
    policy::placement::Room,
};

pub struct Ledger {
    /// The fullest first, so that the emptiest stay free to go.
    shelf: Shelf,
    counted_on: HashSet<Uid>,
}

impl Ledger {
    pub fn new(census: &Census<'_>, memory: &Memory) -> Self {
        let absent: HashSet<_> = (census.members())
            .filter(|(_, it)| it.state != State::Up)
            .filter_map(|(_, it)| Some(&it.host?.node.uid))
            .collect();
        let stays = |node: &Node| {
            node.is_ready()
                && !(is_doomed(node) || node.has_taint(TO_BE_DELETED))
                && !(absent.contains(&node.uid) || memory.removals.contains_key(&node.uid))
        };
        let hosts = census.facts.hosts.iter().filter(|it| stays(&it.node));
        let mut rooms: Vec<_> = hosts
            .map(|it| Room::new(it.node.clone(), it.pods.iter().cloned()))
            .collect();
        rooms.sort_by_cached_key(|room| Reverse(room.fullness()));
        Self {
            shelf: Shelf::new(rooms),
            counted_on: HashSet::new(),
        }
    }

    /// Takes room for the pod, and leaves the node free to go.
    pub fn pencil_in(&mut self, pod: &Arc<Pod>) -> Option<Arc<Node>> {
        self.shelf.place(pod).map(|room| room.node().clone())
    }

    pub fn promise(&mut self, pod: &Arc<Pod>) -> Option<Arc<Node>> {
        let node = self.pencil_in(pod)?;
        self.counted_on.insert(node.uid.clone());
        Some(node)
    }

    pub fn counts_on(&self, node: &Node) -> bool {
        self.counted_on.contains(&node.uid)
    }

    /// Takes the node out and promises room for all of `pods`. Or changes nothing, and returns a pod
    /// for which there is none.
    pub fn vacate(&mut self, node: &Node, mut pods: Vec<Arc<Pod>>) -> Result<(), Arc<Pod>> {
        largest_first(&mut pods);
        let destinations = self.shelf.move_off(node, &pods)?;
        self.counted_on.extend(destinations);
        Ok(())
    }
}
