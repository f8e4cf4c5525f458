//! Packs pods onto nodes, largest first, and picks the groups whose nodes waste least.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use super::first_fit::{FirstFitNodes, are_equivalent_pods};
use crate::{
    model::{Pod, Resources, node_group::Fraction, scaling::Replicas},
    policy::placement::NodeInfo,
};

/// Pods that need devices come first. The sort is stable, so that replicas stay next to each other.
pub fn sort_largest_first(pods: &mut [Arc<Pod>]) {
    // A core counts as much as 4 GiB, as on a general-purpose machine.
    const BYTES_PER_MILLICORE: u64 = (4 << 30) / 1000;
    pods.sort_by_key(|pod| {
        let requests = &pod.constraints.requests;
        let cpu = requests.cpu.0.unsigned_abs();
        let size = cpu.saturating_add(requests.memory.0 / BYTES_PER_MILLICORE);
        Reverse((requests.extended_names().count(), size))
    });
}

/// One group's node template, its upcoming nodes, and how many more it may add.
#[derive(Clone, Copy)]
pub struct ExpansionOption<'a> {
    pub template: &'a NodeInfo,
    pub upcoming: Replicas,
    pub headroom: Replicas,
}

pub struct PackingResult {
    /// There is one for each `ExpansionOption`.
    pub increases: Vec<GroupIncrease>,
    pub unplaced: Vec<Arc<Pod>>,
}

/// New nodes of one group, and the pods that they are for.
#[derive(Clone, Default)]
pub struct GroupIncrease {
    pub nodes: Replicas,
    pub pods: Vec<Arc<Pod>>,
}

/// The result is stable: the next plan, which packs the same pods onto these nodes, adds no more.
pub fn estimate_new_nodes(pods: &[Arc<Pod>], options: &[ExpansionOption<'_>]) -> PackingResult {
    let mut options = options.to_vec();
    let mut whole = pack_with_upcoming_nodes(pods, &options);
    let mut last: Vec<_> = whole.increases.iter().map(|it| it.nodes).collect();
    // This ends because each round uses up headroom. The second round seldom adds anything.
    while last.iter().any(|nodes| *nodes > 0) {
        for (option, nodes) in options.iter_mut().zip(&last) {
            option.upcoming += nodes;
            option.headroom -= nodes;
        }
        let more = pack_with_upcoming_nodes(pods, &options);
        last = more.increases.iter().map(|it| it.nodes).collect();
        for (increase, added) in whole.increases.iter_mut().zip(more.increases) {
            if increase.nodes == 0 {
                increase.pods = added.pods;
            }
            increase.nodes += added.nodes;
        }
        whole.unplaced = more.unplaced;
    }
    whole
}

/// Fills the upcoming nodes, smallest first, and then adds new ones.
///
/// In that order, the nodes of an earlier scale-up may not hold the very pods that they were added
/// for. So the pods are also packed from scratch, and the result with fewer nodes wins.
fn pack_with_upcoming_nodes(pods: &[Arc<Pod>], options: &[ExpansionOption<'_>]) -> PackingResult {
    let copies = |it: &ExpansionOption<'_>| {
        let useful = pods.len().min(it.upcoming as usize);
        vec![it.template.clone(); useful]
    };
    let mut upcoming: Vec<_> = options.iter().flat_map(copies).collect();
    upcoming.sort_by_key(|it| (it.free().cpu, it.free().memory));
    let on_top = pack_least_waste(pods, options, upcoming);
    if on_top.new_node_count() == 0 || options.iter().all(|it| it.upcoming == 0) {
        return on_top;
    }
    let total_headroom = |it: &ExpansionOption<'_>| it.upcoming.saturating_add(it.headroom);
    let all: Vec<_> = (options.iter())
        .map(|it| ExpansionOption {
            headroom: total_headroom(it),
            ..*it
        })
        .collect();
    let mut afresh = pack_least_waste(pods, &all, Vec::new());
    for (increase, option) in afresh.increases.iter_mut().zip(options) {
        increase.nodes = increase.nodes.saturating_sub(option.upcoming);
    }
    std::cmp::min_by_key(on_top, afresh, |it| {
        (it.unplaced.len(), it.new_node_count())
    })
}

impl PackingResult {
    fn new_node_count(&self) -> Replicas {
        self.increases.iter().map(|it| it.nodes).sum()
    }
}

/// The pods that fit the fewest groups are placed first, and the others use what they leave.
fn pack_least_waste(
    pods: &[Arc<Pod>],
    options: &[ExpansionOption<'_>],
    open: Vec<NodeInfo>,
) -> PackingResult {
    let mut classes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for alike in pods.chunk_by(|one, other| are_equivalent_pods(one, other)) {
        let can_take = |at: &usize| options[*at].template.fits(&alike[0]);
        let groups: Vec<_> = (0..options.len()).filter(can_take).collect();
        (classes.entry((groups.len(), groups)).or_default()).extend_from_slice(alike);
    }
    let mut open = FirstFitNodes::new(open);
    let mut packing = PackingResult {
        increases: vec![GroupIncrease::default(); options.len()],
        unplaced: Vec::new(),
    };
    for ((_, groups), mut pods) in classes {
        pods.retain(|pod| open.place_pod(pod).is_none());
        while !pods.is_empty() {
            let simulations = groups.iter().filter_map(|&at| {
                let limit = options[at].headroom - packing.increases[at].nodes;
                (limit > 0).then(|| (at, GroupSimulation::run(options[at].template, limit, &pods)))
            });
            let Some((at, best)) =
                simulations.min_by_key(|(_, it)| (it.wasted_fraction(), it.node_count))
            else {
                break;
            };
            packing.increases[at].nodes += best.node_count;
            packing.increases[at].pods.extend(best.placed);
            open.append(best.new_nodes);
            pods = best.unplaced;
        }
        packing.unplaced.extend(pods);
    }
    packing
}

/// The result of placing pods on new nodes of one group.
#[derive(Default)]
struct GroupSimulation {
    new_nodes: FirstFitNodes,
    node_count: Replicas,
    placed: Vec<Arc<Pod>>,
    unplaced: Vec<Arc<Pod>>,
}

impl GroupSimulation {
    /// Each of the pods must fit an empty node.
    fn run(template: &NodeInfo, limit: Replicas, pods: &[Arc<Pod>]) -> Self {
        let mut simulation = Self::default();
        for pod in pods {
            let mut is_placed = simulation.new_nodes.place_pod(pod).is_some();
            if !is_placed && simulation.node_count < limit {
                simulation.node_count += 1;
                simulation.new_nodes.push(template.clone());
                is_placed = simulation.new_nodes.place_pod(pod).is_some();
            }
            let list = if is_placed {
                &mut simulation.placed
            } else {
                &mut simulation.unplaced
            };
            list.push(pod.clone());
        }
        simulation
    }

    /// The sum of the unused fractions of CPU, memory and each kind of device.
    fn wasted_fraction(&self) -> Fraction {
        let nodes = self.new_nodes.nodes();
        let free: Resources = nodes.iter().map(NodeInfo::free).sum();
        let all: Resources = nodes.iter().map(|it| &it.node().allocatable).sum();
        let devices = all
            .extended_names()
            .map(|it| Fraction::from_milli(free.scalar(it), all.scalar(it)));
        let memory = Fraction::from_bytes(free.memory, all.memory);
        devices
            .chain([Fraction::from_milli(free.cpu, all.cpu), memory])
            .sum()
    }
}
