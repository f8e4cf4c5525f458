//! Aggregates a metric over the metrics pages of one pod.

use std::sync::Arc;

use super::{
    CustomStoreView, MetricKey, TargetSamples, aggregate::PartialAggregate, history::SeriesValues,
};
use crate::model::{
    Pod,
    custom::{MetricQuery, MissingReason},
};

impl CustomStoreView {
    pub(super) fn aggregate_pod_endpoints(
        &self,
        pod: &Pod,
        query: &Arc<MetricQuery>,
    ) -> Result<PartialAggregate, MissingReason> {
        let targets = self
            .targets
            .pods
            .get(&pod.uid)
            .ok_or(MissingReason::WarmingUp)?;
        let targets = targets.as_ref().map_err(Clone::clone)?;
        let key = MetricKey {
            pod: Some(pod.uid.clone()),
            query: query.clone(),
        };
        let (mut total, mut without_value) = (None, Vec::new());
        for (target, result) in self.dedup_series_across_endpoints(targets, &key) {
            match result {
                Ok(partial) => total = Some(PartialAggregate::merge(total, partial)?),
                Err(missing)
                    if missing.is_scrape_failure()
                        && self.has_exposed_metric_before(pod, query, target) =>
                {
                    return Err(missing);
                }
                // A page that never had the series does not block the other pages' value.
                Err(missing) if missing.is_not_exposed() => without_value.push((target, missing)),
                Err(MissingReason::WarmingUp)
                    if self.targets.over_query_limit.contains(&pod.uid) =>
                {
                    return Err(MissingReason::OverLimit(
                        "too many of this pod's metrics are requested".into(),
                    ));
                }
                Err(missing) => return Err(missing),
            }
        }
        total
            .or_else(|| self.zero_if_no_events(pod, query, &without_value))
            .ok_or_else(|| most_relevant_reason(without_value))
    }

    fn has_exposed_metric_before(
        &self,
        pod: &Pod,
        query: &Arc<MetricQuery>,
        target: &TargetSamples,
    ) -> bool {
        let pages = self.known.endpoints_with_series(pod, query);
        target
            .endpoint
            .as_ref()
            .is_some_and(|it| pages.contains(it))
    }

    /// A sidecar's page may repeat the application's series, as Istio's does. Each series is read
    /// from the first page that has it.
    fn dedup_series_across_endpoints<'a>(
        &self,
        targets: &'a [Arc<TargetSamples>],
        key: &MetricKey,
    ) -> Vec<(&'a TargetSamples, Result<PartialAggregate, MissingReason>)> {
        let listed: Vec<_> = targets
            .iter()
            .map(|it| it.latest_series(key, self.now))
            .collect();
        let current = || listed.iter().flatten().filter(|it| it.is_current);
        let best_rank = listed.iter().flatten().map(|it| it.rank).min();
        let (mut counted, mut results) = (Vec::<SeriesValues>::new(), Vec::new());
        for (target, series) in targets.iter().zip(&listed) {
            let is_superseded = series.as_ref().is_some_and(|series| {
                let is_elsewhere = |id| current().any(|it| it.values.get(id).is_some());
                Some(series.rank) != best_rank
                    || !series.is_current && series.values.series_hashes().all(is_elsewhere)
            });
            if !is_superseded {
                results.push((
                    &**target,
                    target.aggregate(key, self.window, self.now, &counted),
                ));
            }
            let series = series.as_ref().filter(|it| it.is_current);
            counted.extend(series.map(|it| it.values.clone()));
        }
        results
    }

    /// Returns zero if the page that should have the counter is up but has counted nothing yet.
    fn zero_if_no_events(
        &self,
        pod: &Pod,
        query: &Arc<MetricQuery>,
        without_value: &[(&TargetSamples, MissingReason)],
    ) -> Option<PartialAggregate> {
        if !self.known.is_cumulative(pod, query) {
            return None;
        }
        let has_counted_nothing =
            |(target, missing): &&(&TargetSamples, MissingReason)| match missing {
                // Some client libraries do not even declare a counter that has no series.
                MissingReason::NoSuchSeries => self.has_exposed_metric_before(pod, query, target),
                // Without a restart, this is an exporter that cannot reach what it monitors.
                MissingReason::SeriesGone { last_listed } => (pod.running_containers.iter())
                    .any(|it| it.started > Some(last_listed.truncate_to_seconds())),
                _ => missing.is_empty_result(),
            };
        without_value
            .iter()
            .find(has_counted_nothing)?
            .0
            .zero_aggregate()
    }
}

/// Picks the reason that a pod has no value from the reasons of its pages.
fn most_relevant_reason(without_value: Vec<(&TargetSamples, MissingReason)>) -> MissingReason {
    let some_page_answers = without_value.iter().any(|(_, it)| !it.is_scrape_failure());
    let first = without_value
        .into_iter()
        .min_by_key(|(target, missing)| match missing {
            // A port that was only guessed may not be for metrics at all.
            MissingReason::ScrapeFailed { .. }
                if target
                    .endpoint
                    .as_ref()
                    .is_some_and(|it| it.is_port_guessed) =>
            {
                3
            }
            MissingReason::NoSuchSeries => 2,
            MissingReason::ScrapeFailed { .. } => 1,
            _ => 0,
        });
    match first {
        Some((_, MissingReason::ScrapeFailed { fault, .. })) if some_page_answers => {
            MissingReason::PartlyScraped(fault)
        }
        Some((_, missing)) => missing,
        None => MissingReason::NoSuchSeries,
    }
}
