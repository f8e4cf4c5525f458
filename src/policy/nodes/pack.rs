//! Packs pods onto nodes, largest first, and picks the groups whose nodes waste least.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::shelf::{Shelf, are_alike};
use crate::{
    model::{Pod, Resources, node_group::Share, scaling::Replicas},
    policy::placement::Room,
};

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
    /// One for each offer.
    pub orders: Vec<Order>,
    pub left: Vec<Arc<Pod>>,
}

/// New nodes of one group, and the pods that they are for.
#[derive(Clone, Default)]
pub struct Order {
    pub nodes: Replicas,
    pub pods: Vec<Arc<Pod>>,
}

/// An order that the next plan, which packs the same pods onto it, will find to be enough.
pub fn pack(pods: &[Arc<Pod>], offers: &[Offer<'_>]) -> Packing {
    let mut offers = offers.to_vec();
    let mut whole = top_up(pods, &offers);
    let mut last: Vec<_> = whole.orders.iter().map(|it| it.nodes).collect();
    // Ends, since each round takes headroom. The second seldom adds anything.
    while last.iter().any(|nodes| *nodes > 0) {
        for (offer, nodes) in offers.iter_mut().zip(&last) {
            offer.upcoming += nodes;
            offer.headroom -= nodes;
        }
        let more = top_up(pods, &offers);
        last = more.orders.iter().map(|it| it.nodes).collect();
        for (order, added) in whole.orders.iter_mut().zip(more.orders) {
            if order.nodes == 0 {
                order.pods = added.pods;
            }
            order.nodes += added.nodes;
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
    for (order, offer) in afresh.orders.iter_mut().zip(offers) {
        order.nodes = order.nodes.saturating_sub(offer.upcoming);
    }
    std::cmp::min_by_key(on_top, afresh, |it| (it.left.len(), it.nodes()))
}

impl Packing {
    fn nodes(&self) -> Replicas {
        self.orders.iter().map(|it| it.nodes).sum()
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
        orders: vec![Order::default(); offers.len()],
        left: Vec::new(),
    };
    for ((_, takers), mut pods) in classes {
        pods.retain(|pod| open.place(pod).is_none());
        while !pods.is_empty() {
            let trials = takers.iter().filter_map(|&at| {
                let limit = offers[at].headroom - packing.orders[at].nodes;
                (limit > 0).then(|| (at, Trial::run(offers[at].template, limit, &pods)))
            });
            let Some((at, best)) = trials.min_by_key(|(_, it)| (it.waste(), it.nodes)) else {
                break;
            };
            packing.orders[at].nodes += best.nodes;
            packing.orders[at].pods.extend(best.placed);
            open.append(best.shelf);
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
                trial.shelf.push(template.clone());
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
        let rooms = self.shelf.rooms();
        let free: Resources = rooms.iter().map(Room::free).sum();
        let all: Resources = rooms.iter().map(|it| &it.node().allocatable).sum();
        let devices = all
            .extended()
            .map(|it| Share::of(free.other(it), all.other(it)));
        let memory = Share::of_memory(free.memory, all.memory);
        devices.chain([Share::of(free.cpu, all.cpu), memory]).sum()
    }
}
