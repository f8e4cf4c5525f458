//! What a pod's pages offer in place of a metric that they lack.

use std::{collections::BTreeSet, fmt::Write, sync::Arc};

use futures::future::BoxFuture;

use super::PodEndpoint;
use crate::model::{PageStatus, Pod};

const MAX_SUGGESTIONS: usize = 3;

/// Scrapes a pod's pages once. `None` means that too many others are being scraped that way.
pub type Inspect = Arc<
    dyn Fn(Arc<Pod>, Vec<PodEndpoint>) -> BoxFuture<'static, Option<Arc<[PageStatus]>>>
        + Send
        + Sync,
>;

/// What to append to the reason that `pages` lack `metric`. It may be empty.
pub fn name_suggestions(metric: &str, pages: &[PageStatus]) -> String {
    let offered = pages
        .iter()
        .flat_map(|page| (page.metrics.iter().flatten()).chain(&page.metrics_without_series));
    let mut text = match &nearest(metric, offered.map(|name| &**name).collect())[..] {
        [] => String::new(),
        names => format!(
            "; the nearest names are {} (some programs list a labelled metric only after its \
             first event)",
            names.join(", ")
        ),
    };
    let renames = |page: &&PageStatus| page.ignored_fields.contains(&"metricRelabelings");
    if let Some(page) = pages.iter().find(renames) {
        let _ = write!(
            text,
            "; the metricRelabelings of {} are not applied",
            page.source
        );
    }
    text
}

/// The most alike first, and equals in the order of the alphabet.
fn nearest<'a>(metric: &str, offered: BTreeSet<&'a str>) -> Vec<&'a str> {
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
            nearest("http_requests_total", offered.into()),
            ["http_requests", "http_errors", "aa"]
        );
    }
}
