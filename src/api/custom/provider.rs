//! Answers queries for custom metrics.

use std::time::{Duration, Instant};

use axum::response::Response;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::{listing::Metrics, route, wire};
use crate::{
    api::{
        Sources,
        reply::{ApiError, Streams},
        request::{Call, ResourcePath},
    },
    cluster::Subject,
    model::{
        WallTime,
        custom::{Inspect, Kind, Missing, Want, cadvisor_metrics},
    },
    store::custom::Value,
};

/// How long after a metric was first wanted a query waits for it.
const FIRST_WAIT: Duration = Duration::from_secs(10);
/// cAdvisor can take 19 s to renew a sample, and a rate needs two.
const FIRST_WAIT_FOR_CADVISOR: Duration = Duration::from_secs(27);
const POLL_PERIOD: Duration = Duration::from_millis(100);
/// Further queries get what there is, without waiting.
const MAX_WAITING: usize = 64;

pub struct CustomMetrics {
    pub sources: Sources,
    pub inspect: Inspect,
    rate_window: Duration,
    waiting: Semaphore,
}

/// An object, with its value or the reason for none.
type Answer = (Subject, Result<Value, Missing>);

impl CustomMetrics {
    pub fn new(sources: Sources, inspect: Inspect, rate_window: Duration) -> Self {
        Self {
            sources,
            inspect,
            rate_window,
            waiting: Semaphore::new(MAX_WAITING),
        }
    }

    /// What discovery lists: cAdvisor's metrics, and those in demand.
    pub fn metrics(&self) -> Vec<Metrics> {
        let wanted = self
            .sources
            .store
            .custom
            .demand
            .distinct(|want| (want.scope.kind, want.query.metric().clone()));
        let of_kind = |kind: Kind| {
            let always = cadvisor_metrics()
                .filter(|_| matches!(kind, Kind::Pod | Kind::Namespace | Kind::Node));
            let wanted = wanted
                .iter()
                .filter(|(of, _)| *of == kind)
                .map(|(_, metric)| metric.to_string());
            Metrics {
                resource: kind.resource(),
                namespaced: kind.is_namespaced(),
                names: always.chain(wanted).collect(),
            }
        };
        Kind::ALL
            .into_iter()
            .map(of_kind)
            .filter(|metrics| !metrics.names.is_empty())
            .collect()
    }

    pub async fn respond(
        &self,
        call: &Call,
        path: &ResourcePath,
        streams: &Streams,
    ) -> Result<Response, ApiError> {
        let want = route::want(call, path)?;
        let renderer = wire::Renderer::negotiate(call, path, &want)?;
        self.listed().await?;
        let mut values = Vec::new();
        let mut reasons = Vec::new();
        for (subject, result) in self.answers(&want).await {
            match result {
                Ok(value) => values.push((subject.name, value)),
                Err(missing) => reasons.push((subject, missing)),
            }
        }
        if values.is_empty() {
            return Err(self.explain(&want, reasons).await);
        }
        renderer.list(values, streams)
    }

    /// Waits for the watches that only custom metrics need.
    pub async fn listed(&self) -> Result<(), ApiError> {
        let index = &self.sources.index;
        let listed =
            async { tokio::join!(index.workloads.synced(), index.scrape_sources.synced()) };
        timeout(FIRST_WAIT, listed).await.map(drop).map_err(|_| {
            ApiError::unavailable("Plimsoll has not listed the cluster's Services and workloads yet; its log says why")
        })
    }

    async fn answers(&self, want: &Want) -> Vec<Answer> {
        let Sources { index, store } = &self.sources;
        let mut subjects = index.subjects(&want.scope);
        if subjects.is_empty() {
            return Vec::new();
        }
        let patience = if want.query.is_cadvisors() {
            FIRST_WAIT_FOR_CADVISOR
        } else {
            FIRST_WAIT
        };
        let deadline = store.custom.demand.ask(want, Instant::now()) + patience;
        let mut turn = None;
        loop {
            let now = Instant::now();
            let view = store.custom.view(self.rate_window, now, WallTime::now());
            let is_warming =
                |it: &Subject| view.is_warming(want.scope.kind, &it.name, &it.pods, &want.query);
            let should_wait = now < deadline && subjects.iter().any(is_warming);
            turn = turn
                .or_else(|| self.waiting.try_acquire().ok())
                .filter(|_| should_wait);
            if turn.is_none() {
                let answer = |it: Subject| {
                    let value = view.value(want.scope.kind, &it.name, &it.pods, &want.query);
                    (it, value)
                };
                return subjects.into_iter().map(answer).collect();
            }
            sleep(POLL_PERIOD.max(now.elapsed() * 50)).await;
            subjects = index.subjects(&want.scope);
        }
    }
}
