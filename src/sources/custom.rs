//! `Pods` and `Object` metrics, which the custom metrics scraper publishes to the store.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{kubelet_time::sample_instant, name_suggestions::NameSuggestions};
use crate::{
    cluster::{Index, Subject},
    engine::{MetricSource, Subscription, Unavailable},
    model::{
        CustomMetric, Milli, Name, Pod, WallTime,
        custom::{Inspect, Kind, Missing, Query},
        scaling::{Metric, Source},
    },
    policy::replicas::{Observed, Sample},
    runner::now,
    store::{Store, custom::Value},
};

const RATE_WINDOW: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct CustomSource {
    cache: Arc<Index>,
    store: Arc<Store>,
    inspect: Option<Inspect>,
}

struct CustomSubscription {
    source: CustomSource,
    metric: CustomMetric,
    suggestions: NameSuggestions,
}

impl CustomSource {
    pub fn new(cache: &Arc<Index>, store: &Arc<Store>, inspect: Option<Inspect>) -> Self {
        Self {
            cache: cache.clone(),
            store: store.clone(),
            inspect,
        }
    }

    fn pod_samples(&self, pods: &[Arc<Pod>], query: &Arc<Query>) -> Vec<Result<Sample, Missing>> {
        let view = self.store.custom.view(RATE_WINDOW, now(), WallTime::now());
        let value =
            |pod: &Arc<Pod>| view.value(Kind::Pod, &pod.name, std::slice::from_ref(pod), query);
        pods.iter()
            .map(|pod| Ok(to_sample(value(pod)?, query)))
            .collect()
    }

    fn object_sample(
        &self,
        kind: Kind,
        object: &Subject,
        query: &Arc<Query>,
    ) -> Result<Sample, Missing> {
        let view = self.store.custom.view(RATE_WINDOW, now(), WallTime::now());
        Ok(to_sample(
            view.value(kind, &object.name, &object.pods, query)?,
            query,
        ))
    }
}

impl MetricSource for CustomSource {
    fn subscribe(&self, _: &Name, metric: &Metric) -> Option<Box<dyn Subscription>> {
        let Source::Custom(metric) = &metric.source else {
            return None;
        };
        let Some(inspect) = self.inspect.clone() else {
            return Some(Box::new(Unavailable("custom metrics are switched off")));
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
    async fn observe(&mut self, pods: &[Arc<Pod>]) -> Observed {
        let Self {
            source,
            metric,
            suggestions,
        } = self;
        match metric {
            CustomMetric::OfPods(query) => {
                let samples = source.pod_samples(pods, query);
                suggestions.refresh(query, pods, &samples).await;
                let samples = samples.into_iter();
                Observed::PerPod(
                    samples
                        .map(|it| it.map_err(|it| suggestions.describe(&it)))
                        .collect(),
                )
            }
            CustomMetric::OfObject(request) => {
                let (kind, query) = (request.scope.kind, &request.query);
                let [object] = &source.cache.subjects(&request.scope)[..] else {
                    return Observed::Failed(format!("there is no such {}", kind.name()));
                };
                let missing = match source.object_sample(kind, object, query) {
                    Ok(sample) => return Observed::Single(sample),
                    Err(missing) => missing,
                };
                let samples = source.pod_samples(&object.pods, query);
                suggestions.refresh(query, &object.pods, &samples).await;
                Observed::Failed(suggestions.describe(&missing))
            }
        }
    }

    /// Each pod is scraped every second, at a moment of its own.
    async fn next_sample(&self) {}
}

fn to_sample(value: Value, query: &Query) -> Sample {
    let is_from_kubelet = query.is_cadvisors();
    Sample {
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
