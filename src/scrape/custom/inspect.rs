//! Scrapes a pod once, to list what it offers.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::future::join_all;
use moka::future::Cache;
use tokio::sync::Semaphore;

use super::PodClient;
use crate::{
    model::{
        Name, PageStatus, Pod, Uid,
        custom::{PodEndpoint, metrics_from},
    },
    scrape::exposition::Series,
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
        let mut names = BTreeSet::<Vec<u8>>::new();
        let on_line = |format, line: &[u8]| {
            let Some(series) = Series::start(line) else {
                return;
            };
            let name = series.name;
            let has_room = names.len() < MAX_NAMES && name.len() <= MAX_NAME_BYTES;
            if has_room && !names.contains(name) && series.finish(format, |_, _| ()).is_some() {
                names.insert(name.to_vec());
            }
        };
        let fault = self
            .client
            .scrape(pod, page, &mut None, on_line)
            .await
            .err();
        let names = names
            .iter()
            .filter(|_| fault.is_none())
            .filter_map(|name| str::from_utf8(name).ok());
        let metrics: BTreeSet<_> = names
            .filter(|name| !name.contains(char::is_control))
            .flat_map(metrics_from)
            .collect();
        PageStatus {
            cause: fault.as_ref().map(|fault| fault.cause),
            message: fault.map(|fault| fault.to_string()),
            metrics: Some(metrics.into_iter().collect()),
            ..PageStatus::of(pod, page)
        }
    }
}
