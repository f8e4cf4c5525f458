//! `Pods` and `Object` metrics, which the custom metrics scraper publishes to the store.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{kubelet_time::sample_instant, name_suggestions::NameSuggestions};
use crate::{
    cluster::{ClusterCache, DescribedObject},
    engine::{MetricSource, Subscription, UnavailableSubscription},
    model::{
        CustomMetric, Milli, Name, Pod, WallTime,
        custom::{ListPodMetricNamesFn, MetricQuery, MissingReason, ObjectKind},
        scaling::{MetricSourceSpec, ScalingMetric},
    },
    policy::replicas::{MetricSample, ObservedMetric},
    runner::now,
    store::{MetricStore, custom::CustomMetricValue},
};

#[derive(Clone)]
pub struct CustomSource {
    cache: Arc<ClusterCache>,
    store: Arc<MetricStore>,
    inspect: Option<ListPodMetricNamesFn>,
    rate_window: Duration,
}

struct CustomSubscription {
    source: CustomSource,
    metric: CustomMetric,
    suggestions: NameSuggestions,
}

impl CustomSource {
    pub fn new(
        cache: &Arc<ClusterCache>,
        store: &Arc<MetricStore>,
        inspect: Option<ListPodMetricNamesFn>,
        rate_window: Duration,
    ) -> Self {
        Self {
            cache: cache.clone(),
            store: store.clone(),
            inspect,
            rate_window,
        }
    }

    fn pod_samples(
        &self,
        pods: &[Arc<Pod>],
        query: &Arc<MetricQuery>,
    ) -> Vec<Result<MetricSample, MissingReason>> {
        let view = self
            .store
            .custom
            .view_at(self.rate_window, now(), WallTime::now());
        let value = |pod: &Arc<Pod>| {
            view.object_value(ObjectKind::Pod, &pod.name, std::slice::from_ref(pod), query)
        };
        pods.iter()
            .map(|pod| Ok(to_sample(value(pod)?, query)))
            .collect()
    }

    fn object_sample(
        &self,
        kind: ObjectKind,
        object: &DescribedObject,
        query: &Arc<MetricQuery>,
    ) -> Result<MetricSample, MissingReason> {
        let view = self
            .store
            .custom
            .view_at(self.rate_window, now(), WallTime::now());
        Ok(to_sample(
            view.object_value(kind, &object.name, &object.pods, query)?,
            query,
        ))
    }
}

impl MetricSource for CustomSource {
    fn subscribe(&self, _: &Name, metric: &ScalingMetric) -> Option<Box<dyn Subscription>> {
        let MetricSourceSpec::Custom(metric) = &metric.source else {
            return None;
        };
        let Some(inspect) = self.inspect.clone() else {
            return Some(Box::new(UnavailableSubscription(
                "custom metrics are switched off",
            )));
        };
        let suggestions = NameSuggestions::new(self.cache.clone(), inspect);
        Some(Box::new(CustomSubscription {
            source: self.clone(),
            metric: metric.clone(),
            suggestions,
        }))
    }
}

#[async_trait]
impl Subscription for CustomSubscription {
    async fn observe(&mut self, pods: &[Arc<Pod>]) -> ObservedMetric {
        let Self {
            source,
            metric,
            suggestions,
        } = self;
        match metric {
            CustomMetric::Pods(query) => {
                let samples = source.pod_samples(pods, query);
                suggestions.refresh(query, pods, &samples).await;
                let samples = samples.into_iter();
                ObservedMetric::PerPod(
                    samples
                        .map(|it| it.map_err(|it| suggestions.describe(&it)))
                        .collect(),
                )
            }
            CustomMetric::Object(request) => {
                let (kind, query) = (request.scope.kind, &request.query);
                let [object] = &source.cache.described_objects(&request.scope)[..] else {
                    return ObservedMetric::Failed(format!("there is no such {}", kind.name()));
                };
                let missing = match source.object_sample(kind, object, query) {
                    Ok(sample) => return ObservedMetric::Single(sample),
                    Err(missing) => missing,
                };
                let samples = source.pod_samples(&object.pods, query);
                suggestions.refresh(query, &object.pods, &samples).await;
                ObservedMetric::Failed(suggestions.describe(&missing))
            }
        }
    }

    /// Each pod is scraped every second, at a moment of its own.
    async fn wait_for_new_sample(&self) {}
}

fn to_sample(value: CustomMetricValue, query: &MetricQuery) -> MetricSample {
    let is_from_kubelet = query.is_cadvisor_metric();
    MetricSample {
        value: Milli::from_float(value.number),
        at: value.at,
        taken: if is_from_kubelet {
            sample_instant(value.at, value.seen, (now(), WallTime::now()))
        } else {
            value.seen
        },
        window: value.window,
        is_slow: is_from_kubelet,
    }
}
