//! The nearest names to a custom metric that no pod has, as the API suggests them to an HPA.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::gather::RATE_WINDOW;
use crate::{
    control::Context,
    model::{
        CustomMetric, Name, Pod, WallTime,
        custom::{Inspect, Kind, Missing, Query, name_suggestions},
        scaling::ScalingSpec,
    },
};

/// Finding the names takes a scrape of its own, which the evaluation waits for.
const REFRESH_PERIOD: Duration = Duration::from_mins(1);

/// By metric name: when its suggestions were made, and their text.
#[derive(Default)]
pub struct NameSuggestions(HashMap<Name, (Instant, String)>);

impl NameSuggestions {
    pub async fn refresh(
        &mut self,
        context: &Context,
        inspect: &Inspect,
        spec: &ScalingSpec,
        mut target_pods: impl FnMut() -> Vec<Arc<Pod>>,
    ) {
        self.0.retain(|_, (at, _)| at.elapsed() < REFRESH_PERIOD);
        for metric in spec.custom_metrics() {
            let query = match metric {
                CustomMetric::OfPods(query) => query,
                CustomMetric::OfObject(want) => &want.query,
            };
            if self.0.contains_key(query.metric()) {
                continue;
            }
            let pods = match metric {
                CustomMetric::OfPods(_) => target_pods(),
                CustomMetric::OfObject(want) => {
                    let subjects = context.index.subjects(&want.scope);
                    subjects.into_iter().flat_map(|it| it.pods).collect()
                }
            };
            let Some(pod) = pod_lacking(context, &pods, query) else {
                continue;
            };
            let endpoints = context
                .index
                .scrape_sources(&pod.namespace)
                .endpoints_of(pod);
            if let Some(pages) = inspect(pod.clone(), endpoints.unwrap_or_default()).await {
                let text = name_suggestions(query.metric(), &pages);
                self.0
                    .insert(query.metric().clone(), (Instant::now(), text));
            }
        }
    }

    /// The reason in words, with any suggestions.
    pub fn explain(&self, query: &Query, missing: &Missing) -> String {
        match self.0.get(query.metric()) {
            Some((_, text)) if missing.may_be_misspelt() => format!("{missing}{text}"),
            _ => missing.to_string(),
        }
    }
}

/// A pod whose pages lack the name, unless some pod has a value.
fn pod_lacking<'a>(
    context: &Context,
    pods: &'a [Arc<Pod>],
    query: &Arc<Query>,
) -> Option<&'a Arc<Pod>> {
    let view = (context.store.custom).view(RATE_WINDOW, Instant::now(), WallTime::now());
    let mut lacking = None;
    for pod in pods {
        let value = view.value(Kind::Pod, &pod.name, std::slice::from_ref(pod), query);
        if value.err()?.may_be_misspelt() {
            lacking.get_or_insert(pod);
        }
    }
    lacking
}
