//! Turns series requests into the targets to scrape, and the metrics to take from each.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    cluster::{ClusterCache, ScrapeSources},
    model::{
        Name, Pod, PodPhase, Uid,
        custom::{MetricQuery, MissingReason, ObjectKind, PodEndpoint, SeriesRequest},
    },
    store::custom::MetricKey,
};

/// Requests are planned in order of priority, so this limit drops the least important ones.
const MAX_QUERIES_PER_POD: usize = 128;

/// The metrics to take from one target, and how often.
#[derive(Clone, PartialEq)]
pub struct ScrapeJob {
    pub items: Vec<MetricToScrape>,
    pub period: Duration,
}

/// A metric of a pod, or with no pod, of the node.
#[derive(Clone, PartialEq)]
pub struct MetricToScrape {
    pub pod: Option<Arc<Pod>>,
    pub query: Arc<MetricQuery>,
}

impl ScrapeJob {
    /// Returns the pod that is scraped. It has no meaning for a cAdvisor job.
    pub fn pod(&self) -> Option<&Pod> {
        self.items.iter().find_map(|item| item.pod.as_deref())
    }

    pub fn contains(&self, item: &MetricToScrape) -> bool {
        let uid = |item: &MetricToScrape| item.pod.as_ref().map(|pod| pod.uid.clone());
        self.items
            .iter()
            .any(|own| own.query == item.query && uid(own) == uid(item))
    }
}

impl MetricToScrape {
    pub fn key(&self) -> MetricKey {
        MetricKey {
            pod: self.pod.as_ref().map(|pod| pod.uid.clone()),
            query: self.query.clone(),
        }
    }
}

#[derive(Default)]
pub struct ScrapePlan {
    pub pods: HashMap<Uid, PodScrapePlan>,
    pub cadvisors: HashMap<Name, Vec<MetricToScrape>>,
    pub over_query_limit: HashSet<Uid>,
    sources: HashMap<Name, ScrapeSources>,
}

pub struct PodScrapePlan {
    pub endpoints: Result<Vec<PodEndpoint>, MissingReason>,
    pub job: ScrapeJob,
}

impl ScrapePlan {
    pub fn add_request(&mut self, cache: &ClusterCache, request: &SeriesRequest, period: Duration) {
        let is_cadvisors = request.query.is_cadvisor_metric();
        for subject in cache.described_objects(&request.scope) {
            if is_cadvisors && request.scope.kind == ObjectKind::Node {
                let items = self.cadvisors.entry(subject.name).or_default();
                let item = MetricToScrape {
                    pod: None,
                    query: request.query.clone(),
                };
                if !items.contains(&item) {
                    items.push(item);
                }
                continue;
            }
            for pod in subject
                .pods
                .into_iter()
                .filter(|pod| pod.phase == PodPhase::Running)
            {
                let item = MetricToScrape {
                    pod: Some(pod.clone()),
                    query: request.query.clone(),
                };
                let job = &mut self.pod_entry(cache, &pod, period).job;
                job.period = job.period.min(period);
                if job.items.iter().any(|it| it.query == item.query) {
                    continue;
                }
                if job.items.len() == MAX_QUERIES_PER_POD {
                    self.over_query_limit.insert(pod.uid.clone());
                    continue;
                }
                job.items.push(item.clone());
                if let Some(node) = pod.node.clone().filter(|_| is_cadvisors) {
                    self.cadvisors.entry(node).or_default().push(item);
                }
            }
        }
    }

    fn pod_entry(
        &mut self,
        cache: &ClusterCache,
        pod: &Arc<Pod>,
        period: Duration,
    ) -> &mut PodScrapePlan {
        self.pods.entry(pod.uid.clone()).or_insert_with(|| {
            let sources = self.sources.entry(pod.namespace.clone());
            let sources =
                sources.or_insert_with(|| cache.scrape_sources.in_namespace(&pod.namespace));
            PodScrapePlan {
                endpoints: sources.endpoints_of(pod),
                job: ScrapeJob {
                    items: Vec::new(),
                    period,
                },
            }
        })
    }
}
