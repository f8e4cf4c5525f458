//! The pods to pack, and the nodes that they may go to.

use std::sync::Arc;

use crate::{
    model::{Pod, scaling::Replicas},
    policy::{
        nodes::Expander,
        placement::{FirstFitNodes, NodeInfo, PreFilterState},
    },
};

/// One group's node template, its upcoming nodes, and how many more it may add.
#[derive(Clone)]
pub struct ExpansionOption<'a> {
    pub template: &'a NodeInfo,
    /// Its size without the upcoming nodes.
    pub present: Replicas,
    pub upcoming: Replicas,
    pub headroom: Replicas,
    pub priority: Option<i64>,
    /// The places of the options that it is balanced with, its own included.
    pub similar: Vec<usize>,
}

#[derive(Clone)]
pub struct PackingInput<'a> {
    /// The largest come first. Each has passed `pre_filter`.
    pub pods: &'a [Arc<Pod>],
    pub existing: &'a FirstFitNodes,
    pub options: Vec<ExpansionOption<'a>>,
    /// How many nodes all groups together may add.
    pub total_headroom: Replicas,
    pub expanders: &'a [Expander],
}

impl<'a> PackingInput<'a> {
    /// The same, as if the upcoming nodes were yet to be ordered.
    pub(super) fn without_upcoming_nodes(&self) -> Self {
        let upcoming = self.options.iter().map(|it| it.upcoming).sum();
        let without_upcoming = |it: &ExpansionOption<'a>| ExpansionOption {
            upcoming: 0,
            headroom: it.upcoming.saturating_add(it.headroom),
            ..it.clone()
        };
        Self {
            options: self.options.iter().map(without_upcoming).collect(),
            total_headroom: self.total_headroom.saturating_add(upcoming),
            ..*self
        }
    }

    /// `nodes` has a count for each option.
    pub(super) fn count_beyond_upcoming(&self, nodes: &[Replicas]) -> Replicas {
        let pairs = nodes.iter().zip(&self.options);
        pairs
            .map(|(nodes, it)| nodes.saturating_sub(it.upcoming))
            .sum()
    }

    pub(super) fn raise_upcoming_to(&mut self, nodes: &[Replicas]) {
        for (nodes, option) in nodes.iter().zip(&mut self.options) {
            let added = nodes.saturating_sub(option.upcoming);
            option.upcoming += added;
            option.headroom -= added;
            self.total_headroom -= added;
        }
    }
}

/// Equivalent pods that got no place.
pub struct UnplacedPods<'a> {
    pub pods: &'a [Arc<Pod>],
    /// For each option, why a new node would not take them once the other pods are placed.
    pub fit_errors: Vec<Option<String>>,
}

/// Pods that the filters treat alike.
pub struct EquivalentPods<'a, 's> {
    pub pods: &'a [Arc<Pod>],
    pub state: PreFilterState<'s>,
    /// The options whose empty node could take one, if the pods of other nodes allow.
    pub options: Vec<usize>,
}
