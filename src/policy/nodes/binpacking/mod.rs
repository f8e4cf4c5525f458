//! Works out how many nodes each group must add for the pods that fit nowhere.

mod input;
mod pass;
mod self_affinity;

use std::{cmp::Reverse, sync::Arc};

pub use self::input::{ExpansionOption, PackingInput, UnplacedPods};
use self::{
    input::EquivalentPods,
    pass::{BinpackingPass, BinpackingPassResult},
    self_affinity::take_pods_without_known_domain,
};
use crate::{
    model::{Pod, scaling::Replicas},
    policy::placement::{ClusterSnapshot, are_equivalent_pods},
};

/// Pods that need devices come first. The sort is stable, so that replicas stay next to each other.
pub fn sort_largest_first(pods: &mut [Arc<Pod>]) {
    // A core counts as much as 4 GiB, as on a general-purpose machine.
    const BYTES_PER_MILLICORE: u64 = (4 << 30) / 1000;
    pods.sort_by_key(|pod| {
        let requests = &pod.constraints.requests;
        let cpu = requests.cpu.0.unsigned_abs();
        let size = cpu.saturating_add(requests.memory.0 / BYTES_PER_MILLICORE);
        let claims = pod.claims.as_ref().map_or(0, |it| it.devices.len());
        Reverse((requests.extended_names().count() + claims, size))
    });
}

pub struct PackingResult<'a> {
    /// There is one for each `ExpansionOption`.
    pub increases: Vec<GroupIncrease>,
    /// Each pod that has a place, with the option whose node that is. A pod has none if
    /// it waits only for other pods to be placed.
    pub placed: Vec<(Arc<Pod>, Option<usize>)>,
    pub unplaced: Vec<UnplacedPods<'a>>,
}

/// New nodes of one group, and the pods that they are for.
#[derive(Clone, Default)]
pub struct GroupIncrease {
    pub nodes: Replicas,
    pub pods: Vec<Arc<Pod>>,
}

/// The snapshot is left as it was.
pub fn estimate_new_nodes<'a>(
    snapshot: &mut ClusterSnapshot<'_>,
    input: PackingInput<'a>,
) -> PackingResult<'a> {
    let mut classes = group_equivalent_pods(snapshot, &input);
    let for_all = pack_until_stable(snapshot, input.clone(), &classes);
    let is_growing = |at: usize| input.options[at].upcoming + for_all.increases[at].nodes > 0;
    let deferred =
        take_pods_without_known_domain(snapshot, &mut classes, &input.options, is_growing);
    if deferred.is_empty() {
        return for_all;
    }
    let mut result = pack_until_stable(snapshot, input, &classes);
    (result.placed).extend(deferred.into_iter().map(|it| (it.clone(), None)));
    result
}

/// The next plan, which packs the same pods onto these nodes, adds no more.
fn pack_until_stable<'a, 's>(
    snapshot: &mut ClusterSnapshot<'s>,
    mut input: PackingInput<'a>,
    classes: &[EquivalentPods<'a, 's>],
) -> PackingResult<'a> {
    let upcoming: Vec<_> = input.options.iter().map(|it| it.upcoming).collect();
    let last = add_nodes_until_enough(snapshot, &mut input, classes);
    let increase = |(at, (option, before)): (usize, (&ExpansionOption<'_>, Replicas))| {
        let on_own = last
            .placed
            .iter()
            .filter_map(|(pod, node)| Some((pod, node.filter(|it| it.option == at)?.ordinal)));
        let mut used: Vec<_> = on_own.clone().map(|(_, ordinal)| ordinal).collect();
        used.sort_unstable();
        used.dedup();
        // A node that the last round left empty is not ordered.
        let used = Replicas::try_from(used.len()).unwrap_or(Replicas::MAX);
        GroupIncrease {
            nodes: option.upcoming.min(used).saturating_sub(before),
            pods: (on_own
                .filter(|(_, it)| *it >= before)
                .map(|(pod, _)| pod.clone()))
            .collect(),
        }
    };
    PackingResult {
        increases: (input.options.iter().zip(upcoming).enumerate().map(increase)).collect(),
        placed: (last.placed.into_iter())
            .map(|(pod, node)| (pod, node.map(|it| it.option)))
            .collect(),
        unplaced: last.unplaced,
    }
}

fn group_equivalent_pods<'a, 's>(
    snapshot: &mut ClusterSnapshot<'s>,
    input: &PackingInput<'a>,
) -> Vec<EquivalentPods<'a, 's>> {
    let before = snapshot.checkpoint();
    let empty_nodes: Vec<_> = (input.options.iter())
        .map(|it| snapshot.add_node_from_template(it.template))
        .collect();
    let class = |pods: &'a [Arc<Pod>]| {
        let state = snapshot.pre_filter(&pods[0]).ok()?;
        let can_take = |at: &usize| snapshot.check_node_alone(&state, empty_nodes[*at]).is_ok();
        let options = (0..empty_nodes.len()).filter(can_take).collect();
        Some(EquivalentPods {
            pods,
            state,
            options,
        })
    };
    let mut classes: Vec<_> = (input
        .pods
        .chunk_by(|one, other| are_equivalent_pods(one, other)))
    .filter_map(class)
    .collect();
    snapshot.roll_back(before);
    // The pods that fit the fewest groups are placed first, and the others use what they leave.
    classes.sort_by(|a, b| (a.options.len(), &a.options).cmp(&(b.options.len(), &b.options)));
    classes
}

/// Adds nodes to the options' upcoming ones until the pods need no more, and returns the last pass.
///
/// A pass fills the upcoming nodes smallest first, and in that order the nodes of an earlier scale-up
/// may not hold the very pods that they were added for. So each pass competes with one from scratch.
fn add_nodes_until_enough<'a, 's>(
    snapshot: &mut ClusterSnapshot<'s>,
    input: &mut PackingInput<'a>,
    classes: &[EquivalentPods<'a, 's>],
) -> BinpackingPassResult<'a> {
    let from_scratch = BinpackingPass::pack(snapshot, &input.without_upcoming_nodes(), classes);
    if input.count_beyond_upcoming(&from_scratch.nodes) == 0 && from_scratch.unplaced.is_empty() {
        return from_scratch;
    }
    // A new node can be a new topology domain, which changes where the pods before it may go. So
    // they are packed again with all nodes there from the start. Each round uses up headroom.
    loop {
        let has_upcoming = input.options.iter().any(|it| it.upcoming > 0);
        let cost = |it: &BinpackingPassResult<'_>| {
            (
                Reverse(it.placed.len()),
                input.count_beyond_upcoming(&it.nodes),
            )
        };
        let is_better = |on_top: &BinpackingPassResult<'_>| {
            input.count_beyond_upcoming(&on_top.nodes) == 0
                || input.count_beyond_upcoming(&from_scratch.nodes) > input.total_headroom
                || cost(on_top) <= cost(&from_scratch)
        };
        let on_top = (has_upcoming.then(|| BinpackingPass::pack(snapshot, input, classes)))
            .filter(is_better);
        let nodes = &on_top.as_ref().unwrap_or(&from_scratch).nodes;
        if input.count_beyond_upcoming(nodes) == 0 {
            return on_top.unwrap_or(from_scratch);
        }
        input.raise_upcoming_to(nodes);
    }
}
