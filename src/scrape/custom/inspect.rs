//! Scrapes a pod once, to list the metrics that it exports.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::join_all};
use moka::future::Cache;
use tokio::sync::Semaphore;

use super::{PodScrapeClient, ScrapeExecutor};
use crate::{
    model::{
        EndpointStatus, Name, Pod, Uid,
        custom::{PodEndpoint, unambiguous_metric_names},
    },
    scrape::exposition::{Format, SeriesLine, TypeLine},
};

const MAX_NAMES: usize = 5000;
const MAX_NAME_BYTES: usize = 200;
/// Together, these bound the scraping that callers can cause.
const MAX_CONCURRENT: usize = 16;
const MAX_CONCURRENT_PER_NAMESPACE: usize = 4;
const CACHE_TTL: Duration = Duration::from_secs(2);
const MAX_CACHED: u64 = 16;

pub struct PodMetricLister {
    client: Arc<PodScrapeClient>,
    executor: Arc<ScrapeExecutor>,
    recent: Cache<(Uid, Vec<PodEndpoint>), Arc<[EndpointStatus]>>,
    permits: Arc<Semaphore>,
    namespace_permits: Cache<Name, Arc<Semaphore>>,
}

impl PodMetricLister {
    pub fn new(client: Arc<PodScrapeClient>, executor: Arc<ScrapeExecutor>) -> Self {
        let recent = Cache::builder()
            .max_capacity(MAX_CACHED)
            .time_to_live(CACHE_TTL)
            .build();
        Self {
            client,
            executor,
            recent,
            permits: Semaphore::new(MAX_CONCURRENT).into(),
            namespace_permits: Cache::builder()
                .time_to_idle(Duration::from_mins(1))
                .build(),
        }
    }

    /// Returns `None` while too many other pods are being scraped for this, or the namespace has
    /// used far more than its share of CPU time.
    pub async fn list_metrics(
        self: &Arc<Self>,
        pod: &Arc<Pod>,
        pages: Vec<PodEndpoint>,
    ) -> Option<Arc<[EndpointStatus]>> {
        let scrape = async {
            let fresh = async { Arc::new(Semaphore::new(MAX_CONCURRENT_PER_NAMESPACE)) };
            let own = self
                .namespace_permits
                .get_with(pod.namespace.clone(), fresh)
                .await;
            let permits = (
                own.try_acquire_owned().ok()?,
                self.permits.clone().try_acquire_owned().ok()?,
            );
            let listing = self.clone().list_and_charge(pod.clone(), pages.clone());
            ScrapeExecutor::runtime()
                .spawn(listing.inspect(|_| drop(permits)))
                .await
                .ok()?
        };
        self.recent
            .optionally_get_with((pod.uid.clone(), pages.clone()), Box::pin(scrape))
            .await
    }

    /// It does not wait for the namespace's share, since a tenant that is slowed needs the answer most.
    async fn list_and_charge(
        self: Arc<Self>,
        pod: Arc<Pod>,
        pages: Vec<PodEndpoint>,
    ) -> Option<Arc<[EndpointStatus]>> {
        let listing = Box::pin(join_all(
            pages.iter().map(|page| self.list_page_metrics(&pod, page)),
        ));
        let share = self.executor.share_of(&pod.namespace);
        let (statuses, _) = share.skip_queue()?.run(listing).await;
        Some(statuses.into())
    }

    async fn list_page_metrics(&self, pod: &Pod, page: &PodEndpoint) -> EndpointStatus {
        let mut names = SeriesNames::default();
        let on_line = |format, line: &[u8]| names.read_line(format, line);
        let result = self.client.scrape(pod, page, &mut None, on_line).await;
        let status = EndpointStatus::unscraped(pod, page);
        if let Err(failure) = result {
            return EndpointStatus {
                cause: Some(failure.cause),
                message: Some(failure.to_string()),
                metrics: Some(Vec::new()),
                ..status
            };
        }
        let (metrics, declared) = (names.metric_names(true), names.metric_names(false));
        EndpointStatus {
            metrics_without_series: declared.difference(&metrics).cloned().collect(),
            metrics: Some(metrics.into_iter().collect()),
            ..status
        }
    }
}

#[derive(Default)]
struct SeriesNames(BTreeMap<String, SeriesNameInfo>);

#[derive(Default)]
struct SeriesNameInfo {
    has_samples: bool,
    is_gauge: bool,
}

impl SeriesNames {
    fn read_line(&mut self, format: Format, line: &[u8]) {
        if let Some(series) = SeriesLine::parse_name(line) {
            let name = series.name;
            let known = str::from_utf8(name).ok().and_then(|it| self.0.get(it));
            if !known.is_some_and(|it| it.has_samples)
                && series.parse_rest(format, |_, _| ()).is_some()
                && let Some(listing) = self.get_or_insert(name.to_vec())
            {
                listing.has_samples = true;
            }
        } else if let Some(family) = TypeLine::parse(line) {
            for suffix in family.suffixes {
                if let Some(listing) = self.get_or_insert([family.name, suffix.as_bytes()].concat())
                {
                    listing.is_gauge = family.is_gauge;
                }
            }
        }
    }

    /// Returns `None` for a name that is over a limit or is not printable.
    fn get_or_insert(&mut self, name: Vec<u8>) -> Option<&mut SeriesNameInfo> {
        let name = String::from_utf8(name).ok()?;
        let has_room = self.0.len() < MAX_NAMES || self.0.contains_key(&name);
        (has_room && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control))
            .then(|| self.0.entry(name).or_default())
    }

    fn metric_names(&self, has_samples: bool) -> BTreeSet<String> {
        let chosen = (self.0.iter()).filter(|(_, it)| it.has_samples == has_samples);
        let metrics = |(name, listing): (&String, &SeriesNameInfo)| {
            if listing.is_gauge && name.ends_with("_total") {
                vec![name.clone()]
            } else {
                unambiguous_metric_names(name, |other| self.0.contains_key(other))
            }
        };
        chosen.flat_map(metrics).collect()
    }
}
