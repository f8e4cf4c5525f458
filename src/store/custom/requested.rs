//! Tracks which custom metrics are requested. Nothing else is scraped.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::custom::SeriesRequest;

/// A metric is scraped for this long after the last query for it.
const QUERY_TTL: Duration = Duration::from_mins(5);
/// Past either limit, the least recently used query is evicted.
const MAX_QUERIES: usize = 512;
const MAX_QUERIES_PER_NAMESPACE: usize = 32;

#[derive(Default)]
pub struct RequestedMetrics {
    requests: Mutex<RequestTable>,
    new_query: Notify,
}

#[derive(Default)]
struct RequestTable {
    /// What HPAs and `Autoscaler`s request, and since when. Queries cannot evict these.
    declared: HashMap<SeriesRequest, Instant>,
    queried: HashMap<SeriesRequest, QueryTimes>,
}

struct QueryTimes {
    first: Instant,
    last: Instant,
}

impl RequestedMetrics {
    /// Returns the time at which the metric was first requested.
    pub fn record_query(&self, request: &SeriesRequest, now: Instant) -> Instant {
        let mut requests = self.requests.lock();
        if let Some(since) = requests.declared.get(request) {
            return *since;
        }
        if let Some(asked) = requests.queried.get_mut(request) {
            asked.last = now;
            return asked.first;
        }
        requests.evict_oldest_if_full(MAX_QUERIES_PER_NAMESPACE, |other| {
            other.scope.namespace == request.scope.namespace
        });
        requests.evict_oldest_if_full(MAX_QUERIES, |_| true);
        requests.queried.insert(
            request.clone(),
            QueryTimes {
                first: now,
                last: now,
            },
        );
        self.new_query.notify_one();
        now
    }

    pub fn set_scaler_requests(&self, declared: impl Iterator<Item = SeriesRequest>, now: Instant) {
        let mut requests = self.requests.lock();
        let with_age = |request| {
            let since = requests.declared.get(&request).copied().unwrap_or(now);
            (request, since)
        };
        requests.declared = declared.map(with_age).collect();
    }

    /// Returns the queries that have not expired, most recent first.
    pub fn recent_queries(&self, now: Instant) -> Vec<SeriesRequest> {
        let mut requests = self.requests.lock();
        requests
            .queried
            .retain(|_, asked| now.duration_since(asked.last) < QUERY_TTL);
        let mut asked: Vec<_> = requests.queried.iter().collect();
        asked.sort_by_key(|(_, asked)| std::cmp::Reverse(asked.last));
        asked
            .into_iter()
            .map(|(request, _)| request.clone())
            .collect()
    }

    /// Returns the distinct values of `of` over all declared and queried requests.
    pub fn deduplicate_by<T: Eq + std::hash::Hash>(
        &self,
        of: impl Fn(&SeriesRequest) -> T,
    ) -> HashSet<T> {
        let requests = self.requests.lock();
        requests
            .declared
            .keys()
            .chain(requests.queried.keys())
            .map(of)
            .collect()
    }

    /// Supports only one waiter.
    pub async fn wait_for_new_query(&self) {
        self.new_query.notified().await;
    }
}

impl RequestTable {
    fn evict_oldest_if_full(&mut self, limit: usize, among: impl Fn(&SeriesRequest) -> bool) {
        let candidates = || self.queried.iter().filter(|(request, _)| among(request));
        let oldest = candidates()
            .min_by_key(|(_, asked)| asked.last)
            .filter(|_| candidates().count() >= limit);
        if let Some(oldest) = oldest.map(|(request, _)| request.clone()) {
            self.queried.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        Selector,
        custom::{MetricQuery, ObjectFilter, ObjectKind, ObjectScope},
    };

    fn series_request(namespace: &str, metric: &str) -> SeriesRequest {
        let scope = ObjectScope {
            kind: ObjectKind::Pod,
            namespace: Some(namespace.into()),
            filter: ObjectFilter::Named("p".into()),
        };
        SeriesRequest {
            scope,
            query: MetricQuery::new(metric, Selector::default()).unwrap(),
        }
    }

    #[test]
    fn a_flood_of_queries_evicts_neither_an_hpa_nor_another_namespace() {
        let (demand, start) = (RequestedMetrics::default(), Instant::now());
        demand.set_scaler_requests([series_request("noisy", "hpa")].into_iter(), start);
        demand.record_query(&series_request("quiet", "m"), start);
        let later = start + Duration::from_secs(1);
        for n in 0..100_000 {
            demand.record_query(&series_request("noisy", &format!("m{n}")), later);
        }
        assert_eq!(
            demand.recent_queries(later).len(),
            MAX_QUERIES_PER_NAMESPACE + 1
        );
        assert_eq!(
            demand.record_query(&series_request("noisy", "hpa"), later),
            start
        );
        assert_eq!(
            demand.record_query(&series_request("quiet", "m"), later),
            start
        );

        for n in 0..1000 {
            demand.record_query(&series_request(&n.to_string(), "m"), later);
        }
        assert_eq!(demand.recent_queries(later).len(), MAX_QUERIES);
        assert_eq!(demand.recent_queries(later + QUERY_TTL), []);
    }
}
