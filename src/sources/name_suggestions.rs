//! The names most like that of a custom metric that no pod has, as the API suggests them to an HPA.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use crate::{
    cluster::ClusterCache,
    model::{
        Pod,
        custom::{ListPodMetricNamesFn, MetricQuery, MissingReason, suggest_metric_names},
    },
    policy::replicas::MetricSample,
};

/// Finding the names takes a scrape of its own, which the evaluation waits for.
const REFRESH_PERIOD: Duration = Duration::from_mins(1);

pub struct NameSuggestions {
    cache: Arc<ClusterCache>,
    inspect: ListPodMetricNamesFn,
    text: Option<(Instant, String)>,
}

impl NameSuggestions {
    pub fn new(cache: Arc<ClusterCache>, inspect: ListPodMetricNamesFn) -> Self {
        Self {
            cache,
            inspect,
            text: None,
        }
    }

    /// `samples` has one entry for each of `pods`.
    pub async fn refresh(
        &mut self,
        query: &MetricQuery,
        pods: &[Arc<Pod>],
        samples: &[Result<MetricSample, MissingReason>],
    ) {
        self.text.take_if(|(at, _)| at.elapsed() >= REFRESH_PERIOD);
        if self.text.is_some() || samples.iter().any(Result::is_ok) {
            return;
        }
        let lacks_name =
            |sample: &Result<_, _>| sample.as_ref().is_err_and(MissingReason::may_be_misspelt);
        let Some((pod, _)) = pods.iter().zip(samples).find(|(_, it)| lacks_name(it)) else {
            return;
        };
        let endpoints = (self.cache.scrape_sources.in_namespace(&pod.namespace)).endpoints_of(pod);
        let pages = (self.inspect)(pod.clone(), endpoints.unwrap_or_default()).await;
        self.text = pages.map(|it| (Instant::now(), suggest_metric_names(query.metric(), &it)));
    }

    /// The reason in words, with any suggestions.
    pub fn describe(&self, missing: &MissingReason) -> String {
        match &self.text {
            Some((_, text)) if missing.may_be_misspelt() => format!("{missing}{text}"),
            _ => missing.to_string(),
        }
    }
}
