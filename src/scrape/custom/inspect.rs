//! Scrapes a pod once, to list what it offers.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::future::join_all;
use moka::future::Cache;
use tokio::sync::Semaphore;

use super::PodClient;
use crate::{
    model::{
        Name, PageStatus, Pod, Uid,
        custom::{PodEndpoint, metrics_on_page},
    },
    scrape::exposition::{Format, Series, TypeLine},
};

const MAX_NAMES: usize = 5000;
const MAX_NAME_BYTES: usize = 200;
/// Together, these bound the scraping that callers can cause.
const MAX_AT_ONCE: usize = 16;
const MAX_AT_ONCE_PER_NAMESPACE: usize = 4;
const REMEMBER_FOR: Duration = Duration::from_secs(2);
const MAX_REMEMBERED: u64 = 16;

pub struct Inspector {
    client: Arc<PodClient>,
    recent: Cache<(Uid, Vec<PodEndpoint>), Arc<[PageStatus]>>,
    turns: Semaphore,
    namespace_turns: Cache<Name, Arc<Semaphore>>,
}

impl Inspector {
    pub fn new(client: Arc<PodClient>) -> Self {
        let recent = Cache::builder()
            .max_capacity(MAX_REMEMBERED)
            .time_to_live(REMEMBER_FOR)
            .build();
        Self {
            client,
            recent,
            turns: Semaphore::new(MAX_AT_ONCE),
            namespace_turns: Cache::builder()
                .time_to_idle(Duration::from_mins(1))
                .build(),
        }
    }

    /// `None` while too many other pods are being inspected.
    pub async fn inspect(&self, pod: &Pod, pages: Vec<PodEndpoint>) -> Option<Arc<[PageStatus]>> {
        let scrape = async {
            let fresh = async { Arc::new(Semaphore::new(MAX_AT_ONCE_PER_NAMESPACE)) };
            let own = self
                .namespace_turns
                .get_with(pod.namespace.clone(), fresh)
                .await;
            let _turns = (own.try_acquire().ok()?, self.turns.try_acquire().ok()?);
            Some(
                join_all(pages.iter().map(|page| self.inspect_page(pod, page)))
                    .await
                    .into(),
            )
        };
        self.recent
            .optionally_get_with((pod.uid.clone(), pages.clone()), Box::pin(scrape))
            .await
    }

    async fn inspect_page(&self, pod: &Pod, page: &PodEndpoint) -> PageStatus {
        let mut names = SeriesNames::default();
        let on_line = |format, line: &[u8]| names.read_line(format, line);
        let result = self.client.scrape(pod, page, &mut None, on_line).await;
        let status = PageStatus::of(pod, page);
        if let Err(fault) = result {
            return PageStatus {
                cause: Some(fault.cause),
                message: Some(fault.to_string()),
                metrics: Some(Vec::new()),
                ..status
            };
        }
        let (metrics, declared) = (names.metrics(true), names.metrics(false));
        PageStatus {
            metrics_without_series: declared.difference(&metrics).cloned().collect(),
            metrics: Some(metrics.into_iter().collect()),
            ..status
        }
    }
}

#[derive(Default)]
struct SeriesNames(BTreeMap<String, Listing>);

#[derive(Default)]
struct Listing {
    has_samples: bool,
    is_gauge: bool,
}

impl SeriesNames {
    fn read_line(&mut self, format: Format, line: &[u8]) {
        if let Some(series) = Series::start(line) {
            let name = series.name;
            let known = str::from_utf8(name).ok().and_then(|it| self.0.get(it));
            if !known.is_some_and(|it| it.has_samples)
                && series.finish(format, |_, _| ()).is_some()
                && let Some(listing) = self.listing(name.to_vec())
            {
                listing.has_samples = true;
            }
        } else if let Some(family) = TypeLine::parse(line) {
            for suffix in family.suffixes {
                if let Some(listing) = self.listing([family.name, suffix.as_bytes()].concat()) {
                    listing.is_gauge = family.is_gauge;
                }
            }
        }
    }

    /// `None` for a name that is over a limit, or unfit to show.
    fn listing(&mut self, name: Vec<u8>) -> Option<&mut Listing> {
        let name = String::from_utf8(name).ok()?;
        let has_room = self.0.len() < MAX_NAMES || self.0.contains_key(&name);
        (has_room && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control))
            .then(|| self.0.entry(name).or_default())
    }

    fn metrics(&self, has_samples: bool) -> BTreeSet<String> {
        let chosen = (self.0.iter()).filter(|(_, it)| it.has_samples == has_samples);
        let metrics = |(name, listing): (&String, &Listing)| {
            if listing.is_gauge && name.ends_with("_total") {
                vec![name.clone()]
            } else {
                metrics_on_page(name, |other| self.0.contains_key(other))
            }
        };
        chosen.flat_map(metrics).collect()
    }
}
