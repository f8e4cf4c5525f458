//! Which wanted metrics have had a series, and on which workloads' pages.
//!
//! A labelled counter has no series until its first event. One page alone cannot tell that from a
//! misspelt name or selector, which must never read as zero. Another pod's series settles it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::RwLock;

use super::{Key, Observation};
use crate::model::{
    Labels, Name, Owner, Pod,
    custom::{Formula, PodEndpoint, Query},
};

/// By namespace, so that no tenant's page bears on another's values.
#[derive(Default)]
pub struct KnownSeries(RwLock<HashMap<(Name, Arc<Query>), Metric>>);

#[derive(Default)]
struct Metric {
    /// It is made from counters or histograms, and not from gauges.
    counts_events: bool,
    /// Only of templates that still have pods.
    pages: HashMap<PodTemplate, HashSet<PodEndpoint>>,
}

/// Equal for pods that run the same program.
#[derive(PartialEq, Eq, Hash)]
enum PodTemplate {
    /// A StatefulSet or a DaemonSet, unlike a ReplicaSet, owns pods of several revisions.
    Controlled {
        owner: Arc<Owner>,
        revision: Option<Name>,
    },
    Standalone(Labels),
}

impl PodTemplate {
    fn of(pod: &Pod) -> Self {
        match pod.owner.clone() {
            Some(owner) => Self::Controlled {
                owner,
                revision: pod.labels.get("controller-revision-hash").map(Name::from),
            },
            None => Self::Standalone(pod.labels.clone()),
        }
    }
}

impl KnownSeries {
    pub fn record(&self, pod: &Pod, page: &PodEndpoint, observations: &[(Key, Observation)]) {
        let mut metrics = self.0.write();
        for (key, observation) in observations {
            if let Ok([part, ..]) = observation.as_deref() {
                let metric =
                    (metrics.entry((pod.namespace.clone(), key.query.clone()))).or_default();
                metric.counts_events = part.formula != Formula::Latest;
                let pages = metric.pages.entry(PodTemplate::of(pod)).or_default();
                if !pages.contains(page) {
                    pages.insert(page.clone());
                }
            }
        }
    }

    /// Whether a workload that still runs in `pod`'s namespace has had a counter or a histogram for
    /// `query`.
    pub fn counts_events(&self, pod: &Pod, query: &Arc<Query>) -> bool {
        let metrics = self.0.read();
        (metrics.get(&(pod.namespace.clone(), query.clone())))
            .is_some_and(|it| it.counts_events && !it.pages.is_empty())
    }

    /// The pages on which `pod`, or another replica of its template, has had series for `query`.
    pub fn pages_of_replicas(&self, pod: &Pod, query: &Arc<Query>) -> HashSet<PodEndpoint> {
        let metrics = self.0.read();
        let metric = metrics.get(&(pod.namespace.clone(), query.clone()));
        (metric.and_then(|it| it.pages.get(&PodTemplate::of(pod)).cloned())).unwrap_or_default()
    }

    /// A query of nodes is `wanted` with no namespace.
    pub fn retain<'a>(
        &self,
        wanted: &HashSet<(Option<Name>, Arc<Query>)>,
        pods: impl Iterator<Item = &'a Pod>,
    ) {
        let templates: HashSet<_> = pods.map(PodTemplate::of).collect();
        self.0.write().retain(|(namespace, query), metric| {
            metric.pages.retain(|it, _| templates.contains(it));
            [Some(namespace.clone()), None]
                .into_iter()
                .any(|namespace| wanted.contains(&(namespace, query.clone())))
        });
    }
}
