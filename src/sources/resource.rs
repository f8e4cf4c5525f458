//! Pods' CPU and memory, which the kubelets and the agents publish to the store.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;

use super::kubelet_time::sample_instant;
use crate::{
    engine::{MetricSource, Subscription},
    model::{
        Name, Pod, WallTime,
        scaling::{MetricSourceSpec, ResourceName, ScalingMetric},
    },
    policy::replicas::{MetricSample, ObservedMetric, PodSampleResult, is_within_noise},
    runner::now,
    store::{MetricStore, TotalUsage, TotalUsageCache},
};

/// A scaler with more pods waits for the engine's next tick, which is at most a second away.
const MAX_PODS_TO_WAKE_ON_AGENT_REPORT: usize = 15;
/// A kubelet's sample is several seconds old when it is scraped, so there is less to gain.
const MAX_PODS_TO_WAKE_ON_SCRAPE: usize = 4;

pub struct ResourceSource(Arc<MetricStore>);

struct ResourceSubscription {
    store: Arc<MetricStore>,
    resource: ResourceName,
    container: Option<Name>,
    total: TotalUsageCache,
    last_observed: Option<(Instant, TotalUsage)>,
}

impl ResourceSource {
    pub fn new(store: &Arc<MetricStore>) -> Self {
        Self(store.clone())
    }
}

impl MetricSource for ResourceSource {
    fn subscribe(&self, _: &Name, metric: &ScalingMetric) -> Option<Box<dyn Subscription>> {
        let MetricSourceSpec::Resource {
            resource,
            container,
        } = metric.source.clone()
        else {
            return None;
        };
        let (store, total) = (self.0.clone(), TotalUsageCache::default());
        Some(Box::new(ResourceSubscription {
            store,
            resource,
            container,
            total,
            last_observed: None,
        }))
    }
}

#[async_trait]
impl Subscription for ResourceSubscription {
    async fn observe(&mut self, pods: &[Arc<Pod>]) -> ObservedMetric {
        let (now, wall) = (now(), WallTime::now());
        // First, so that a scrape in between counts as a change.
        self.total.set_pods(&self.store, pods, now);
        self.last_observed = Some((now, self.total.total()));
        ObservedMetric::PerPod(
            pods.iter()
                .map(|pod| self.pod_sample(pod, now, wall))
                .collect(),
        )
    }

    async fn wait_for_new_sample(&self) {
        let max_pods = if self.total.has_agent_samples() {
            MAX_PODS_TO_WAKE_ON_AGENT_REPORT
        } else {
            MAX_PODS_TO_WAKE_ON_SCRAPE
        };
        if self.total.pod_count() > max_pods {
            return std::future::pending().await;
        }
        self.total.wait_for_scrape().await;
    }

    fn is_unchanged(&mut self, now: Instant) -> bool {
        self.total.refresh(&self.store, now);
        let (Some((observed, before)), total) = (&self.last_observed, self.total.total()) else {
            return false;
        };
        let amount = |usage: &TotalUsage| {
            let amounts = usage.amounts?;
            let amount = if self.resource == ResourceName::Cpu {
                amounts.cpu
            } else {
                amounts.memory
            };
            Some(amount.0.cast_signed())
        };
        // The total is of whole pods, and would hide a change in one container.
        self.container.is_none()
            && now < *observed + self.store.resolution()
            && total.unmeasured_pods == before.unmeasured_pods
            && (amount(before).zip(amount(&total)))
                .is_some_and(|(before, now)| is_within_noise(before, now))
    }
}

impl ResourceSubscription {
    fn pod_sample(&self, pod: &Pod, now: Instant, wall: WallTime) -> PodSampleResult {
        let usage =
            (self.store.pod_usage(pod, now)).ok_or("its kubelet has given no current sample")?;
        let (is_cpu, total) = (self.resource == ResourceName::Cpu, usage.total());
        let value =
            (self.resource).sum_containers(self.container.as_deref(), usage.cpu_and_memory());
        Ok(MetricSample {
            value: value.ok_or("that container does not run")?,
            at: total.at,
            // An agent sends a sample as soon as it has taken it.
            taken: if usage.is_from_agent {
                total.seen
            } else {
                sample_instant(total.at, total.seen, (now, wall))
            },
            window: if is_cpu { total.window } else { Duration::ZERO },
            is_slow: !usage.is_from_agent,
        })
    }
}
