//! From what is wanted to the pages to scrape, and the metrics to take from each.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    cluster::{Index, ScrapeSources},
    model::{
        Name, Phase, Pod, Uid,
        custom::{Kind, Missing, PodEndpoint, Query, Want},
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
    /// The pod, for a job on one of its own pages.
    pub fn pod(&self) -> Option<&Pod> {
        self.items.iter().find_map(|item| item.pod.as_deref())
    }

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
                let items = self.cadvisors.entry(subject.name).or_default();
                let item = Item {
                    pod: None,
                    query: want.query.clone(),
                };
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
            let sources =
                sources.or_insert_with(|| index.scrape_sources.in_namespace(&pod.namespace));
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
