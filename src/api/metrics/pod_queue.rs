//! Holds the pods of a long protobuf list between measuring and writing it.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use prost::encoding::{decode_varint, encode_varint};

use super::{
    objects::PodMetrics,
    protobuf::{PodMetricsMessage, UsageAmounts, write_shared_metadata},
};
use crate::{
    api::reply::{ItemQueue, LengthCounter, ServedMetadata, write_item},
    model::{Bytes, Labels, Name, Nanocores, Pod, WallTime},
};

/// A pod takes about 40 bytes here, a sixth of a `PodMetrics`. Each must have the usage of exactly
/// its running containers, as it has from the store.
pub struct PodMetricsQueue {
    /// Small allocations fit into the heap's holes, and are freed as the list is written.
    batches: VecDeque<PodBatch>,
    /// Where the next pod is in the first batch's `pods` and `varints`.
    next: (usize, usize),
    metadata: SharedMetadataCache,
    /// These two only keep their allocations.
    varints: Vec<u8>,
    amounts: Vec<UsageAmounts>,
}

struct PodBatch {
    pods: Box<[Arc<Pod>]>,
    /// For each pod its timestamp and window, and then each container's CPU, memory and swap.
    varints: Box<[u8]>,
}

/// The replicas of a workload follow each other, and their labels are a third of the list.
struct SharedMetadataCache {
    created: WallTime,
    key: Option<(Name, Labels)>,
    encoded: Vec<u8>,
}

impl PodMetricsQueue {
    pub fn new(created: WallTime) -> Self {
        Self {
            batches: VecDeque::new(),
            next: (0, 0),
            metadata: SharedMetadataCache {
                created,
                key: None,
                encoded: Vec::new(),
            },
            varints: Vec::new(),
            amounts: Vec::new(),
        }
    }
}

impl ItemQueue<PodMetrics> for PodMetricsQueue {
    fn push_all(&mut self, items: impl Iterator<Item = PodMetrics>) -> usize {
        let (mut pods, mut length) = (Vec::new(), LengthCounter(0));
        self.varints.clear();
        for PodMetrics { pod, usage, .. } in items {
            let (total, containers) = (usage.total(), usage.containers().iter());
            let mut write = |number| encode_varint(number, &mut self.varints);
            write(total.at.unix_millis());
            write(total.window.as_millis().try_into().unwrap_or(0));
            for (_, container) in containers.clone() {
                write(container.cpu.0);
                write(container.memory.0);
                write(container.swap.map_or(0, |it| it.0 + 1));
            }
            let message = PodMetricsMessage {
                name: &pod.name,
                shared_metadata: self.metadata.encode(&pod),
                timestamp: total.at,
                window: total.window,
                containers: containers.map(|(name, it)| (&**name, it.into())),
            };
            write_item(&mut length, &message);
            pods.push(pod);
        }
        if !pods.is_empty() {
            self.batches.push_back(PodBatch {
                pods: pods.into(),
                varints: self.varints.as_slice().into(),
            });
        }
        length.0
    }

    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        let Some(batch) = self.batches.front() else {
            return false;
        };
        if self.next.0 == 0 {
            Pod::prefetch(&batch.pods);
        }
        let (pod, mut varints) = (&batch.pods[self.next.0], &batch.varints[self.next.1..]);
        let mut read = || decode_varint(&mut varints).unwrap_or(0);
        let timestamp = WallTime::default() + Duration::from_millis(read());
        let window = Duration::from_millis(read());
        self.amounts.clear();
        (self.amounts).extend(pod.running_containers.iter().map(|_| UsageAmounts {
            cpu: Nanocores(read()),
            memory: Bytes(read()),
            swap: read().checked_sub(1).map(Bytes),
        }));
        let names = pod.running_containers.iter().map(|it| &*it.name);
        let message = PodMetricsMessage {
            name: &pod.name,
            shared_metadata: self.metadata.encode(pod),
            timestamp,
            window,
            containers: names.zip(self.amounts.iter().copied()),
        };
        write_item(out, &message);
        self.next = (self.next.0 + 1, batch.varints.len() - varints.len());
        if self.next.0 == batch.pods.len() {
            self.batches.pop_front();
            self.next = (0, 0);
        }
        true
    }
}

impl SharedMetadataCache {
    #[inline]
    fn encode(&mut self, pod: &Pod) -> &[u8] {
        let is_same = |(namespace, labels): &(Name, Labels)| {
            labels.is_shared_with(&pod.labels) && *namespace == pod.namespace
        };
        if !self.key.as_ref().is_some_and(is_same) {
            self.key = Some((pod.namespace.clone(), pod.labels.clone()));
            self.encoded.clear();
            let metadata = ServedMetadata::from_pod(pod, self.created);
            write_shared_metadata(&mut self.encoded, &metadata);
        }
        &self.encoded
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::{
        model::RunningContainer,
        store::{PodUsage, ResourceUsage},
    };

    #[test]
    fn a_pod_is_encoded_the_same_after_the_queue() {
        let (created, now) = (WallTime::now(), Instant::now());
        let container = |at: u64| {
            let usage = ResourceUsage {
                at: created - Duration::from_secs(at * 7),
                seen: now,
                window: Duration::from_millis(15_001 + at),
                cpu: Nanocores(at << 33),
                memory: Bytes(1 << (at * 20)),
                swap: at.checked_sub(1).map(Bytes),
            };
            (format!("container-{at}").as_str().into(), usage)
        };
        let labels = ["web", "api"].map(|app| Labels::from_iter([("app", app)]));
        let metrics = |&(namespace, app, count): &(&str, usize, u64)| {
            let usage = PodUsage::new((0..count).map(container).collect()).unwrap();
            let running = usage.containers().iter().map(|(name, _)| RunningContainer {
                name: name.clone(),
                id: None,
                started: None,
            });
            let pod = Arc::new(Pod {
                namespace: namespace.into(),
                name: "p".repeat(app * 200).as_str().into(),
                labels: labels[app].clone(),
                running_containers: running.collect(),
                ..Pod::default()
            });
            PodMetrics {
                pod,
                usage,
                created,
            }
        };
        let batches: [&[_]; 4] = [
            &[("a", 0, 3), ("a", 0, 1), ("b", 0, 2)],
            &[],
            &[("b", 1, 1)],
            &[("b", 1, 2), ("b", 0, 1)],
        ];
        let (mut queue, mut expected) = (PodMetricsQueue::new(created), Vec::new());
        let mut length = 0;
        for batch in batches {
            length += queue.push_all(batch.iter().map(metrics));
            (batch.iter().map(metrics)).for_each(|it| write_item(&mut expected, &it));
        }
        let mut written = Vec::new();
        while queue.write_next(&mut written) {}
        assert_eq!((length, written), (expected.len(), expected));
    }
}
