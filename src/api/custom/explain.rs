//! Says why a query has no value.

use std::sync::Arc;

use super::CustomMetrics;
use crate::{
    api::reply::ApiError,
    cluster::Subject,
    model::{
        Name, Pod,
        custom::{Missing, Pick, Want, name_suggestions},
    },
};

impl CustomMetrics {
    /// The error for a query that has no value at all. The HPA shows it in a condition.
    pub(super) async fn explain(&self, want: &Want, reasons: Vec<(Subject, Missing)>) -> ApiError {
        let (kind, metric) = (want.scope.kind, want.query.metric());
        let lead = format!(
            "the server could not find the metric {metric} for {}",
            kind.resource()
        );
        let others = match reasons.len() {
            0 | 1 => String::new(),
            count => format!(" ({} more have no value either)", count - 1),
        };
        let most_telling = reasons
            .into_iter()
            .min_by_key(|(_, missing)| *missing == Missing::NotRunning);
        let Some((subject, missing)) = most_telling else {
            return ApiError::missing(match &want.scope.pick {
                Pick::Named(name) => format!("{lead} {name}: there is no such {}", kind.name()),
                Pick::Matching(_) => format!("{lead}: the selector matches no {}", kind.name()),
            });
        };
        let blamed: &Name = if let Missing::OfPod(name, _) = &missing {
            name
        } else {
            &subject.name
        };
        let advice = match subject.pods.iter().find(|pod| pod.name == *blamed) {
            Some(pod) if missing.may_be_misspelt() => self.suggest(pod, metric).await,
            _ => String::new(),
        };
        ApiError::missing(format!(
            "{lead} {}: {missing}{advice}{others}",
            subject.name
        ))
        .with_cause(missing.reason(), &missing.to_string())
    }

    async fn suggest(&self, pod: &Arc<Pod>, metric: &str) -> String {
        let sources = self
            .sources
            .index
            .scrape_sources
            .in_namespace(&pod.namespace);
        let pages = sources.endpoints_of(pod).unwrap_or_default();
        let pages = (self.inspect)(pod.clone(), pages).await.unwrap_or_default();
        name_suggestions(metric, &pages)
    }
}
