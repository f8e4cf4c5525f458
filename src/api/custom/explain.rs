//! Says why a query has no value.

use std::sync::Arc;

use super::CustomMetricsProvider;
use crate::{
    api::reply::ApiError,
    cluster::DescribedObject,
    model::{
        Name, Pod,
        custom::{MissingReason, ObjectFilter, SeriesRequest, suggest_metric_names},
    },
};

impl CustomMetricsProvider {
    /// The HPA shows this error in a condition.
    pub(super) async fn no_value_error(
        &self,
        request: &SeriesRequest,
        reasons: Vec<(DescribedObject, MissingReason)>,
    ) -> ApiError {
        let (kind, metric) = (request.scope.kind, request.query.metric());
        let lead = format!(
            "the server could not find the metric {metric} for {}",
            kind.resource_name()
        );
        let others = match reasons.len() {
            0 | 1 => String::new(),
            count => format!(" ({} more have no value either)", count - 1),
        };
        let most_relevant = reasons
            .into_iter()
            .min_by_key(|(_, missing)| *missing == MissingReason::NotRunning);
        let Some((subject, missing)) = most_relevant else {
            return ApiError::not_found_because(match &request.scope.filter {
                ObjectFilter::Named(name) => {
                    format!("{lead} {name}: there is no such {}", kind.name())
                }
                ObjectFilter::Matching(_) => {
                    format!("{lead}: the selector matches no {}", kind.name())
                }
            });
        };
        let pod_name: &Name = if let MissingReason::InPod(name, _) = &missing {
            name
        } else {
            &subject.name
        };
        let advice = match subject.pods.iter().find(|pod| pod.name == *pod_name) {
            Some(pod) if missing.may_be_misspelt() => self.suggest_metric_names(pod, metric).await,
            _ => String::new(),
        };
        ApiError::not_found_because(format!(
            "{lead} {}: {missing}{advice}{others}",
            subject.name
        ))
        .with_cause(missing.reason_code(), &missing.to_string())
    }

    async fn suggest_metric_names(&self, pod: &Arc<Pod>, metric: &str) -> String {
        let sources = self
            .sources
            .cache
            .scrape_sources
            .in_namespace(&pod.namespace);
        let pages = sources.endpoints_of(pod).unwrap_or_default();
        let pages = (self.inspect)(pod.clone(), pages).await.unwrap_or_default();
        suggest_metric_names(metric, &pages)
    }
}
