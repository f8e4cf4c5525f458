//! From the pages of one pod to its share of a metric.

use std::sync::Arc;

use super::{Feed, Key, View, history::SeriesValues, measure::Tally};
use crate::model::{
    Pod,
    custom::{Missing, Query},
};

impl View {
    pub(super) fn of_pages(&self, pod: &Pod, query: &Arc<Query>) -> Result<Tally, Missing> {
        let feeds = self.feeds.pods.get(&pod.uid).ok_or(Missing::WarmingUp)?;
        let feeds = feeds.as_ref().map_err(Clone::clone)?;
        let key = Key {
            pod: Some(pod.uid.clone()),
            query: query.clone(),
        };
        let (mut total, mut lacking) = (None, Vec::new());
        for (feed, result) in self.read_each_series_once(feeds, &key) {
            match result {
                Ok(tally) => total = Some(Tally::add(total, tally)?),
                Err(missing) if missing.is_failure() && self.is_usual_page(pod, query, feed) => {
                    return Err(missing);
                }
                // A page that never gave a series cannot hide it.
                Err(missing) if missing.is_absence() => lacking.push((feed, missing)),
                Err(Missing::WarmingUp) if self.feeds.crowded.contains(&pod.uid) => {
                    return Err(Missing::OverLimit(
                        "too many of this pod's metrics are wanted".into(),
                    ));
                }
                Err(missing) => return Err(missing),
            }
        }
        total
            .or_else(|| self.no_events(pod, query, &lacking))
            .ok_or_else(|| most_telling(lacking))
    }

    fn is_usual_page(&self, pod: &Pod, query: &Arc<Query>, feed: &Feed) -> bool {
        let pages = self.known.pages_of_replicas(pod, query);
        feed.endpoint.as_ref().is_some_and(|it| pages.contains(it))
    }

    /// A sidecar's page may repeat the program's own, as Istio's does. The first page that has a
    /// series counts for it.
    fn read_each_series_once<'a>(
        &self,
        feeds: &'a [Arc<Feed>],
        key: &Key,
    ) -> Vec<(&'a Feed, Result<Tally, Missing>)> {
        let listed: Vec<_> = feeds.iter().map(|it| it.series(key, self.now)).collect();
        let current = || listed.iter().flatten().filter(|it| it.is_current);
        let best_rank = listed.iter().flatten().map(|it| it.rank).min();
        let (mut counted, mut results) = (Vec::<SeriesValues>::new(), Vec::new());
        for (feed, series) in feeds.iter().zip(&listed) {
            let is_superseded = series.as_ref().is_some_and(|series| {
                let is_elsewhere = |id| current().any(|it| it.values.get(id).is_some());
                Some(series.rank) != best_rank
                    || !series.is_current && series.values.ids().all(is_elsewhere)
            });
            if !is_superseded {
                results.push((&**feed, feed.read(key, self.window, self.now, &counted)));
            }
            let series = series.as_ref().filter(|it| it.is_current);
            counted.extend(series.map(|it| it.values.clone()));
        }
        results
    }

    /// Zero, if the page that would have the counter answers, and has counted nothing.
    fn no_events(
        &self,
        pod: &Pod,
        query: &Arc<Query>,
        lacking: &[(&Feed, Missing)],
    ) -> Option<Tally> {
        if !self.known.counts_events(pod, query) {
            return None;
        }
        let has_counted_nothing = |(feed, missing): &&(&Feed, Missing)| match missing {
            // Some client libraries do not even declare a counter that has no series.
            Missing::NoSuchSeries => self.is_usual_page(pod, query, feed),
            // Without a restart, this is an exporter that has lost the program that it speaks for.
            Missing::SeriesGone { last_listed } => {
                (pod.running.iter()).any(|it| it.started > Some(last_listed.whole_seconds()))
            }
            _ => missing.is_empty_result(),
        };
        lacking.iter().find(has_counted_nothing)?.0.no_events()
    }
}

/// Why a pod has no value, from why each of its pages has none.
fn most_telling(lacking: Vec<(&Feed, Missing)>) -> Missing {
    let some_page_answers = lacking.iter().any(|(_, it)| !it.is_failure());
    let first = lacking
        .into_iter()
        .min_by_key(|(feed, missing)| match missing {
            // A port that was only guessed may not be for metrics at all.
            Missing::Failed { .. } if feed.endpoint.as_ref().is_some_and(|it| it.is_guess) => 3,
            Missing::NoSuchSeries => 2,
            Missing::Failed { .. } => 1,
            _ => 0,
        });
    match first {
        Some((_, Missing::Failed { fault, .. })) if some_page_answers => {
            Missing::PartlyScraped(fault)
        }
        Some((_, missing)) => missing,
        None => Missing::NoSuchSeries,
    }
}
