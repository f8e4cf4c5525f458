//! Suggests similar metric names when a pod's endpoints lack the requested one.

use std::{collections::BTreeSet, fmt::Write, sync::Arc};

use futures::future::BoxFuture;

use super::PodEndpoint;
use crate::model::{EndpointStatus, Pod};

const MAX_SUGGESTIONS: usize = 3;

/// Scrapes a pod's endpoints once. It yields `None` if too many such scrapes are in flight.
pub type ListPodMetricNamesFn = Arc<
    dyn Fn(Arc<Pod>, Vec<PodEndpoint>) -> BoxFuture<'static, Option<Arc<[EndpointStatus]>>>
        + Send
        + Sync,
>;

/// Returns text to append to the message that `pages` lack `metric`. It may be empty.
pub fn suggest_metric_names(metric: &str, pages: &[EndpointStatus]) -> String {
    let offered = pages
        .iter()
        .flat_map(|page| (page.metrics.iter().flatten()).chain(&page.metrics_without_series));
    let mut text = match &most_similar_names(metric, offered.map(|name| &**name).collect())[..] {
        [] => String::new(),
        names => format!(
            "; the nearest names are {} (some programs list a labelled metric only after its \
             first event)",
            names.join(", ")
        ),
    };
    let renames = |page: &&EndpointStatus| page.ignored_fields.contains(&"metricRelabelings");
    if let Some(page) = pages.iter().find(renames) {
        let _ = write!(
            text,
            "; the metricRelabelings of {} are not applied",
            page.source
        );
    }
    text
}

/// The most similar name comes first, and ties are in alphabetical order.
fn most_similar_names<'a>(metric: &str, offered: BTreeSet<&'a str>) -> Vec<&'a str> {
    let with_likeness = |name| (strsim::sorensen_dice(metric, name), name);
    let mut ranked: Vec<_> = offered.into_iter().map(with_likeness).collect();
    ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let names = ranked.into_iter().map(|(_, name)| name);
    names.take(MAX_SUGGESTIONS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_names_that_are_most_alike_are_suggested() {
        let offered = ["aa", "bb", "http_errors", "http_requests"];
        assert_eq!(
            most_similar_names("http_requests_total", offered.into()),
            ["http_requests", "http_errors", "aa"]
        );
    }
}
