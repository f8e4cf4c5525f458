//! Reads the usage of many pods, in an order of steps that lets the CPU's cache misses overlap.
//!
//! Consecutive pods of a list are on different nodes, and a large cluster's samples do not fit in the
//! CPU's cache. So each step is a short loop over a batch, which loads what the next step reads.

use std::{hint::black_box, sync::Arc, time::Instant};

use foldhash::HashMap;

use super::{MetricStore, PodUsage, SharedNodeEntry, max_sample_age, snapshot::TrackedContainer};
use crate::model::{Name, NameAddress, Pod};

const PODS_PER_BATCH: usize = 64;

struct PodListReader {
    store: Arc<MetricStore>,
    now: Instant,
    /// The node names of pods are interned, so a lookup by address need not read the text.
    nodes: HashMap<NameAddress, KnownNode>,
}

struct KnownNode {
    /// Keeps its address from being given to another name.
    _name: Name,
    entry: Option<Arc<SharedNodeEntry>>,
}

impl MetricStore {
    /// Makes an item of each pod that has a [usage](Self::pod_usage), in order. `to_item` is called
    /// with nodes locked, so it must not use the store.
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
        let locks: Vec<_> = pods.iter().map(entry_of).collect();
        // Taking a lock waits for its cache miss, so all are loaded first.
        for lock in locks.iter().flatten() {
            black_box(lock.is_locked());
        }
        // A batch can have two pods of one node, and a plain second read would wait behind a writer
        // that waits for the first.
        let entries: Vec<_> = (locks.into_iter())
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
        let scraped = self.store.nodes.read();
        for name in pods.iter().filter_map(|pod| pod.node.as_ref()) {
            (self.nodes.entry(name.address())).or_insert_with(|| KnownNode {
                _name: name.clone(),
                entry: scraped.get(name).cloned(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{iter::repeat_n, thread};

    use super::*;
    use crate::{
        model::Node,
        store::{
            NodeReadings, NodeSampleWriter,
            tests::running_pod_on,
            tracker::tests::{LIMITS, reading},
        },
    };

    const POD_COUNT: u64 = 200;

    /// The second batch has no usage at all. Each pod has its own copy of its node's name.
    fn running_pod(number: u64) -> Arc<Pod> {
        let node = match number % 3 {
            0 => "a",
            1 => "b",
            _ => "not-scraped",
        };
        Arc::new(Pod {
            uid: number.to_string().as_str().into(),
            ..running_pod_on((!(64..128).contains(&number)).then_some(node))
        })
    }

    /// Each pod uses as many cores as its number says.
    fn readings(node: &str, second: i64) -> NodeReadings {
        let pods = (0..POD_COUNT).map(|number| (number, running_pod(number)));
        let (containers, pods) = (pods.filter(|(_, it)| it.node.as_deref() == Some(node)))
            .map(|(number, pod)| {
                (
                    Some(reading(second, number * second.unsigned_abs(), -900)),
                    pod,
                )
            })
            .unzip();
        NodeReadings {
            clock_skew: None,
            node: None,
            pods,
            containers,
        }
    }

    fn scraped_store() -> (Arc<MetricStore>, [NodeSampleWriter; 2]) {
        let store = MetricStore::new(LIMITS.resolution);
        let writers = ["a", "b"].map(|node| {
            let writer = store.add_node(node.into());
            for second in [0, 10] {
                writer.publish(&Node::default(), &readings(node, second), Instant::now());
            }
            writer
        });
        (store.into(), writers)
    }

    /// Each listed pod's number, after a check of its usage.
    fn list(
        store: &Arc<MetricStore>,
        pods: impl Iterator<Item = Arc<Pod>>,
    ) -> impl Iterator<Item = u64> {
        store
            .clone()
            .map_pod_usages(pods, Instant::now(), |pod, usage| {
                let cores = usage.total().cpu.0 / 1_000_000_000;
                assert_eq!(pod.uid.to_string(), cores.to_string());
                cores
            })
    }

    fn measured_pods() -> Vec<u64> {
        let bound = (0..64).chain(128..POD_COUNT);
        bound.filter(|it| it % 3 != 2).collect()
    }

    #[test]
    fn each_measured_pod_is_listed_in_order_with_its_own_usage() {
        let (store, _) = scraped_store();
        // Each batch's names are freed before the next batch's are allocated.
        let listed: Vec<_> = list(&store, (0..POD_COUNT).map(running_pod)).collect();
        assert_eq!(listed, measured_pods());
    }

    #[test]
    fn a_list_in_progress_keeps_nothing_of_a_node_that_is_removed_or_added_again() {
        let changes: [fn(&MetricStore); 2] =
            [|it| it.remove_node("a"), |it| drop(it.add_node("a".into()))];
        for change in changes {
            let (store, _) = scraped_store();
            let scrapes = store.subscribe_to_node("a").unwrap();
            let mut listed = list(&store, repeat_n(running_pod(0), 2 * PODS_PER_BATCH));
            assert_eq!(listed.by_ref().take(PODS_PER_BATCH).count(), PODS_PER_BATCH);
            change(&store);
            assert!(scrapes.has_changed().is_err());
            assert_eq!(listed.next(), None);
        }
    }

    #[test]
    fn lists_are_whole_while_a_node_is_being_written() {
        let (store, [writer, _]) = scraped_store();
        let repeated = readings("a", 10);
        let pods: Vec<_> = (0..POD_COUNT).map(running_pod).collect();
        thread::scope(|scope| {
            let lists = scope.spawn(|| {
                for _ in 0..200 {
                    let listed: Vec<_> = list(&store, pods.iter().cloned()).collect();
                    assert_eq!(listed, measured_pods());
                }
            });
            while !lists.is_finished() {
                writer.publish(&Node::default(), &repeated, Instant::now());
            }
        });
    }
}
