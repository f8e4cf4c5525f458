//! Places each pod once: on a node that has room, or on a new one of the best group that can take it.

use std::sync::Arc;

use foldhash::HashMap;

use super::input::{EquivalentPods, PackingInput, UnplacedPods};
use crate::{
    model::{Pod, scaling::Replicas},
    policy::{
        nodes::expander::{Expander, GroupEstimate, PodDemand},
        placement::{ClusterSnapshot, FirstFitNodes, NodeId},
    },
};

/// A pod may fit only once others are placed. This bounds how long such a chain can be in one plan.
const MAX_PASSES: usize = 4;

pub struct BinpackingPassResult<'a> {
    /// By option, its upcoming nodes included.
    pub nodes: Vec<Replicas>,
    /// A pod on an existing node has `None`.
    pub placed: Vec<(Arc<Pod>, Option<PlannedNode>)>,
    pub unplaced: Vec<UnplacedPods<'a>>,
}

/// An upcoming or a new node.
#[derive(Clone, Copy)]
pub struct PlannedNode {
    pub option: usize,
    /// Counts from 0 within the option, the upcoming nodes first.
    pub ordinal: Replicas,
}

pub struct BinpackingPass<'p, 'a, 's> {
    snapshot: &'p mut ClusterSnapshot<'s>,
    input: &'p PackingInput<'a>,
    classes: &'p [EquivalentPods<'a, 's>],
    /// By class, the pods that have no place yet.
    remaining: Vec<&'a [Arc<Pod>]>,
    existing: FirstFitNodes,
    planned: FirstFitNodes,
    planned_nodes: HashMap<NodeId, PlannedNode>,
    total_headroom: Replicas,
    packing: BinpackingPassResult<'a>,
}

impl<'p, 'a, 's> BinpackingPass<'p, 'a, 's> {
    /// The snapshot is left as it was.
    pub(super) fn pack(
        snapshot: &'p mut ClusterSnapshot<'s>,
        input: &'p PackingInput<'a>,
        classes: &'p [EquivalentPods<'a, 's>],
    ) -> BinpackingPassResult<'a> {
        let before = snapshot.checkpoint();
        let mut pass = Self {
            snapshot,
            input,
            classes,
            remaining: classes.iter().map(|it| it.pods).collect(),
            existing: input.existing.clone(),
            planned: FirstFitNodes::default(),
            planned_nodes: HashMap::default(),
            total_headroom: input.total_headroom,
            packing: BinpackingPassResult {
                nodes: input.options.iter().map(|it| it.upcoming).collect(),
                placed: Vec::new(),
                unplaced: Vec::new(),
            },
        };
        pass.add_upcoming_nodes();
        pass.place_in_passes();
        pass.explain_unplaced();
        pass.snapshot.roll_back(before);
        pass.packing
    }

    fn add_upcoming_nodes(&mut self) {
        let mut options: Vec<_> = self.input.options.iter().enumerate().collect();
        options.sort_by_key(|(_, it)| (it.template.free().cpu, it.template.free().memory));
        for (option, it) in options {
            for ordinal in (0..it.upcoming).take(self.input.pods.len()) {
                let id = self.snapshot.add_node_from_template(it.template);
                self.planned.push(id);
                self.planned_nodes
                    .insert(id, PlannedNode { option, ordinal });
            }
        }
    }

    fn place_in_passes(&mut self) {
        let classes = self.classes;
        let mut due: Vec<_> = (0..classes.len()).collect();
        for _ in 0..MAX_PASSES {
            let placed_before = self.packing.placed.len();
            for batch in due.chunk_by(|a, b| classes[*a].options == classes[*b].options) {
                self.place_batch(batch);
            }
            due.retain(|it| {
                !self.remaining[*it].is_empty() && depends_on_other_pods(&classes[*it])
            });
            if self.packing.placed.len() == placed_before {
                break;
            }
        }
    }

    /// All of these classes fit the same options.
    fn place_batch(&mut self, batch: &[usize]) {
        for &class in batch {
            while self.place_on_known_node(class) {}
        }
        let mut ranking = self.rank_options(batch);
        for (at, &class) in batch.iter().enumerate() {
            while !self.remaining[class].is_empty() {
                if self.place_on_known_node(class) {
                    continue;
                }
                let Some(option) = self.place_on_new_node(class, &ranking) else {
                    break;
                };
                if self.headroom(option) == 0 {
                    ranking = self.rank_options(&batch[at..]);
                }
            }
        }
    }

    fn place_on_known_node(&mut self, class: usize) -> bool {
        let pods = &self.classes[class];
        if self.remaining[class].is_empty() {
            return false;
        }
        // The existing nodes have refused the pod, and only other pods' places can change that.
        let existing = (depends_on_other_pods(pods))
            .then(|| self.existing.place_pod(self.snapshot, &pods.state))
            .flatten();
        let node = existing.or_else(|| self.planned.place_pod(self.snapshot, &pods.state));
        node.inspect(|it| self.record_placement(class, *it))
            .is_some()
    }

    /// Returns the option whose node was added.
    fn place_on_new_node(&mut self, class: usize, ranking: &[usize]) -> Option<usize> {
        let (pods, options) = (&self.classes[class], &self.input.options);
        let mut tried = Vec::new();
        for &best in ranking {
            let mut similar = options[best].similar.clone();
            similar.retain(|it| ranking.contains(it) && !tried.contains(it));
            similar.sort_by_key(|it| (options[*it].present + self.planned_count(*it), *it != best));
            for option in similar {
                let before = self.snapshot.checkpoint();
                let id = self
                    .snapshot
                    .add_node_from_template(options[option].template);
                if self.snapshot.check_fit(&pods.state, id).is_ok() {
                    self.snapshot.place_pod(&pods.state, id);
                    self.record_new_node(id, option);
                    self.record_placement(class, id);
                    return Some(option);
                }
                self.snapshot.roll_back(before);
                tried.push(option);
            }
        }
        None
    }

    /// The options that can add a node for these classes, the best first.
    fn rank_options(&self, batch: &[usize]) -> Vec<usize> {
        let demand = |class: &usize| PodDemand {
            pod: self.classes[*class].state.pod(),
            count: self.remaining[*class].len(),
            needs_devices: self.classes[*class].state.needs_devices(),
        };
        let mut demands: Vec<_> = batch.iter().map(demand).filter(|it| it.count > 0).collect();
        // The replicas of a `StatefulSet` are classes of their own, and must still be kept apart.
        demands.dedup_by(|next, first| {
            let is_replica = next.pod.constraints == first.pod.constraints;
            first.count += if is_replica { next.count } else { 0 };
            is_replica
        });
        let mut options = self.classes[batch[0]].options.clone();
        options.retain(|it| self.headroom(*it) > 0 && !demands.is_empty());
        if options.len() < 2 {
            return options;
        }
        let estimate = |at: usize| {
            let option = &self.input.options[at];
            let mut estimate = GroupEstimate::new(option.template, self.headroom(at), &demands);
            estimate.priority = option.priority;
            estimate.pods += self.pods_outside_batch(batch, at);
            (at, estimate)
        };
        let mut estimates: Vec<_> = options.into_iter().map(estimate).collect();
        estimates.sort_by(|(_, a), (_, b)| a.compare(b, self.input.expanders));
        estimates.into_iter().map(|(at, _)| at).collect()
    }

    /// `most-pods` prefers the group that can take the most of all pending pods.
    fn pods_outside_batch(&self, batch: &[usize], option: usize) -> usize {
        if !self.input.expanders.contains(&Expander::MostPods) {
            return 0;
        }
        let own = &self.classes[batch[0]].options;
        let others =
            (self.classes.iter()).filter(|it| it.options != *own && it.options.contains(&option));
        others.map(|it| it.pods.len()).sum()
    }

    fn explain_unplaced(&mut self) {
        let left = || (self.classes.iter().zip(&self.remaining)).filter(|(_, it)| !it.is_empty());
        let mut errors = vec![Vec::new(); left().count()];
        for option in &self.input.options {
            let before = self.snapshot.checkpoint();
            let id = self.snapshot.add_node_from_template(option.template);
            for ((class, _), errors) in left().zip(&mut errors) {
                errors.push(
                    self.snapshot
                        .check_fit(&class.state, id)
                        .err()
                        .map(|it| it.to_string()),
                );
            }
            self.snapshot.roll_back(before);
        }
        let unplaced = left()
            .zip(errors)
            .map(|((_, &pods), fit_errors)| UnplacedPods { pods, fit_errors });
        self.packing.unplaced = unplaced.collect();
    }

    fn record_new_node(&mut self, id: NodeId, option: usize) {
        let ordinal = self.planned_count(option);
        self.planned.push(id);
        self.planned_nodes
            .insert(id, PlannedNode { option, ordinal });
        self.packing.nodes[option] += 1;
        self.total_headroom -= 1;
    }

    fn record_placement(&mut self, class: usize, node: NodeId) {
        if let Some(pod) = self.remaining[class].split_off_first() {
            (self.packing.placed).push((pod.clone(), self.planned_nodes.get(&node).copied()));
        }
    }

    fn planned_count(&self, option: usize) -> Replicas {
        self.packing.nodes[option]
    }

    fn headroom(&self, option: usize) -> Replicas {
        let it = &self.input.options[option];
        (it.headroom - (self.planned_count(option) - it.upcoming)).min(self.total_headroom)
    }
}

/// Whether placing another pod can make a node fit these.
fn depends_on_other_pods(pods: &EquivalentPods<'_, '_>) -> bool {
    let constraints = &pods.state.pod().constraints;
    !(constraints.spread.is_empty() && constraints.affinity.is_empty())
}
