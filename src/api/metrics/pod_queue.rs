//! Holds the pods of a long protobuf list between measuring and writing it.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use prost::encoding::{decode_varint, encode_varint};

use super::objects::PodMetrics;
use crate::{
    api::reply::ItemQueue,
    model::{Bytes, Nanocores, Pod, WallTime},
    store::{PodUsage, ResourceUsage},
};

/// A pod takes about 40 bytes here, a sixth of a `PodMetrics`. Each must have the usage of exactly
/// its running containers, as it has from the store.
pub struct PodMetricsQueue {
    pods: VecDeque<Arc<Pod>>,
    /// For each pod its timestamp and window, and then each container's CPU, memory and swap.
    varints: BytesMut,
    created: WallTime,
    now: Instant,
}

impl PodMetricsQueue {
    pub fn new(created: WallTime, now: Instant) -> Self {
        Self {
            pods: VecDeque::new(),
            varints: BytesMut::new(),
            created,
            now,
        }
    }
}

impl ItemQueue<PodMetrics> for PodMetricsQueue {
    fn push(&mut self, PodMetrics { pod, usage, .. }: PodMetrics) {
        let mut write = |number| encode_varint(number, &mut self.varints);
        let total = usage.total();
        write(total.at.unix_millis());
        write(total.window.as_millis().try_into().unwrap_or(0));
        for (_, container) in usage.containers() {
            write(container.cpu.0);
            write(container.memory.0);
            write(container.swap.map_or(0, |it| it.0 + 1));
        }
        self.pods.push_back(pod);
    }

    fn pop(&mut self) -> Option<PodMetrics> {
        let pod = self.pods.pop_front()?;
        let mut read = || decode_varint(&mut self.varints).unwrap_or(0);
        let at = WallTime::default() + Duration::from_millis(read());
        let window = Duration::from_millis(read());
        let containers = pod.running_containers.iter().map(|container| {
            let usage = ResourceUsage {
                at,
                seen: self.now,
                window,
                cpu: Nanocores(read()),
                memory: Bytes(read()),
                swap: read().checked_sub(1).map(Bytes),
            };
            (container.name.clone(), usage)
        });
        Some(PodMetrics {
            usage: PodUsage::new(containers.collect())?,
            created: self.created,
            pod,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::reply::ProtobufMessage, model::RunningContainer};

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
        let metrics = |count: u64| {
            let usage = PodUsage::new((0..count).map(container).collect()).unwrap();
            let running = usage.containers().iter().map(|(name, _)| RunningContainer {
                name: name.clone(),
                id: None,
                started: None,
            });
            let pod = Arc::new(Pod {
                running_containers: running.collect(),
                ..Pod::default()
            });
            PodMetrics {
                pod,
                usage,
                created,
            }
        };
        let encode = |metrics: PodMetrics| {
            let mut out = Vec::new();
            metrics.write(&mut out);
            out
        };
        let (mut queue, counts) = (PodMetricsQueue::new(created, now), [3, 1, 2]);
        for count in counts {
            queue.push(metrics(count));
        }
        let popped: Vec<_> = std::iter::from_fn(|| queue.pop()).map(encode).collect();
        assert_eq!(popped, counts.map(metrics).map(encode));
    }
}
