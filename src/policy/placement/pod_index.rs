//! Finds the pods that a selector matches, and the selectors that match a pod, without trying all pairs.

use std::{hash::BuildHasher, rc::Rc};

use foldhash::{HashMap, fast::FixedState};

use super::NodeId;
use crate::model::{Labels, Name, Pod, PodSelector, Selector, placement::PlacementObjects};

/// The pods of one namespace that have the same labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelSetId(usize);

/// A list of selectors that must all match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SelectorsId(usize);

/// One use of such a list. Queries are numbered from 0 in the order they were added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueryId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PodLocation {
    pub node: NodeId,
    pub is_terminating: bool,
}

pub struct PodIndex<'a> {
    objects: &'a PlacementObjects,
    sets: Vec<LabelSet<'a>>,
    set_ids: HashMap<(Name, Labels), LabelSetId>,
    sets_by_label: HashMap<LabelDigest, Vec<LabelSetId>>,
    selectors: Vec<Rc<[PodSelector]>>,
    selectors_ids: HashMap<Rc<[PodSelector]>, SelectorsId>,
    queries: Vec<SelectorsId>,
    /// Each query is under the labels of one of its `In` requirements, or among `other_queries`.
    queries_by_label: HashMap<LabelDigest, Vec<QueryId>>,
    other_queries: Vec<QueryId>,
}

struct LabelSet<'a> {
    namespace: Name,
    namespace_labels: Option<&'a Labels>,
    labels: Labels,
    pods: Vec<PodLocation>,
    matching_queries: Vec<QueryId>,
}

/// A collision only adds a candidate, which then fails to match.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LabelDigest(u64);

impl LabelDigest {
    fn new(key: &str, value: &str) -> Self {
        Self(FixedState::default().hash_one((key, value)))
    }
}

impl<'a> PodIndex<'a> {
    pub fn new(objects: &'a PlacementObjects) -> Self {
        Self {
            objects,
            sets: Vec::new(),
            set_ids: HashMap::default(),
            sets_by_label: HashMap::default(),
            selectors: Vec::new(),
            selectors_ids: HashMap::default(),
            queries: Vec::new(),
            queries_by_label: HashMap::default(),
            other_queries: Vec::new(),
        }
    }

    pub fn label_set_of(&mut self, pod: &Pod) -> LabelSetId {
        let next = LabelSetId(self.sets.len());
        let key = (pod.namespace.clone(), pod.labels.clone());
        let id = *self.set_ids.entry(key).or_insert(next);
        if id == next {
            self.add_label_set(id, pod);
        }
        id
    }

    fn add_label_set(&mut self, id: LabelSetId, pod: &Pod) {
        let mut set = LabelSet {
            namespace: pod.namespace.clone(),
            namespace_labels: self.objects.namespace_labels(&pod.namespace),
            labels: pod.labels.clone(),
            pods: Vec::new(),
            matching_queries: Vec::new(),
        };
        let mut candidates = self.other_queries.clone();
        for (key, value) in pod.labels.pairs() {
            let label = LabelDigest::new(key, value);
            self.sets_by_label.entry(label).or_default().push(id);
            candidates.extend(self.queries_by_label.get(&label).into_iter().flatten());
        }
        for query in candidates {
            set.add_if_matching(query, &self.selectors[self.queries[query.0].0]);
        }
        self.sets.push(set);
    }

    pub fn selectors_id(&mut self, selectors: &[PodSelector]) -> SelectorsId {
        self.selectors_ids
            .get(selectors)
            .copied()
            .unwrap_or_else(|| {
                let (id, selectors) = (SelectorsId(self.selectors.len()), Rc::from(selectors));
                self.selectors.push(Rc::clone(&selectors));
                self.selectors_ids.insert(selectors, id);
                id
            })
    }

    /// Returns the query's id, and where the pods are that it matches now.
    pub fn add_query(&mut self, selectors_id: SelectorsId) -> (QueryId, Vec<PodLocation>) {
        let (id, selectors) = (QueryId(self.queries.len()), &self.selectors[selectors_id.0]);
        let candidates: Vec<_> = if let Some(labels) = self.rarest_required_labels(selectors) {
            for label in &labels {
                self.queries_by_label.entry(*label).or_default().push(id);
            }
            let sets = labels.iter().filter_map(|it| self.sets_by_label.get(it));
            sets.flatten().copied().collect()
        } else {
            self.other_queries.push(id);
            (0..self.sets.len()).map(LabelSetId).collect()
        };
        let mut pods = Vec::new();
        for candidate in candidates {
            let set = &mut self.sets[candidate.0];
            if set.add_if_matching(id, selectors) {
                pods.extend_from_slice(&set.pods);
            }
        }
        self.queries.push(selectors_id);
        (id, pods)
    }

    fn rarest_required_labels(&self, selectors: &[PodSelector]) -> Option<Vec<LabelDigest>> {
        let entries = |label: &LabelDigest| {
            self.sets_by_label.get(label).map_or(0, Vec::len)
                + self.queries_by_label.get(label).map_or(0, Vec::len)
        };
        let selectors = selectors.iter().filter_map(|it| it.labels.as_ref());
        (selectors.flat_map(Selector::required_labels))
            .map(|(key, values)| values.iter().map(|it| LabelDigest::new(key, it)).collect())
            .min_by_key(|labels: &Vec<_>| labels.iter().map(entries).sum::<usize>())
    }

    pub fn matching_queries(&self, set: LabelSetId) -> &[QueryId] {
        &self.sets[set.0].matching_queries
    }

    pub fn add_pod(&mut self, set: LabelSetId, pod: PodLocation) {
        self.sets[set.0].pods.push(pod);
    }

    pub fn remove_pod(&mut self, set: LabelSetId, pod: PodLocation) {
        let pods = &mut self.sets[set.0].pods;
        if let Some(at) = pods.iter().rposition(|it| *it == pod) {
            pods.swap_remove(at);
        }
    }
}

impl LabelSet<'_> {
    /// A query is a candidate twice if its requirement lists one value twice.
    fn add_if_matching(&mut self, query: QueryId, selectors: &[PodSelector]) -> bool {
        let matches =
            |it: &PodSelector| it.matches(&self.namespace, self.namespace_labels, &self.labels);
        let is_new = self.matching_queries.last() != Some(&query) && selectors.iter().all(matches);
        self.matching_queries.extend(is_new.then_some(query));
        is_new
    }
}
