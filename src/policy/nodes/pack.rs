//! Packs pods onto nodes, largest first, and picks the groups whose nodes waste least.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use crate::{
    model::{Bytes, Milli, Node, Pod, Resources, Uid, node_group::Share, scaling::Replicas},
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
    /// For whole blocks of rooms: the most that any had free when the block last refused a pod.
    ceilings: Vec<(Milli, Bytes)>,
}

impl Shelf {
    pub fn new(rooms: Vec<Room>) -> Self {
        Self {
            rooms,
            ..Self::default()
        }
    }

    pub fn place(&mut self, pod: &Arc<Pod>) -> Option<&Room> {
        let at = self.find(pod)?;
        self.rooms[at].place(pod.clone());
        Some(&self.rooms[at])
    }

    /// Removes `node` and places all of `pods`, or does neither. Returns the nodes that took them.
    pub fn move_off<'p>(&mut self, node: &Node, pods: &'p [Arc<Pod>]) -> Result<Vec<Uid>, &'p Pod> {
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
                return Err(pod);
            };
            if let Entry::Vacant(entry) = untouched.entry(at) {
                entry.insert(self.rooms[at].clone());
            }
            self.rooms[at].place(pod.clone());
        }
        Ok((untouched.values().map(|it| it.node().uid.clone())).collect())
    }

    fn find(&mut self, pod: &Arc<Pod>) -> Option<usize> {
        let last = self.last.take().filter(|it| are_alike(&it.0, pod));
        let first = last.map_or(0, |it| it.1);
        let mut blocks = first / BLOCK..self.rooms.len().div_ceil(BLOCK);
        let unknown = (Milli(i64::MAX), Bytes(u64::MAX));
        self.ceilings.resize(self.rooms.len() / BLOCK, unknown);
        let at = blocks.find_map(|block| self.find_in(block, first, pod));
        self.last = Some((pod.clone(), at.unwrap_or(self.rooms.len())));
        at
    }

    fn find_in(&mut self, block: usize, first: usize, pod: &Pod) -> Option<usize> {
        let Resources { cpu, memory, .. } = pod.needs.requests;
        if (self.ceilings.get(block)).is_some_and(|most| cpu > most.0 || memory > most.1) {
            return None;
        }
        let all = block * BLOCK..self.rooms.len().min((block + 1) * BLOCK);
        let at = (all.start.max(first)..all.end).find(|at| self.rooms[*at].fits(pod));
        if let (None, Some(ceiling)) = (at, self.ceilings.get_mut(block)) {
            let free = self.rooms[all].iter().map(Room::free);
            *ceiling = free.fold(<_>::default(), |most: (Milli, Bytes), it| {
                (most.0.max(it.cpu), most.1.max(it.memory))
            });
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

/// Those that need devices come before all others. Stable, so that replicas stay side by side.
pub fn largest_first(pods: &mut [Arc<Pod>]) {
    // A core weighs as much as 4 GiB, as on a general-purpose machine.
    const BYTES_PER_MILLICORE: u64 = (4 << 30) / 1000;
    pods.sort_by_key(|pod| {
        let requests = &pod.needs.requests;
        let cpu = requests.cpu.0.unsigned_abs();
        let size = cpu.saturating_add(requests.memory.0 / BYTES_PER_MILLICORE);
        Reverse((requests.extended().count(), size))
    });
}

/// What one group has on its way, and may add.
#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub template: &'a Room,
    pub upcoming: Replicas,
    pub headroom: Replicas,
}

pub struct Packing {
    /// For each offer: the nodes to order, and the pods that they are for.
    pub orders: Vec<(Replicas, Vec<Arc<Pod>>)>,
    pub left: Vec<Arc<Pod>>,
}

/// An order that the next plan, which packs the same pods onto it, will find to be enough.
pub fn pack(pods: &[Arc<Pod>], offers: &[Offer<'_>]) -> Packing {
    let mut offers = offers.to_vec();
    let mut whole = top_up(pods, &offers);
    let mut last: Vec<_> = whole.orders.iter().map(|it| it.0).collect();
    // Ends, since each round takes headroom. The second seldom adds anything.
    while last.iter().any(|nodes| *nodes > 0) {
        for (offer, nodes) in offers.iter_mut().zip(&last) {
            offer.upcoming += nodes;
            offer.headroom -= nodes;
        }
        let more = top_up(pods, &offers);
        last = more.orders.iter().map(|it| it.0).collect();
        for (order, (nodes, pods)) in whole.orders.iter_mut().zip(more.orders) {
            if order.0 == 0 {
                order.1 = pods;
            }
            order.0 += nodes;
        }
        whole.left = more.left;
    }
    whole
}

/// Fills the upcoming nodes, the smallest first, and then orders more.
///
/// Filled like that, the nodes of an earlier order may not hold the very pods that they were
/// ordered for. So the pods are also packed as they were then, and the smaller order wins.
fn top_up(pods: &[Arc<Pod>], offers: &[Offer<'_>]) -> Packing {
    let copies = |it: &Offer<'_>| {
        let useful = pods.len().min(it.upcoming as usize);
        vec![it.template.clone(); useful]
    };
    let mut upcoming: Vec<_> = offers.iter().flat_map(copies).collect();
    upcoming.sort_by_key(|it| (it.free().cpu, it.free().memory));
    let on_top = fill(pods, offers, upcoming);
    if on_top.nodes() == 0 || offers.iter().all(|it| it.upcoming == 0) {
        return on_top;
    }
    let as_if_unordered = |it: &Offer<'_>| it.upcoming.saturating_add(it.headroom);
    let all: Vec<_> = (offers.iter())
        .map(|it| Offer {
            headroom: as_if_unordered(it),
            ..*it
        })
        .collect();
    let mut afresh = fill(pods, &all, Vec::new());
    for ((nodes, _), offer) in afresh.orders.iter_mut().zip(offers) {
        *nodes = nodes.saturating_sub(offer.upcoming);
    }
    std::cmp::min_by_key(on_top, afresh, |it| (it.left.len(), it.nodes()))
}

impl Packing {
    fn nodes(&self) -> Replicas {
        self.orders.iter().map(|it| it.0).sum()
    }
}

/// The pods with the fewest groups to choose from go first, and the others use what they leave.
fn fill(pods: &[Arc<Pod>], offers: &[Offer<'_>], open: Vec<Room>) -> Packing {
    let mut classes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for alike in pods.chunk_by(|one, other| are_alike(one, other)) {
        let can_take = |at: &usize| offers[*at].template.fits(&alike[0]);
        let takers: Vec<_> = (0..offers.len()).filter(can_take).collect();
        (classes.entry((takers.len(), takers)).or_default()).extend_from_slice(alike);
    }
    let mut open = Shelf::new(open);
    let mut packing = Packing {
        orders: vec![(0, Vec::new()); offers.len()],
        left: Vec::new(),
    };
    for ((_, takers), mut pods) in classes {
        pods.retain(|pod| open.place(pod).is_none());
        while !pods.is_empty() {
            let trials = takers.iter().filter_map(|&at| {
                let limit = offers[at].headroom - packing.orders[at].0;
                (limit > 0).then(|| (at, Trial::run(offers[at].template, limit, &pods)))
            });
            let Some((at, best)) = trials.min_by_key(|(_, it)| (it.waste(), it.nodes)) else {
                break;
            };
            packing.orders[at].0 += best.nodes;
            packing.orders[at].1.extend(best.placed);
            open.rooms.extend(best.shelf.rooms);
            pods = best.left;
        }
        packing.left.extend(pods);
    }
    packing
}

/// Pods on new nodes of one group.
#[derive(Default)]
struct Trial {
    shelf: Shelf,
    nodes: Replicas,
    placed: Vec<Arc<Pod>>,
    left: Vec<Arc<Pod>>,
}

impl Trial {
    /// Each of the pods fits an empty node.
    fn run(template: &Room, limit: Replicas, pods: &[Arc<Pod>]) -> Self {
        let mut trial = Self::default();
        for pod in pods {
            let mut is_placed = trial.shelf.place(pod).is_some();
            if !is_placed && trial.nodes < limit {
                trial.nodes += 1;
                trial.shelf.rooms.push(template.clone());
                is_placed = trial.shelf.place(pod).is_some();
            }
            let fate = if is_placed {
                &mut trial.placed
            } else {
                &mut trial.left
            };
            fate.push(pod.clone());
        }
        trial
    }

    /// The unused shares of CPU, memory and each kind of device, added up.
    fn waste(&self) -> Share {
        let rooms = &self.shelf.rooms;
        let free: Resources = rooms.iter().map(Room::free).sum();
        let all: Resources = rooms.iter().map(|it| &it.node().allocatable).sum();
        let devices = all
            .extended()
            .map(|it| Share::of(free.other(it), all.other(it)));
        let memory = Share::of_memory(free.memory, all.memory);
        devices.chain([Share::of(free.cpu, all.cpu), memory]).sum()
    }
}
