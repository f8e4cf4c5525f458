//! Records which requested metrics have had a series, and on which workloads' endpoints.
//!
//! A labelled counter has no series until its first event. On one page, that looks the same as a
//! misspelt name or selector, which must never read as zero. A series on another pod tells the two
//! cases apart.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::RwLock;

use super::{MetricKey, ScrapedMetric};
use crate::model::{
    ControllerRef, Labels, Name, Pod,
    custom::{MetricFormula, MetricQuery, PodEndpoint},
};

/// Keyed by namespace, so that one tenant's pods cannot affect another's values.
#[derive(Default)]
pub struct PreviouslyExposedSeries(
    RwLock<HashMap<(Name, Arc<MetricQuery>), PreviouslyExposedMetric>>,
);

#[derive(Default)]
struct PreviouslyExposedMetric {
    /// Whether the metric comes from counters or histograms rather than gauges.
    is_cumulative: bool,
    /// Holds only the templates that still have pods.
    pages: HashMap<PodTemplateKey, HashSet<PodEndpoint>>,
}

/// Equal for pods that run the same program.
#[derive(PartialEq, Eq, Hash)]
enum PodTemplateKey {
    /// A StatefulSet or a DaemonSet, unlike a ReplicaSet, owns pods of several revisions.
    Controlled {
        owner: Arc<ControllerRef>,
        revision: Option<Name>,
    },
    Standalone(Labels),
}

impl PodTemplateKey {
    fn from_pod(pod: &Pod) -> Self {
        match pod.owner.clone() {
            Some(owner) => Self::Controlled {
                owner,
                revision: pod.labels.get("controller-revision-hash").map(Name::from),
            },
            None => Self::Standalone(pod.labels.clone()),
        }
    }
}

impl PreviouslyExposedSeries {
    pub fn record_scrape(
        &self,
        pod: &Pod,
        page: &PodEndpoint,
        scraped: &[(MetricKey, ScrapedMetric)],
    ) {
        let mut metrics = self.0.write();
        for (key, result) in scraped {
            if let Ok([part, ..]) = result.as_deref() {
                let metric =
                    (metrics.entry((pod.namespace.clone(), key.query.clone()))).or_default();
                metric.is_cumulative = part.formula != MetricFormula::Latest;
                let pages = metric
                    .pages
                    .entry(PodTemplateKey::from_pod(pod))
                    .or_default();
                if !pages.contains(page) {
                    pages.insert(page.clone());
                }
            }
        }
    }

    /// Whether a workload that still runs in `pod`'s namespace has had a counter or a histogram for
    /// `query`.
    pub fn is_cumulative(&self, pod: &Pod, query: &Arc<MetricQuery>) -> bool {
        let metrics = self.0.read();
        (metrics.get(&(pod.namespace.clone(), query.clone())))
            .is_some_and(|it| it.is_cumulative && !it.pages.is_empty())
    }

    /// The pages on which `pod`, or another replica of its template, has had series for `query`.
    pub fn endpoints_with_series(
        &self,
        pod: &Pod,
        query: &Arc<MetricQuery>,
    ) -> HashSet<PodEndpoint> {
        let metrics = self.0.read();
        let metric = metrics.get(&(pod.namespace.clone(), query.clone()));
        (metric.and_then(|it| it.pages.get(&PodTemplateKey::from_pod(pod)).cloned()))
            .unwrap_or_default()
    }

    /// In `wanted`, a query for nodes has no namespace.
    pub fn retain<'a>(
        &self,
        wanted: &HashSet<(Option<Name>, Arc<MetricQuery>)>,
        pods: impl Iterator<Item = &'a Pod>,
    ) {
        let templates: HashSet<_> = pods.map(PodTemplateKey::from_pod).collect();
        self.0.write().retain(|(namespace, query), metric| {
            metric.pages.retain(|it, _| templates.contains(it));
            [Some(namespace.clone()), None]
                .into_iter()
                .any(|namespace| wanted.contains(&(namespace, query.clone())))
        });
    }
}
