//! Custom metrics in memory: who wants which, and the recent samples of those.

mod budget;
mod demand;
mod feed;
mod history;
mod measure;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

pub use budget::Budget;
pub use demand::Demand;
pub use feed::{Feed, Key, Observation};
pub use history::{Part, Point, Slot};
pub use measure::Value;
use parking_lot::RwLock;

use self::measure::Tally;
use crate::model::{
    Name, Phase, Pod, Uid, WallTime,
    custom::{Kind, Missing, Query},
};

/// A pod that has been Ready for less than this may not have its first value yet.
const POD_START: Duration = Duration::from_secs(30);
/// The same for cAdvisor, which takes that long to have two samples.
const CADVISOR_START: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct CustomStore {
    pub demand: Demand,
    feeds: RwLock<Arc<Feeds>>,
}

/// The feeds that are being scraped.
#[derive(Default)]
pub struct Feeds {
    /// One for each of a pod's pages, or why it has none.
    pub pods: HashMap<Uid, Result<Vec<Arc<Feed>>, Missing>>,
    pub cadvisors: HashMap<Name, Arc<Feed>>,
    /// Pods of which more metrics are wanted than are scraped.
    pub crowded: HashSet<Uid>,
}

/// How many pages are being scraped.
pub struct PageCounts {
    pub pods: usize,
    pub cadvisors: usize,
}

/// The store at one moment, read with one window for rates.
pub struct View {
    feeds: Arc<Feeds>,
    window: Duration,
    now: Instant,
    wall: WallTime,
}

impl CustomStore {
    pub fn set_feeds(&self, feeds: Feeds) {
        *self.feeds.write() = Arc::new(feeds);
    }

    pub fn view(&self, window: Duration, now: Instant, wall: WallTime) -> View {
        View {
            feeds: self.feeds.read().clone(),
            window,
            now,
            wall,
        }
    }

    pub fn page_counts(&self) -> PageCounts {
        let feeds = self.feeds.read();
        PageCounts {
            pods: feeds.pods.values().flatten().map(Vec::len).sum(),
            cadvisors: feeds.cadvisors.len(),
        }
    }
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
        let read = |feed: &Arc<Feed>| feed.read(&key, self.window, self.now);
        // A port that was only guessed may serve something else. One that was named must answer.
        let mut named = feeds
            .iter()
            .filter(|feed| feeds.len() > 1 && !feed.is_guess());
        if let Some(failure) = named.find_map(|feed| read(feed).err().filter(Missing::is_failure)) {
            return Err(failure);
        }
        match Tally::total(feeds.iter().map(read), Missing::is_absence) {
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
