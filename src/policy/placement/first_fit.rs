//! Finds a node that a pod fits on, without checking every node for every pod.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::Arc,
};

use foldhash::HashMap;

use super::{
    ClusterSnapshot, FitError, NodeId, PreFilterState,
    ids::DomainId,
    snapshot::{FilteredPod, RunId},
};
use crate::model::{Bytes, Milli, Name, Pod, Resources};

/// A search skips this many full nodes in one step.
const CHUNK_SIZE: usize = 32;

/// Nodes that are filled in order. It remembers which did not fit, so after a roll-back of the
/// snapshot it must be replaced by one from [`Self::retaining`] or by an earlier clone.
#[derive(Clone, Default)]
pub struct FirstFitNodes {
    nodes: Vec<NodeId>,
    /// There is one for each whole chunk of nodes.
    max_free: Vec<ChunkMaxFree>,
    /// By topology key.
    domain_ranges: HashMap<Name, DomainRanges>,
    search: Option<NodeSearchProgress>,
}

/// Where the nodes change from one topology domain to another. The upcoming nodes of a group are in
/// one zone, so a search passes them in one step while that zone has too many replicas.
#[derive(Clone, Default)]
struct DomainRanges {
    starts: Vec<usize>,
    nodes_seen: usize,
}

/// Positions among the nodes, in order.
type Positions = VecDeque<Range<usize>>;
/// The place of a spread constraint, and the domain whose skew it refused.
type SkewCause = (usize, DomainId);

enum ScanResult {
    Found(NodeId),
    /// The nodes up to this position share the cause.
    Skewed(SkewCause, usize),
    Exhausted,
}

/// The most that any node of a chunk had free when a search last went through the chunk.
#[derive(Clone, Copy, Default)]
struct ChunkMaxFree {
    cpu: Milli,
    memory: Bytes,
}

/// How far the search for one pod has come, from where its replicas go on. As they are placed, a node
/// that was refused stays refused, unless that was for its skew and the global minimum has risen.
#[derive(Clone)]
struct NodeSearchProgress {
    pod: FilteredPod,
    /// Once the snapshot is in a later run, other pods may have made a refused node fit.
    run: RunId,
    next: usize,
    /// There is one for each of the pod's spread constraints.
    skewed: Vec<SkewedNodes>,
    /// Lists that were taken from `skewed`, each with its constraint and domain.
    to_check_again: Vec<(SkewCause, Positions)>,
}

#[derive(Clone, Default)]
struct SkewedNodes {
    global_minimum: u32,
    by_domain: BTreeMap<DomainId, Positions>,
}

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
        let is_same = |it: &NodeSearchProgress| {
            it.run == snapshot.run() && snapshot.are_filtered_alike(&it.pod, pod)
        };
        let mut search = (self.search.take().filter(is_same))
            .unwrap_or_else(|| NodeSearchProgress::new(pod, snapshot.run()));
        let found = (self.find_among_skewed(&mut search, snapshot, pod))
            .or_else(|| self.find_among_unchecked(&mut search, snapshot, pod));
        if let Some(node) = found {
            snapshot.place_pod(pod, node);
        }
        self.search = Some(NodeSearchProgress {
            run: snapshot.run(),
            ..search
        });
        found
    }

    fn find_among_skewed<'a>(
        &mut self,
        search: &mut NodeSearchProgress,
        snapshot: &ClusterSnapshot<'a>,
        pod: &PreFilterState<'a>,
    ) -> Option<NodeId> {
        search.update_minimums(snapshot.global_minimums(pod));
        while let Some((cause, mut positions)) = search.to_check_again.pop() {
            while let Some(range) = positions.front_mut() {
                match self.scan(range, snapshot, pod) {
                    ScanResult::Found(node) => {
                        search.to_check_again.push((cause, positions));
                        return Some(node);
                    }
                    // The rest of the list is in the same domain, so it would be refused too.
                    ScanResult::Skewed(again, _) if again == cause => {
                        let list = search.skewed_list(cause);
                        positions.append(list);
                        *list = std::mem::take(&mut positions);
                    }
                    ScanResult::Skewed(other, end) => search.set_aside(range, end, other),
                    ScanResult::Exhausted => drop(positions.pop_front()),
                }
            }
        }
        None
    }

    fn find_among_unchecked<'a>(
        &mut self,
        search: &mut NodeSearchProgress,
        snapshot: &ClusterSnapshot<'a>,
        pod: &PreFilterState<'a>,
    ) -> Option<NodeId> {
        let mut range = search.next..self.nodes.len();
        let found = loop {
            match self.scan(&mut range, snapshot, pod) {
                ScanResult::Found(node) => break Some(node),
                ScanResult::Skewed(cause, end) => search.set_aside(&mut range, end, cause),
                ScanResult::Exhausted => break None,
            }
        };
        search.next = range.start;
        found
    }

    /// Moves the start of the range to the first node that fits, or that only its skew rules out.
    fn scan<'a>(
        &mut self,
        range: &mut Range<usize>,
        snapshot: &ClusterSnapshot<'a>,
        pod: &PreFilterState<'a>,
    ) -> ScanResult {
        let requests = &pod.pod().constraints.requests;
        (self.max_free).resize(self.nodes.len() / CHUNK_SIZE, ChunkMaxFree::UNKNOWN);
        while range.start < range.end {
            let (node, chunk) = (self.nodes[range.start], range.start / CHUNK_SIZE);
            let (start, end) = (chunk * CHUNK_SIZE, (chunk + 1) * CHUNK_SIZE);
            if (self.max_free.get(chunk)).is_some_and(|it| it.is_too_small_for(requests)) {
                range.start = end.min(range.end);
                continue;
            }
            // Most nodes are refused for being full, which is the quickest to see.
            if !ChunkMaxFree::of(snapshot, &[node]).is_too_small_for(requests) {
                match snapshot.check_fit(pod, node) {
                    Ok(()) => return ScanResult::Found(node),
                    Err(FitError::MaxSkew(it)) => {
                        let end = self.end_of_domain(range.start, it.topology_key, snapshot);
                        return ScanResult::Skewed((it.constraint, it.domain), end.min(range.end));
                    }
                    Err(_) => {}
                }
            }
            range.start += 1;
            if range.start == end {
                self.max_free[chunk] = ChunkMaxFree::of(snapshot, &self.nodes[start..end]);
            }
        }
        ScanResult::Exhausted
    }

    /// The first position after `at` whose node has another value of the label.
    fn end_of_domain(&mut self, at: usize, key: &str, snapshot: &ClusterSnapshot<'_>) -> usize {
        let nodes = &self.nodes;
        let value = |at: usize| snapshot.node(nodes[at]).node().labels.get(key);
        if nodes.get(at + 1).is_none() || value(at) != value(at + 1) {
            return at + 1;
        }
        let ranges = self.domain_ranges.entry(key.into()).or_default();
        let unseen = std::mem::replace(&mut ranges.nodes_seen, nodes.len()).max(1)..nodes.len();
        (ranges.starts).extend(unseen.filter(|it| value(*it) != value(it - 1)));
        let next = ranges.starts.partition_point(|it| *it <= at);
        ranges.starts.get(next).copied().unwrap_or(nodes.len())
    }
}

impl NodeSearchProgress {
    fn new(pod: &PreFilterState<'_>, run: RunId) -> Self {
        Self {
            pod: pod.filtered_pod(),
            run,
            next: 0,
            skewed: vec![SkewedNodes::default(); pod.pod().constraints.spread.len()],
            to_check_again: Vec::new(),
        }
    }

    fn update_minimums(&mut self, minimums: impl Iterator<Item = u32>) {
        for (at, minimum) in minimums.enumerate() {
            let skewed = &mut self.skewed[at];
            if minimum > std::mem::replace(&mut skewed.global_minimum, minimum) {
                let lists = std::mem::take(&mut skewed.by_domain).into_iter().rev();
                (self.to_check_again).extend(lists.map(|(domain, nodes)| ((at, domain), nodes)));
            }
        }
    }

    /// Takes the positions before `end` out of the range.
    fn set_aside(&mut self, range: &mut Range<usize>, end: usize, cause: SkewCause) {
        self.skewed_list(cause).push_back(range.start..end);
        range.start = end;
    }

    fn skewed_list(&mut self, (constraint, domain): SkewCause) -> &mut Positions {
        self.skewed[constraint].by_domain.entry(domain).or_default()
    }
}

impl ChunkMaxFree {
    const UNKNOWN: Self = Self {
        cpu: Milli(i64::MAX),
        memory: Bytes(u64::MAX),
    };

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
