//! The filters that depend on the pods of other nodes: topology spread, pod affinity and anti-affinity.
//!
//! Each distinct constraint has a count of its matching pods in every domain. The counts change with
//! the snapshot, so checking a node never has to look at pods.

use std::{borrow::Cow, slice, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    FitError, NodeId,
    domain_counts::DomainCounts,
    domains::{Domains, NodeSetId, NodeSetRule},
    error::ExceededSkew,
    ids::{DomainId, KeyId},
    pod_index::{LabelSetId, PodIndex, PodLocation, QueryId, SelectorsId},
};
use crate::model::{
    Node, Pod, PodAffinityTerm, PodSelector, SchedulingConstraints, Selector, SpreadConstraint,
    placement::PlacementObjects,
};

pub struct Topology<'a> {
    domains: Domains,
    index: PodIndex<'a>,
    /// By `QueryId`.
    counters: Vec<PodCounter>,
    counter_ids: HashMap<CounterRule, QueryId>,
}

#[derive(PartialEq, Eq, Hash)]
struct CounterRule {
    selectors: SelectorsId,
    key: KeyId,
    spread_nodes: Option<NodeSetId>,
}

struct PodCounter {
    key: KeyId,
    /// A spread constraint counts only on these nodes, and leaves terminating pods out.
    spread_nodes: Option<NodeSetId>,
    matching: DomainCounts,
    /// The pods that have this selector and key as an anti-affinity term.
    anti_affinity_owners: DomainCounts,
}

/// What a pod adds to the counts.
#[derive(Clone)]
pub struct CountedPod {
    pub labels: LabelSetId,
    anti_affinity: SmallVec<[QueryId; 2]>,
    is_terminating: bool,
}

/// One pod's constraints, as references to the counts.
pub struct PodTopology {
    pub counted: CountedPod,
    affinity: Vec<QueryId>,
    spread: Vec<ResolvedSpreadConstraint>,
}

struct ResolvedSpreadConstraint {
    counter: QueryId,
    nodes: NodeSetId,
    max_skew: u32,
    min_domains: u32,
    /// Whether the pod adds to the count of the domain that it goes to.
    matches_itself: bool,
}

impl<'a> Topology<'a> {
    pub fn new(objects: &'a PlacementObjects) -> Self {
        Self {
            domains: Domains::default(),
            index: PodIndex::new(objects),
            counters: Vec::new(),
            counter_ids: HashMap::default(),
        }
    }

    pub fn add_node(&mut self, id: NodeId, node: &Arc<Node>) {
        self.domains.add_node(id, node);
    }

    /// Its pods must have been removed.
    pub fn remove_node(&mut self, id: NodeId) {
        self.domains.remove_node(id);
    }

    pub fn counted_pod(&mut self, pod: &Pod) -> CountedPod {
        let terms = pod.constraints.anti_affinity.iter();
        CountedPod {
            anti_affinity: terms.map(|it| self.anti_affinity_counter(it)).collect(),
            labels: self.index.label_set_of(pod),
            is_terminating: pod.is_terminating(),
        }
    }

    pub fn add_pod(&mut self, pod: &CountedPod, node: NodeId) {
        self.index.add_pod(pod.labels, pod.location(node));
        self.change_counts(pod, node, 1);
    }

    pub fn remove_pod(&mut self, pod: &CountedPod, node: NodeId) {
        self.index.remove_pod(pod.labels, pod.location(node));
        self.change_counts(pod, node, -1);
    }

    fn change_counts(&mut self, pod: &CountedPod, node: NodeId, by: i32) {
        for id in self.index.matching_queries(pod.labels) {
            self.counters[id.0].count(&self.domains, pod.location(node), by);
        }
        for id in &pod.anti_affinity {
            let counter = &mut self.counters[id.0];
            if let Some(domain) = self.domains.domain_of(counter.key, node) {
                counter.anti_affinity_owners.change(domain, by);
            }
        }
    }

    pub fn pre_filter(&mut self, pod: &Pod) -> PodTopology {
        let constraints = &pod.constraints;
        // A pod satisfies an affinity term only if it matches the selectors of all the terms.
        let all_terms: Vec<_> = (constraints.affinity.iter())
            .map(|it| it.pods.clone())
            .collect();
        let affinity = (constraints.affinity.iter()).map(|term| {
            let key = self.domains.key_id(&term.topology_key);
            self.counter(&all_terms, key, None)
        });
        PodTopology {
            affinity: affinity.collect(),
            spread: (constraints.spread.iter())
                .map(|it| self.spread(pod, it))
                .collect(),
            counted: CountedPod {
                is_terminating: false,
                ..self.counted_pod(pod)
            },
        }
    }

    fn spread(&mut self, pod: &Pod, constraint: &SpreadConstraint) -> ResolvedSpreadConstraint {
        let SchedulingConstraints {
            spread,
            node_affinity,
            tolerations,
            ..
        } = &*pod.constraints;
        let key = self.domains.key_id(&constraint.topology_key);
        let rule = NodeSetRule {
            key,
            required_keys: (spread
                .iter()
                .map(|it| self.domains.key_id(&it.topology_key)))
            .collect(),
            node_affinity: (constraint.honors_node_affinity).then(|| node_affinity.clone()),
            tolerations: constraint.honors_taints.then(|| tolerations.clone()),
        };
        let nodes = self.domains.node_set_id(rule);
        // The scheduler counts no pod for an empty selector, although the pod itself matches it.
        let mut counted = Cow::Borrowed(&constraint.pods);
        if counted.labels == Some(Selector::default()) {
            counted.to_mut().labels = None;
        }
        ResolvedSpreadConstraint {
            counter: self.counter(slice::from_ref(&counted), key, Some(nodes)),
            nodes,
            max_skew: constraint.max_skew,
            min_domains: constraint.min_domains,
            matches_itself: constraint.pods.matches(&pod.namespace, None, &pod.labels),
        }
    }

    fn anti_affinity_counter(&mut self, term: &PodAffinityTerm) -> QueryId {
        let key = self.domains.key_id(&term.topology_key);
        self.counter(slice::from_ref(&term.pods), key, None)
    }

    fn counter(
        &mut self,
        selectors: &[PodSelector],
        key: KeyId,
        spread_nodes: Option<NodeSetId>,
    ) -> QueryId {
        let rule = CounterRule {
            selectors: self.index.selectors_id(selectors),
            key,
            spread_nodes,
        };
        *self.counter_ids.entry(rule).or_insert_with_key(|rule| {
            let (id, pods) = self.index.add_query(rule.selectors);
            let mut counter = PodCounter {
                key,
                spread_nodes,
                matching: DomainCounts::default(),
                anti_affinity_owners: DomainCounts::default(),
            };
            for pod in pods {
                counter.count(&self.domains, pod, 1);
            }
            self.counters.push(counter);
            id
        })
    }

    /// The skew is checked last, so that a node which fails by it passes everything else.
    pub fn check_fit(&self, pod: &PodTopology, node: NodeId) -> Result<(), FitError<'_>> {
        self.check_anti_affinity(&pod.counted, node)?;
        self.check_affinity(pod, node)?;
        for spread in &pod.spread {
            self.domain_for(spread.counter, node)?;
        }
        for (constraint, spread) in pod.spread.iter().enumerate() {
            let (counter, domain) = self.domain_for(spread.counter, node)?;
            let count = counter.matching.get(domain) + u32::from(spread.matches_itself);
            if count.saturating_sub(self.global_minimum(spread)) > spread.max_skew {
                return Err(FitError::MaxSkew(ExceededSkew {
                    topology_key: self.domains.key_name(counter.key),
                    max_skew: spread.max_skew,
                    constraint,
                    key: counter.key,
                    domain,
                }));
            }
        }
        Ok(())
    }

    /// For each of the pod's spread constraints, the count that a domain's skew is measured from.
    pub fn global_minimums(&self, pod: &PodTopology) -> impl Iterator<Item = u32> {
        pod.spread.iter().map(|it| self.global_minimum(it))
    }

    fn global_minimum(&self, spread: &ResolvedSpreadConstraint) -> u32 {
        let counts = &self.counters[spread.counter.0].matching;
        let domains = self.domains.domain_count(spread.nodes);
        let applies = domains >= spread.min_domains as usize && counts.domains() == domains;
        counts.least().filter(|_| applies).unwrap_or(0)
    }

    fn check_anti_affinity(&self, pod: &CountedPod, node: NodeId) -> Result<(), FitError<'_>> {
        let find_occupied = |ids: &[QueryId], counts: fn(&PodCounter) -> &DomainCounts| {
            let mut counters = ids.iter().map(|id| &self.counters[id.0]);
            let occupied = counters.find(|it| {
                counts(it).domains() > 0
                    && (self.domains.domain_of(it.key, node))
                        .is_some_and(|domain| counts(it).get(domain) > 0)
            })?;
            Some(self.domains.key_name(occupied.key))
        };
        if let Some(key) = find_occupied(&pod.anti_affinity, |it| &it.matching) {
            return Err(FitError::PodAntiAffinity(key));
        }
        find_occupied(self.index.matching_queries(pod.labels), |it| {
            &it.anti_affinity_owners
        })
        .map_or(Ok(()), |key| Err(FitError::ExistingAntiAffinity(key)))
    }

    fn check_affinity(&self, pod: &PodTopology, node: NodeId) -> Result<(), FitError<'_>> {
        for id in &pod.affinity {
            let (counter, domain) = self.domain_for(*id, node)?;
            if counter.matching.get(domain) == 0 && !self.is_affinity_waived(pod) {
                return Err(FitError::PodAffinity(self.domains.key_name(counter.key)));
            }
        }
        Ok(())
    }

    /// Otherwise the first of some pods with an affinity to each other could never start.
    pub fn is_affinity_waived(&self, pod: &PodTopology) -> bool {
        let own = self.index.matching_queries(pod.counted.labels);
        (pod.affinity.iter())
            .all(|id| self.counters[id.0].matching.domains() == 0 && own.contains(id))
    }

    pub fn are_selected_alike(&self, one: LabelSetId, other: LabelSetId) -> bool {
        self.index.matching_queries(one) == self.index.matching_queries(other)
    }

    pub fn domain_of(&self, key: KeyId, node: NodeId) -> Option<DomainId> {
        self.domains.domain_of(key, node)
    }

    fn domain_for(
        &self,
        id: QueryId,
        node: NodeId,
    ) -> Result<(&PodCounter, DomainId), FitError<'_>> {
        let counter = &self.counters[id.0];
        let missing = || FitError::MissingTopologyLabel(self.domains.key_name(counter.key));
        Ok((
            counter,
            self.domains
                .domain_of(counter.key, node)
                .ok_or_else(missing)?,
        ))
    }
}

impl CountedPod {
    fn location(&self, node: NodeId) -> PodLocation {
        PodLocation {
            node,
            is_terminating: self.is_terminating,
        }
    }
}

impl PodCounter {
    fn count(&mut self, domains: &Domains, pod: PodLocation, by: i32) {
        let counts = (self.spread_nodes)
            .is_none_or(|nodes| !pod.is_terminating && domains.is_member(nodes, pod.node));
        if let Some(domain) = domains.domain_of(self.key, pod.node).filter(|_| counts) {
            self.matching.change(domain, by);
        }
    }
}
