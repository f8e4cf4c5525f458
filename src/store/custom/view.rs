//! From the feeds to the value of one object.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Feeds, Key, Value, measure::Tally};
use crate::model::{
    Phase, Pod, Uid, WallTime,
    custom::{Kind, Missing, Query},
};

/// A pod that has been Ready for less than this may not have its first value yet.
const POD_START: Duration = Duration::from_secs(30);
/// The same for cAdvisor, which takes that long to have two samples.
const CADVISOR_START: Duration = Duration::from_mins(1);

/// The store at one moment, read with one window for rates.
pub struct View {
    pub(super) feeds: Arc<Feeds>,
    pub(super) window: Duration,
    pub(super) now: Instant,
    pub(super) wall: WallTime,
}

impl View {
    /// The value for the object of `kind` that is called `name` and has these `pods`.
    pub fn value(
        &self,
        kind: Kind,
        name: &str,
        pods: &[Arc<Pod>],
        query: &Arc<Query>,
    ) -> Result<Value, Missing> {
        let tally = match (kind, pods) {
            (Kind::Pod, [pod]) => self.of_pod(pod, query),
            (Kind::Node, _) if query.is_cadvisors() => self.of_cadvisor(name, None, query),
            _ => self.sum(kind, pods, query),
        };
        tally?.into_value()
    }

    /// A pod's own series comes before cAdvisor's of the same name, as in prometheus-adapter.
    fn of_pod(&self, pod: &Pod, query: &Arc<Query>) -> Result<Tally, Missing> {
        let node = pod
            .node
            .as_ref()
            .filter(|_| pod.phase == Phase::Running)
            .ok_or(Missing::NotRunning)?;
        match self.of_pages(pod, query) {
            Err(missing) if missing.is_absence() && query.is_cadvisors() => {
                self.of_cadvisor(node, Some(pod.uid.clone()), query)
            }
            own => own,
        }
    }

    fn of_pages(&self, pod: &Pod, query: &Arc<Query>) -> Result<Tally, Missing> {
        let feeds = self
            .feeds
            .pods
            .get(&pod.uid)
            .ok_or(Missing::WarmingUp)?
            .as_ref()
            .map_err(Clone::clone)?;
        let key = Key {
            pod: Some(pod.uid.clone()),
            query: query.clone(),
        };
        let mut pages = Vec::with_capacity(feeds.len());
        for feed in feeds {
            match feed.read(&key, self.window, self.now) {
                // A port that was only guessed may serve something else. A named one must answer.
                Err(missing) if missing.is_failure() && !feed.is_guess => return Err(missing),
                page => pages.push(page),
            }
        }
        match Tally::total(pages.into_iter(), Missing::is_absence) {
            Err(Missing::WarmingUp) if self.feeds.crowded.contains(&pod.uid) => Err(
                Missing::OverLimit("too many of this pod's metrics are wanted".into()),
            ),
            total => total,
        }
    }

    fn of_cadvisor(
        &self,
        node: &str,
        pod: Option<Uid>,
        query: &Arc<Query>,
    ) -> Result<Tally, Missing> {
        let feed = self.feeds.cadvisors.get(node).ok_or(Missing::WarmingUp)?;
        feed.read(
            &Key {
                pod,
                query: query.clone(),
            },
            self.window,
            self.now,
        )
    }

    /// A sum without one of its pods would be too low, and would shrink whatever scales on it.
    fn sum(&self, kind: Kind, pods: &[Arc<Pod>], query: &Arc<Query>) -> Result<Tally, Missing> {
        let start = if query.is_cadvisors() {
            CADVISOR_START
        } else {
            POD_START
        };
        // The pods of a namespace or a node are of all sorts, and only some have the metric.
        let are_alike = kind.is_namespaced();
        let (mut total, mut excuse): (Option<Tally>, Option<Missing>) = (None, None);
        for pod in pods {
            let Some(ready_since) = pod.ready_since() else {
                continue;
            };
            let blame = |missing| Missing::OfPod(pod.name.clone(), Box::new(missing));
            match self.of_pod(pod, query) {
                Ok(tally) => total = Some(Tally::add(total, tally)?),
                Err(Missing::NoAnnotation) if !are_alike => {}
                Err(missing) if !are_alike && missing.is_absence() && !missing.is_failure() => {
                    excuse = excuse.or(Some(blame(missing)));
                }
                Err(missing) if self.wall.since(ready_since) < start => {
                    excuse = Some(blame(missing));
                }
                Err(missing) => return Err(blame(missing)),
            }
        }
        total.ok_or_else(|| excuse.unwrap_or(Missing::NoPods))
    }

    /// Whether waiting a little could give the object, or any of its pods, a value.
    pub fn is_warming(
        &self,
        kind: Kind,
        name: &str,
        pods: &[Arc<Pod>],
        query: &Arc<Query>,
    ) -> bool {
        let is_warming = |result| matches!(result, Err(Missing::WarmingUp));
        if kind == Kind::Node && query.is_cadvisors() {
            return is_warming(self.of_cadvisor(name, None, query));
        }
        pods.iter().any(|pod| is_warming(self.of_pod(pod, query)))
    }
}
