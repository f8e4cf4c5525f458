//! Finds the first node that a pod fits on, without checking every node for every pod.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    ClusterSnapshot, FitError, NodeId, PreFilterState,
    error::ExceededSkew,
    ids::{DomainId, KeyId},
    snapshot::RunId,
};
use crate::model::{Bytes, Milli, Pod, Resources};

/// Has a bit for each node of a chunk.
type ChunkMask = u64;

/// A search skips this many nodes in one step, if each is full or is ruled out already.
const CHUNK_SIZE: usize = ChunkMask::BITS as usize;

/// Nodes that are filled in order. It remembers which did not fit, so after a roll-back of the
/// snapshot it must be replaced by one from [`Self::retaining`] or by an earlier clone.
#[derive(Clone, Default)]
pub struct FirstFitNodes {
    nodes: Vec<NodeId>,
    /// There is one for each whole chunk. It is `None` until a search has gone through the chunk, and
    /// again once a pod is placed in it.
    max_free: Vec<Option<MaxFree>>,
    nodes_by_domain: HashMap<KeyId, NodesByDomain>,
    search: Option<NodeSearchProgress>,
}

/// The most that any of some nodes has free.
#[derive(Clone, Copy, Default)]
struct MaxFree {
    cpu: Milli,
    memory: Bytes,
}

/// If one node exceeds the skew, so does every node of its topology domain.
#[derive(Clone, Default)]
struct NodesByDomain {
    /// Each domain has the chunks that hold a node of it, in order.
    masks: HashMap<DomainId, SmallVec<[(usize, ChunkMask); 1]>>,
    nodes_seen: usize,
}

/// How far the search for one pod has come, from where its replicas go on. As they are placed, a node
/// that was refused stays refused, unless that was for its skew and the global minimum has risen.
#[derive(Clone)]
struct NodeSearchProgress {
    /// Once the snapshot is in a later run, other pods may have made a refused node fit.
    run: RunId,
    next_chunk: usize,
    refused: NodeBitSet,
    /// There is one for each of the pod's spread constraints.
    skewed: Vec<SkewedNodes>,
}

#[derive(Clone, Default)]
struct SkewedNodes {
    global_minimum: u32,
    nodes: NodeBitSet,
}

/// By chunk.
#[derive(Clone, Default)]
struct NodeBitSet(Vec<ChunkMask>);

impl FirstFitNodes {
    pub fn new(nodes: Vec<NodeId>) -> Self {
        Self {
            nodes,
            ..Self::default()
        }
    }

    /// A new search, over the nodes that `keep` accepts.
    pub fn retaining(&self, keep: impl Fn(NodeId) -> bool) -> Self {
        Self::new(self.nodes.iter().copied().filter(|it| keep(*it)).collect())
    }

    pub fn push(&mut self, node: NodeId) {
        self.nodes.push(node);
    }

    pub fn place_pod<'a>(
        &mut self,
        snapshot: &mut ClusterSnapshot<'a>,
        pod: &PreFilterState<'a>,
    ) -> Option<NodeId> {
        let run = snapshot.join_or_begin_run(pod);
        let mut search = (self.search.take().filter(|it| it.run == run))
            .unwrap_or_else(|| NodeSearchProgress::new(pod, run));
        search.update_minimums(snapshot.global_minimums(pod));
        let found = self.find(&mut search, snapshot, pod);
        if let Some(node) = found {
            snapshot.place_pod(pod, node);
        }
        self.search = Some(search);
        found
    }

    fn find<'a>(
        &mut self,
        search: &mut NodeSearchProgress,
        snapshot: &ClusterSnapshot<'a>,
        pod: &PreFilterState<'a>,
    ) -> Option<NodeId> {
        let requests = &pod.pod().constraints.requests;
        self.max_free.resize(self.nodes.len() / CHUNK_SIZE, None);
        for chunk in search.next_chunk..self.nodes.len().div_ceil(CHUNK_SIZE) {
            search.next_chunk = chunk;
            let max_free = self.max_free.get(chunk).copied().flatten();
            if max_free.is_some_and(|it| it.is_too_small_for(requests)) {
                continue;
            }
            let found = self.find_in_chunk(chunk, search, snapshot, pod);
            if let Some(known) = self.max_free.get_mut(chunk) {
                let measure = || MaxFree::of(snapshot, nodes_of_chunk(&self.nodes, chunk));
                *known = found.is_none().then(|| max_free.unwrap_or_else(measure));
            }
            if found.is_some() {
                return found;
            }
        }
        None
    }

    fn find_in_chunk<'a>(
        &mut self,
        chunk: usize,
        search: &mut NodeSearchProgress,
        snapshot: &ClusterSnapshot<'a>,
        pod: &PreFilterState<'a>,
    ) -> Option<NodeId> {
        let (nodes, requests) = (
            nodes_of_chunk(&self.nodes, chunk),
            &pod.pod().constraints.requests,
        );
        let mut unchecked = ChunkMask::MAX >> (CHUNK_SIZE - nodes.len()) & !search.ruled_out(chunk);
        while unchecked != 0 {
            let at = unchecked.trailing_zeros() as usize;
            unchecked &= !(1 << at);
            // Most nodes are refused for being full, which is the quickest to see.
            let has_room = !MaxFree::of(snapshot, &nodes[at..=at]).is_too_small_for(requests);
            match has_room.then(|| snapshot.check_fit(pod, nodes[at])) {
                Some(Ok(())) => return Some(nodes[at]),
                Some(Err(FitError::MaxSkew(skew))) => {
                    let by_domain = self.nodes_by_domain.entry(skew.key).or_default();
                    let skewed = &mut search.skewed[skew.constraint].nodes;
                    for &(chunk, mask) in by_domain.masks_of(&skew, &self.nodes, snapshot) {
                        skewed.insert(chunk, mask);
                    }
                    unchecked &= !skewed.get(chunk);
                }
                _ => search.refused.insert(chunk, 1 << at),
            }
        }
        None
    }
}

fn nodes_of_chunk(nodes: &[NodeId], chunk: usize) -> &[NodeId] {
    &nodes[chunk * CHUNK_SIZE..nodes.len().min((chunk + 1) * CHUNK_SIZE)]
}

impl NodesByDomain {
    /// `nodes` may only have grown since the last call.
    fn masks_of(
        &mut self,
        skew: &ExceededSkew<'_>,
        nodes: &[NodeId],
        snapshot: &ClusterSnapshot<'_>,
    ) -> &[(usize, ChunkMask)] {
        let seen = std::mem::replace(&mut self.nodes_seen, nodes.len());
        for (at, node) in nodes.iter().enumerate().skip(seen) {
            let Some(domain) = snapshot.domain_of(skew.key, *node) else {
                continue;
            };
            let (chunk, bit) = (at / CHUNK_SIZE, 1 << (at % CHUNK_SIZE));
            let masks = self.masks.entry(domain).or_default();
            match masks.last_mut() {
                Some((last, mask)) if *last == chunk => *mask |= bit,
                _ => masks.push((chunk, bit)),
            }
        }
        self.masks.get(&skew.domain).map_or(&[], |it| it)
    }
}

impl NodeSearchProgress {
    fn new(pod: &PreFilterState<'_>, run: RunId) -> Self {
        Self {
            run,
            next_chunk: 0,
            refused: NodeBitSet::default(),
            skewed: vec![SkewedNodes::default(); pod.pod().constraints.spread.len()],
        }
    }

    fn update_minimums(&mut self, minimums: impl Iterator<Item = u32>) {
        for (skewed, minimum) in self.skewed.iter_mut().zip(minimums) {
            let has_risen = minimum > std::mem::replace(&mut skewed.global_minimum, minimum);
            if has_risen && !skewed.nodes.0.is_empty() {
                skewed.nodes.0.clear();
                self.next_chunk = 0;
            }
        }
    }

    fn ruled_out(&self, chunk: usize) -> ChunkMask {
        let skewed = self.skewed.iter().map(|it| it.nodes.get(chunk));
        skewed.fold(self.refused.get(chunk), |all, it| all | it)
    }
}

impl NodeBitSet {
    fn get(&self, chunk: usize) -> ChunkMask {
        self.0.get(chunk).copied().unwrap_or(0)
    }

    fn insert(&mut self, chunk: usize, mask: ChunkMask) {
        if self.0.len() <= chunk {
            self.0.resize(chunk + 1, 0);
        }
        self.0[chunk] |= mask;
    }
}

impl MaxFree {
    fn of(snapshot: &ClusterSnapshot<'_>, nodes: &[NodeId]) -> Self {
        let raise = |most: Self, free: &Resources| Self {
            cpu: most.cpu.max(free.cpu),
            memory: most.memory.max(free.memory),
        };
        (nodes.iter().map(|it| snapshot.node(*it).free())).fold(Self::default(), raise)
    }

    fn is_too_small_for(self, requests: &Resources) -> bool {
        self.cpu < requests.cpu || self.memory < requests.memory
    }
}

/// Whether the filters treat the two alike, so that one `PreFilterState` serves for both.
pub fn are_equivalent_pods(one: &Pod, other: &Pod) -> bool {
    (Arc::ptr_eq(&one.constraints, &other.constraints) || one.constraints == other.constraints)
        && (&one.namespace, &one.labels) == (&other.namespace, &other.labels)
        && one.claims == other.claims
        // What becomes of a claim depends on which pod holds it now.
        && (one.claims.is_none() || (one.node.is_none() && other.node.is_none()))
}
