//! From the feeds to the value of one object.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Feeds, Key, Value, known::KnownSeries, measure::Tally};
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
    pub(super) known: Arc<KnownSeries>,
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
            &[],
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
                // The pod has the metric, and the selector picks none of its series.
                Err(missing @ Missing::NoMatchingSeries) => excuse = Some(blame(missing)),
                Err(missing) if !are_alike && self.is_unrelated(pod, query, &missing) => {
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

    /// Whether nothing suggests that the pod has the metric. If its page fails, that takes knowing
    /// that no replica of it has given the metric either. Every pod has cAdvisor's.
    fn is_unrelated(&self, pod: &Pod, query: &Arc<Query>, missing: &Missing) -> bool {
        let is_expected =
            || query.is_cadvisors() || !self.known.pages_of_replicas(pod, query).is_empty();
        missing.is_absence() && !(missing.is_failure() && is_expected())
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
