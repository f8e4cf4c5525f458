//! Finds the first of many nodes that a pod fits on, without checking each of them.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use crate::{
    model::{Bytes, Milli, Node, Pod, Resources, Uid},
    policy::placement::NodeInfo,
};

/// A search skips this many full nodes in one step.
const BLOCK_SIZE: usize = 32;

/// Nodes that are filled in order.
#[derive(Default)]
pub struct FirstFitNodes {
    nodes: Vec<NodeInfo>,
    /// The last pod, and how many nodes it did not fit. Nodes only get fuller, so its replicas would
    /// not fit them either.
    last: Option<(Arc<Pod>, usize)>,
    /// There is one for each whole block of nodes.
    max_free: Vec<NodeChunkMaxFree>,
}

/// The most that any node of a block had free when a pod last failed to fit in the block.
#[derive(Clone, Copy, Default)]
struct NodeChunkMaxFree {
    cpu: Milli,
    memory: Bytes,
}

impl NodeChunkMaxFree {
    const UNKNOWN: Self = Self {
        cpu: Milli(i64::MAX),
        memory: Bytes(u64::MAX),
    };

    fn from_nodes(nodes: &[NodeInfo]) -> Self {
        let raise = |most: Self, free: &Resources| Self {
            cpu: most.cpu.max(free.cpu),
            memory: most.memory.max(free.memory),
        };
        nodes
            .iter()
            .map(NodeInfo::free)
            .fold(Self::default(), raise)
    }

    fn is_too_small_for(self, requests: &Resources) -> bool {
        self.cpu < requests.cpu || self.memory < requests.memory
    }
}

impl FirstFitNodes {
    pub fn new(rooms: Vec<NodeInfo>) -> Self {
        Self {
            nodes: rooms,
            ..Self::default()
        }
    }

    pub fn nodes(&self) -> &[NodeInfo] {
        &self.nodes
    }

    pub fn push(&mut self, info: NodeInfo) {
        self.nodes.push(info);
    }

    pub fn append(&mut self, other: Self) {
        self.nodes.extend(other.nodes);
    }

    pub fn place_pod(&mut self, pod: &Arc<Pod>) -> Option<&NodeInfo> {
        let at = self.find_first_fit(pod)?;
        self.nodes[at].add_pod(pod.clone());
        Some(&self.nodes[at])
    }

    /// Removes `node` and places all of `pods`, or does neither. Returns the nodes that took them.
    pub fn simulate_drain(&mut self, node: &Node, pods: &[Arc<Pod>]) -> Result<Vec<Uid>, Arc<Pod>> {
        let own = self.nodes.iter().position(|it| it.node().uid == node.uid);
        let own = own.map(|at| (at, self.nodes.remove(at)));
        let mut untouched = BTreeMap::new();
        self.clear_search_cache();
        for pod in pods {
            let Some(at) = self.find_first_fit(pod) else {
                for (at, info) in untouched {
                    self.nodes[at] = info;
                }
                if let Some((at, info)) = own {
                    self.nodes.insert(at, info);
                }
                self.clear_search_cache();
                return Err(pod.clone());
            };
            if let Entry::Vacant(entry) = untouched.entry(at) {
                entry.insert(self.nodes[at].clone());
            }
            self.nodes[at].add_pod(pod.clone());
        }
        Ok((untouched.values().map(|it| it.node().uid.clone())).collect())
    }

    fn find_first_fit(&mut self, pod: &Arc<Pod>) -> Option<usize> {
        let last = self
            .last
            .take()
            .filter(|(last, _)| are_equivalent_pods(last, pod));
        let first = last.map_or(0, |(_, refusals)| refusals);
        let mut blocks = first / BLOCK_SIZE..self.nodes.len().div_ceil(BLOCK_SIZE);
        self.max_free
            .resize(self.nodes.len() / BLOCK_SIZE, NodeChunkMaxFree::UNKNOWN);
        let at = blocks.find_map(|block| self.find_in_chunk(block, first, pod));
        self.last = Some((pod.clone(), at.unwrap_or(self.nodes.len())));
        at
    }

    fn find_in_chunk(&mut self, block: usize, first: usize, pod: &Pod) -> Option<usize> {
        if (self.max_free.get(block))
            .is_some_and(|it| it.is_too_small_for(&pod.constraints.requests))
        {
            return None;
        }
        let all = block * BLOCK_SIZE..self.nodes.len().min((block + 1) * BLOCK_SIZE);
        let at = (all.start.max(first)..all.end).find(|at| self.nodes[*at].fits(pod));
        if let (None, Some(max_free)) = (at, self.max_free.get_mut(block)) {
            *max_free = NodeChunkMaxFree::from_nodes(&self.nodes[all]);
        }
        at
    }

    /// This must be called when nodes have changed position, or have gained free capacity.
    fn clear_search_cache(&mut self) {
        self.last = None;
        self.max_free.clear();
    }
}

pub fn are_equivalent_pods(one: &Pod, other: &Pod) -> bool {
    one.constraints == other.constraints
        && (&one.namespace, &one.labels) == (&other.namespace, &other.labels)
}
