//! The total CPU and memory usage of a set of pods.

use std::{sync::Arc, time::Instant};

use futures::future::select_all;
use tokio::sync::watch;

use super::{MetricStore, max_sample_age};
use crate::model::{
    Bytes, Milli, Nanocores, Pod, PodPhase,
    quota::{Amount, Amounts},
};

pub struct TotalUsage {
    /// The sum over pods that have a current value. `None` if pods are running and none has one.
    pub amounts: Option<Amounts>,
    /// The running pods that are left out.
    pub unmeasured_pods: u32,
}

/// The total of a fixed set of pods. A refresh reads only those that were scraped or have expired.
#[derive(Default)]
pub struct TotalUsageCache(Vec<CachedPod>);

struct CachedPod {
    pod: Arc<Pod>,
    /// `None` while its node is not scraped.
    scrapes: Option<watch::Receiver<()>>,
    usage: Option<PodContribution>,
}

#[derive(Clone, Copy)]
struct PodContribution {
    cpu: Nanocores,
    memory: Bytes,
    expires: Instant,
    is_from_agent: bool,
}

impl MetricStore {
    pub fn total_usage(&self, pods: &[Arc<Pod>], now: Instant) -> TotalUsage {
        running_pods(pods)
            .map(|pod| self.pod_contribution(pod, now))
            .collect()
    }

    fn cache_pod(&self, pod: Arc<Pod>, now: Instant) -> CachedPod {
        CachedPod {
            // Subscribe before reading, so that no scrape is missed.
            scrapes: pod
                .node
                .as_ref()
                .and_then(|node| self.subscribe_to_node(node)),
            usage: self.pod_contribution(&pod, now),
            pod,
        }
    }

    fn pod_contribution(&self, pod: &Pod, now: Instant) -> Option<PodContribution> {
        let pod = self.pod_usage(pod, now)?;
        let usage = pod.total();
        Some(PodContribution {
            is_from_agent: pod.is_from_agent,
            cpu: usage.cpu,
            memory: usage.memory,
            expires: usage.seen + max_sample_age(self.resolution),
        })
    }
}

fn running_pods(pods: &[Arc<Pod>]) -> impl Iterator<Item = &Arc<Pod>> {
    pods.iter().filter(|pod| pod.phase == PodPhase::Running)
}

impl TotalUsageCache {
    pub fn pod_count(&self) -> usize {
        self.0.len()
    }

    pub fn has_agent_samples(&self) -> bool {
        (self.0.iter().filter_map(|it| it.usage)).any(|it| it.is_from_agent)
    }

    /// Replaces the set of pods, and brings their usage up to date.
    pub fn set_pods(&mut self, store: &MetricStore, pods: &[Arc<Pod>], now: Instant) {
        let known = self.0.iter().map(|it| Arc::as_ptr(&it.pod));
        if known.eq(running_pods(pods).map(Arc::as_ptr)) {
            return self.refresh(store, now);
        }
        let cached = |pod: &Arc<Pod>| store.cache_pod(pod.clone(), now);
        self.0 = running_pods(pods).map(cached).collect();
    }

    pub fn total(&self) -> TotalUsage {
        self.0.iter().map(|cached| cached.usage).collect()
    }

    pub fn refresh(&mut self, store: &MetricStore, now: Instant) {
        for cached in &mut self.0 {
            let was_scraped = cached.scrapes.as_mut().and_then(|it| {
                let has_changed = it.has_changed().ok()?;
                Some(has_changed && it.borrow_and_update().has_changed())
            });
            match was_scraped {
                None => *cached = store.cache_pod(cached.pod.clone(), now),
                Some(false) if cached.usage.is_none_or(|it| now <= it.expires) => {}
                Some(_) => cached.usage = store.pod_contribution(&cached.pod, now),
            }
        }
    }

    /// Returns once one of the pods' nodes has been scraped or removed since the last refresh.
    pub async fn wait_for_scrape(&self) {
        let mut nodes: Vec<_> = self.0.iter().filter_map(|it| it.scrapes.clone()).collect();
        if nodes.is_empty() {
            return std::future::pending().await;
        }
        drop(select_all(nodes.iter_mut().map(|node| Box::pin(node.changed()))).await);
    }
}

impl FromIterator<Option<PodContribution>> for TotalUsage {
    fn from_iter<I: IntoIterator<Item = Option<PodContribution>>>(usages: I) -> Self {
        let (mut sum, mut unmeasured_pods) = (None, 0);
        for usage in usages {
            let Some(usage) = usage else {
                unmeasured_pods += 1;
                continue;
            };
            let (cpu, memory) = sum.unwrap_or_default();
            sum = Some((usage.cpu + cpu, usage.memory + memory));
        }
        let sum = sum.or_else(|| (unmeasured_pods == 0).then(Default::default));
        Self {
            amounts: sum.map(|(cpu, memory)| Amounts {
                cpu: Amount(Milli::from(cpu).0.unsigned_abs().into()),
                memory: Amount(memory.0.into()),
            }),
            unmeasured_pods,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;
    use crate::{
        model::Node,
        store::{
            NodeReadings,
            tests::running_pod_on,
            tracker::tests::{LIMITS, reading},
        },
    };

    #[test]
    fn the_cached_total_reflects_scrapes_expiry_and_node_removal() {
        let (store, now) = (MetricStore::new(LIMITS.resolution), Instant::now());
        let pods = vec![Arc::new(running_pod_on(Some("n")))];
        let mut cache = TotalUsageCache::default();
        cache.set_pods(&store, &pods, now);
        let node = store.add_node("n".into());
        let scrape = |at, cpu_seconds| {
            let readings = NodeReadings {
                clock_skew: None,
                node: None,
                pods: pods.clone(),
                containers: vec![Some(reading(at, cpu_seconds, -900))],
            };
            node.publish(&Node::default(), &readings, now);
        };
        let millicores = |cache: &mut TotalUsageCache, now| {
            cache.refresh(&store, now);
            cache.total().amounts.map(|it| it.cpu.0)
        };

        scrape(0, 100);
        assert_eq!(millicores(&mut cache, now), None);
        assert!(cache.wait_for_scrape().now_or_never().is_none());
        scrape(10, 105);
        assert!(cache.wait_for_scrape().now_or_never().is_some());
        assert_eq!(millicores(&mut cache, now), Some(500));
        assert_eq!(millicores(&mut cache, now + Duration::from_mins(2)), None);

        scrape(20, 115);
        assert_eq!(millicores(&mut cache, now), Some(1000));
        store.remove_node("n");
        drop(node);
        assert_eq!(millicores(&mut cache, now), None);
    }
}
