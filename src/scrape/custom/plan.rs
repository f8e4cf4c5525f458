//! From what is wanted to the pages to scrape, and the metrics to take from each.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    cluster::{Index, ScrapeSources},
    model::{
        CustomMetric, Hpa, Name, ObjectRef, Phase, Pod, Selector, Uid,
        custom::{Kind, Missing, Pick, PodEndpoint, Query, Scope, Want},
        scaling::Autoscaler,
    },
    store::custom::Key,
};

/// Wants are planned in order of importance, so it is the least important that this leaves out.
const MAX_QUERIES_PER_POD: usize = 128;

/// What to take from one page, and how often.
#[derive(Clone, PartialEq)]
pub struct Job {
    pub items: Vec<Item>,
    pub period: Duration,
}

/// A metric of a pod, or with no pod, of the node.
#[derive(Clone, PartialEq)]
pub struct Item {
    pub pod: Option<Arc<Pod>>,
    pub query: Arc<Query>,
}

impl Job {
    pub fn wants(&self, item: &Item) -> bool {
        let uid = |item: &Item| item.pod.as_ref().map(|pod| pod.uid.clone());
        self.items
            .iter()
            .any(|own| own.query == item.query && uid(own) == uid(item))
    }
}

impl Item {
    pub fn key(&self) -> Key {
        Key {
            pod: self.pod.as_ref().map(|pod| pod.uid.clone()),
            query: self.query.clone(),
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub pods: HashMap<Uid, PodPlan>,
    pub cadvisors: HashMap<Name, Vec<Item>>,
    pub crowded: HashSet<Uid>,
    sources: HashMap<Name, ScrapeSources>,
}

pub struct PodPlan {
    pub endpoints: Result<Vec<PodEndpoint>, Missing>,
    pub job: Job,
}

impl Plan {
    pub fn add(&mut self, index: &Index, want: &Want, period: Duration) {
        let is_cadvisors = want.query.is_cadvisors();
        for subject in index.subjects(&want.scope) {
            if is_cadvisors && want.scope.kind == Kind::Node {
                let (items, item) = (
                    self.cadvisors.entry(subject.name).or_default(),
                    Item {
                        pod: None,
                        query: want.query.clone(),
                    },
                );
                if !items.contains(&item) {
                    items.push(item);
                }
                continue;
            }
            for pod in subject
                .pods
                .into_iter()
                .filter(|pod| pod.phase == Phase::Running)
            {
                let item = Item {
                    pod: Some(pod.clone()),
                    query: want.query.clone(),
                };
                let job = &mut self.pod(index, &pod, period).job;
                job.period = job.period.min(period);
                if job.items.iter().any(|it| it.query == item.query) {
                    continue;
                }
                if job.items.len() == MAX_QUERIES_PER_POD {
                    self.crowded.insert(pod.uid.clone());
                    continue;
                }
                job.items.push(item.clone());
                if let Some(node) = pod.node.clone().filter(|_| is_cadvisors) {
                    self.cadvisors.entry(node).or_default().push(item);
                }
            }
        }
    }

    fn pod(&mut self, index: &Index, pod: &Arc<Pod>, period: Duration) -> &mut PodPlan {
        self.pods.entry(pod.uid.clone()).or_insert_with(|| {
            let sources = self.sources.entry(pod.namespace.clone());
            let sources = sources.or_insert_with(|| index.scrape_sources(&pod.namespace));
            PodPlan {
                endpoints: sources.endpoints_of(pod),
                job: Job {
                    items: Vec::new(),
                    period,
                },
            }
        })
    }
}

/// What an HPA will ask for. For a kind that is not watched, only the target's own controller
/// knows its pods, so all of the namespace's are kept warm.
pub fn hpa_wants(index: &Index, hpa: &Hpa) -> Vec<Want> {
    let pods = pods_of(index, &hpa.namespace, &hpa.target, || {
        Some(Selector::default())
    });
    wants(&hpa.namespace, pods.as_ref(), hpa.custom_metrics.iter())
}

/// Likewise. The leader puts the selector of such a kind in the status.
pub fn autoscaler_wants(index: &Index, autoscaler: &Autoscaler) -> Vec<Want> {
    let Ok(spec) = &autoscaler.spec else {
        return Vec::new();
    };
    let reported = || autoscaler.status["selector"].as_str()?.parse().ok();
    let pods = pods_of(index, &autoscaler.namespace, &spec.target, reported);
    wants(&autoscaler.namespace, pods.as_ref(), spec.custom_metrics())
}

fn pods_of(
    index: &Index,
    namespace: &Name,
    target: &ObjectRef,
    unwatched: impl FnOnce() -> Option<Selector>,
) -> Option<Selector> {
    match target.known_kind().and_then(|kind| index.workloads(kind)) {
        Some(workloads) => workloads
            .get(Some(namespace), &target.name)?
            .selector
            .clone(),
        None => unwatched(),
    }
}

fn wants<'a>(
    namespace: &Name,
    pods: Option<&Selector>,
    metrics: impl Iterator<Item = &'a CustomMetric>,
) -> Vec<Want> {
    let want = |metric: &CustomMetric| match metric {
        CustomMetric::OfObject(want) => Some(want.clone()),
        CustomMetric::OfPods(query) => {
            let scope = Scope {
                kind: Kind::Pod,
                namespace: Some(namespace.clone()),
                pick: Pick::Matching(pods?.clone()),
            };
            Some(Want {
                scope,
                query: query.clone(),
            })
        }
    };
    metrics.filter_map(want).collect()
}
