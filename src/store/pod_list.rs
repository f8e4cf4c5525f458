//! Reads the usage of many pods, in an order of steps that lets the CPU's cache misses overlap.
//!
//! Consecutive pods of a list are on different nodes, and a large cluster's samples do not fit in the
//! cache. So each step is a short loop over a batch, which loads what the next step reads.

use std::{hint::black_box, sync::Arc, time::Instant};

use foldhash::HashMap;

use super::{MetricStore, PodUsage, SharedNodeEntry, max_sample_age, snapshot::TrackedContainer};
use crate::model::{Name, NameAddress, Pod};

const PODS_PER_BATCH: usize = 64;

struct PodListReader {
    store: Arc<MetricStore>,
    now: Instant,
    /// The pods of a node share its name, so most are looked up without reading any text.
    nodes: HashMap<NameAddress, KnownNode>,
}

struct KnownNode {
    /// Keeps its address from being given to another name.
    _name: Name,
    entry: Option<Arc<SharedNodeEntry>>,
}

impl MetricStore {
    /// Makes an item of each pod that has a [usage](Self::pod_usage), in order.
    pub fn map_pod_usages<T>(
        self: Arc<Self>,
        mut pods: impl Iterator<Item = Arc<Pod>>,
        now: Instant,
        to_item: impl Fn(Arc<Pod>, PodUsage) -> T,
    ) -> impl Iterator<Item = T> {
        let mut reader = PodListReader {
            store: self,
            now,
            nodes: HashMap::default(),
        };
        let next_batch = move || {
            let pods: Vec<_> = pods.by_ref().take(PODS_PER_BATCH).collect();
            (!pods.is_empty()).then(|| reader.read_batch(pods, &to_item))
        };
        std::iter::from_fn(next_batch).flatten()
    }
}

impl PodListReader {
    fn read_batch<T>(
        &mut self,
        pods: Vec<Arc<Pod>>,
        to_item: impl Fn(Arc<Pod>, PodUsage) -> T,
    ) -> Vec<T> {
        Pod::prefetch(&pods);
        self.look_up_new_nodes(&pods);
        let entry_of = |pod: &Arc<Pod>| {
            let node = self.nodes.get(&pod.node.as_ref()?.address())?;
            node.entry.as_deref()
        };
        let entries: Vec<_> = pods.iter().map(entry_of).collect();
        for entry in entries.iter().flatten() {
            black_box(entry.is_locked());
        }
        // A batch can have two pods of one node, and a plain second read would wait behind a writer
        // that waits for the first.
        let entries: Vec<_> = (entries.into_iter())
            .map(|it| Some(it?.read_recursive()))
            .collect();
        for entry in entries.iter().flatten() {
            entry.snapshot.prefetch_index();
        }
        let containers: Vec<_> = (pods.iter().zip(&entries))
            .filter_map(|(pod, entry)| Some(entry.as_ref()?.snapshot.likely_containers(pod)))
            .collect();
        (containers.into_iter().flatten()).for_each(TrackedContainer::prefetch);

        let max_age = max_sample_age(self.store.resolution);
        let mut items = Vec::with_capacity(pods.len());
        for (pod, entry) in pods.into_iter().zip(entries) {
            if let Some(usage) = entry.and_then(|it| it.pod_usage(&pod, self.now, max_age)) {
                items.push(to_item(pod, usage));
            }
        }
        items
    }

    fn look_up_new_nodes(&mut self, pods: &[Arc<Pod>]) {
        let entries = self.store.nodes.read();
        for name in pods.iter().filter_map(|pod| pod.node.as_ref()) {
            (self.nodes.entry(name.address())).or_insert_with(|| KnownNode {
                _name: name.clone(),
                entry: entries.get(name).cloned(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Node, PodPhase, RunningContainer},
        store::{
            NodeReadings,
            tracker::tests::{LIMITS, reading},
        },
    };

    fn running_pod(number: u64, node: Option<Name>) -> Arc<Pod> {
        Arc::new(Pod {
            uid: number.to_string().as_str().into(),
            node,
            phase: PodPhase::Running,
            running_containers: [RunningContainer {
                id: None,
                name: "app".into(),
                started: None,
            }]
            .into(),
            ..Pod::default()
        })
    }

    #[test]
    fn each_measured_pod_is_listed_in_order_with_its_own_usage() {
        let (store, now) = (
            Arc::new(MetricStore::new(LIMITS.resolution)),
            Instant::now(),
        );
        let shared_name = Name::from("a");
        // The second batch has no usage at all.
        let node_of = |number: u64| match number % 4 {
            _ if (64..128).contains(&number) => None,
            0 => Some(shared_name.clone()),
            1 => Some("a".into()),
            2 => Some("b".into()),
            _ => Some("not-scraped".into()),
        };
        let pods: Vec<_> = (0..200).map(|it| running_pod(it, node_of(it))).collect();
        for node in ["a", "b"] {
            let writer = store.add_node(node.into());
            let own = (0..)
                .zip(&pods)
                .filter(|(_, it)| it.node.as_deref() == Some(node));
            // Each pod uses as many cores as its number says.
            for (at, factor) in [(0, 0), (10, 10)] {
                let readings = NodeReadings {
                    clock_skew: None,
                    node: None,
                    pods: own.clone().map(|(_, pod)| pod.clone()).collect(),
                    containers: (own.clone())
                        .map(|(number, _)| Some(reading(at, number * factor, -900)))
                        .collect(),
                };
                writer.publish(&Node::default(), &readings, now);
            }
        }

        let cores = |pod: Arc<Pod>, usage: PodUsage| {
            (pod.uid.to_string(), usage.total().cpu.0 / 1_000_000_000)
        };
        let listed: Vec<_> = store.map_pod_usages(pods.into_iter(), now, cores).collect();
        let measured = (0..64).chain(128..200).filter(|it| it % 4 != 3);
        let expected: Vec<_> = measured.map(|it: u64| (it.to_string(), it)).collect();
        assert_eq!(listed, expected);
    }
}
