//! `custom.metrics.k8s.io`: the pods' own series, and cAdvisor's.

mod route;
mod wire;

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::response::Response;
use futures::future::BoxFuture;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::{
    Sources,
    catalog::{Group, Metrics},
    reply::{ApiError, Streams},
    request::{Call, ResourcePath},
};
use crate::{
    cluster::Subject,
    model::{
        Name, PageStatus, Pod, WallTime,
        custom::{Kind, Missing, Pick, PodEndpoint, Want, cadvisor_metrics},
    },
    store::custom::Value,
};

pub const GROUP: Group = Group {
    name: "custom.metrics.k8s.io",
    versions: &["v1beta2", "v1beta1"],
    resources: &[],
};

/// How long after a metric was first wanted a query waits for it.
const FIRST_WAIT: Duration = Duration::from_secs(10);
/// cAdvisor can take 19 s to renew a sample, and a rate needs two.
const FIRST_WAIT_FOR_CADVISOR: Duration = Duration::from_secs(27);
const POLL_PERIOD: Duration = Duration::from_millis(100);
/// Further queries get what there is, without waiting.
const MAX_WAITING: usize = 64;
const MAX_SUGGESTIONS: usize = 3;

/// Scrapes a pod's pages once. `None` means that too many others are being scraped that way.
pub type Inspect = Box<
    dyn Fn(Arc<Pod>, Vec<PodEndpoint>) -> BoxFuture<'static, Option<Arc<[PageStatus]>>>
        + Send
        + Sync,
>;

pub struct CustomMetrics {
    pub(super) sources: Sources,
    pub(super) inspect: Inspect,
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
    pub(super) fn metrics(&self) -> Vec<Metrics> {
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

    pub(super) async fn respond(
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
    pub(super) async fn listed(&self) -> Result<(), ApiError> {
        let index = &self.sources.index;
        let listed = async { tokio::join!(index.use_workloads(), index.use_scrape_sources()) };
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

    /// The error for a query that has no value at all. The HPA shows it in a condition.
    async fn explain(&self, want: &Want, reasons: Vec<(Subject, Missing)>) -> ApiError {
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
            Some(pod) if *missing.root() == Missing::NoSuchSeries => {
                self.nearest_names(pod, metric).await
            }
            _ => String::new(),
        };
        ApiError::missing(format!(
            "{lead} {}: {missing}{advice}{others}",
            subject.name
        ))
    }

    async fn nearest_names(&self, pod: &Arc<Pod>, metric: &str) -> String {
        let pages = self
            .sources
            .index
            .scrape_sources(&pod.namespace)
            .endpoints_of(pod)
            .unwrap_or_default();
        let pages = (self.inspect)(pod.clone(), pages).await.unwrap_or_default();
        let offered: BTreeSet<_> = pages
            .iter()
            .flat_map(|page| page.metrics.iter().flatten())
            .collect();
        let mut ranked: Vec<_> = offered
            .into_iter()
            .map(|name| (strsim::sorensen_dice(metric, name), &**name))
            .collect();
        ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let nearest: Vec<_> = ranked
            .into_iter()
            .take(MAX_SUGGESTIONS)
            .map(|(_, name)| name)
            .collect();
        if nearest.is_empty() {
            String::new()
        } else {
            format!("; the nearest names are {}", nearest.join(", "))
        }
    }
}
