//! Lists a kind, watches it from there, and lists again when the watch cannot go on.
//!
//! kube's own watcher reads lists only as JSON, and is compiled anew for each kind. This leaves
//! replies undecoded, and is told what it must know of them.

use std::{io, pin::pin, time::Duration};

use bytes::Bytes;
use futures::{AsyncBufReadExt, StreamExt, stream::BoxStream};
use kube::{
    Client,
    api::{ListMeta, ListParams, WatchParams},
    core::Request,
};
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::{
    WatchStatus,
    error::{WatchError, is_throttled},
    watch_cache_list::{self, WatchCacheList},
};
use crate::model::Backoff;

const FIRST_RETRY: Duration = Duration::from_millis(200);
/// Short, so that service is whole soon after the API server is back.
const SLOWEST_RETRY: Duration = Duration::from_secs(3);
const ABSENT_KIND_RETRY: Duration = Duration::from_secs(15);
const PAGE_SIZE: u32 = 250;
/// The API server gives up on a list after a minute.
const LIST_TIMEOUT: Duration = Duration::from_secs(70);
/// The API server ends each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u32 = 60;
const IDLE_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// A watch that takes longer to open is behind, though it may yet succeed.
const SLOW_OPENING: Duration = Duration::from_secs(5);
/// No event marks the end of those that were missed. They begin at once, as does a refusal, and
/// come without a lull. In a busy cluster there may never be one.
const MIN_CATCH_UP: Duration = Duration::from_secs(1);
const QUIET_PERIOD: Duration = Duration::from_millis(50);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(10);

/// Which objects to watch.
pub struct WatchTarget {
    pub url: String,
    pub plural: String,
    pub fields: Option<String>,
    pub listing: ListStrategy,
}

#[derive(Clone, Copy)]
pub enum ListStrategy {
    /// In protobuf. It is for a whole kind, and does not go with `fields`.
    FromCache,
    InPages,
}

pub enum RawResponse {
    /// Objects in protobuf.
    Batch {
        objects: Vec<Bytes>,
        is_first: bool,
        is_last: bool,
    },
    /// A list in JSON, to be answered with [`ListWatch::continue_list`].
    Page { text: String, is_first: bool },
    /// A watch's event in JSON, to be answered with [`ListWatch::set_resource_version`].
    Event(String),
}

pub struct ListWatch {
    client: Client,
    subject: WatchTarget,
    position: ListWatchState,
    events: Option<EventStream>,
    /// When `events` began.
    opened: Instant,
    backoff: Backoff,
    status: WatchStatus,
}

type EventStream = BoxStream<'static, io::Result<String>>;

enum ListWatchState {
    /// With the oldest version that will do, so that a relist never goes back in time.
    StartingCachedList(String),
    ReadingCachedList(WatchCacheList),
    /// With the token of the next page, unless that is the first.
    Paging(Option<String>),
    /// With the last version seen.
    Watching(String),
    KindAbsent,
}

impl ListStrategy {
    fn start(self, not_before: &str) -> ListWatchState {
        match self {
            Self::FromCache => ListWatchState::StartingCachedList(not_before.to_owned()),
            Self::InPages => ListWatchState::Paging(None),
        }
    }
}

impl ListWatch {
    pub fn new(client: Client, subject: WatchTarget, watch_status: WatchStatus) -> Self {
        Self {
            client,
            position: subject.listing.start("0"),
            subject,
            events: None,
            opened: Instant::now(),
            backoff: Backoff::new(FIRST_RETRY, SLOWEST_RETRY),
            status: watch_status,
        }
    }

    pub async fn next(&mut self) -> Result<RawResponse, WatchError> {
        // What a step that fails leaves behind, unless it knows better.
        match std::mem::replace(&mut self.position, ListWatchState::Paging(None)) {
            ListWatchState::StartingCachedList(version) => self.start_cached_list(&version).await,
            ListWatchState::ReadingCachedList(list) => self.read_cached_list(list, false).await,
            ListWatchState::Paging(token) => self.read_page(token).await,
            ListWatchState::Watching(version) => self.watch(&version).await,
            ListWatchState::KindAbsent => {
                sleep(ABSENT_KIND_RETRY).await;
                self.read_page(None).await
            }
        }
    }

    /// Goes on after the page with this metadata, and says whether that was the last.
    pub fn continue_list(&mut self, page: ListMeta) -> bool {
        self.position = match page.continue_.filter(|it| !it.is_empty()) {
            None => ListWatchState::Watching(page.resource_version.unwrap_or_default()),
            token => ListWatchState::Paging(token),
        };
        matches!(self.position, ListWatchState::Watching(_))
    }

    /// Goes on after the event with this version.
    pub fn set_resource_version(&mut self, version: Option<String>) {
        self.backoff.reset();
        if let Some(version) = version {
            self.position = ListWatchState::Watching(version);
        }
    }

    /// Logs `failure`, and waits until it is time to go on.
    pub async fn back_off_after(&mut self, failure: WatchError) {
        failure.log(&self.subject.plural);
        if let WatchError::UnreadableCache(_) = failure {
            // JSON gets a refusal its message, and has text that is not UTF-8 replaced, which any
            // tenant can put in a pod.
            self.position = ListWatchState::Paging(None);
            return;
        }
        if let ListWatchState::Watching(version) = &self.position
            && failure.requires_relist()
        {
            self.position = self.subject.listing.start(version);
        }
        self.events = None;
        let delay = self.backoff.next_delay() + failure.retry_after().unwrap_or_default();
        self.status
            .mark_failed(self.subject.plural.clone(), failure);
        sleep(delay).await;
    }

    /// That the kind is absent is current knowledge. The next step looks for it again.
    pub fn wait_for_kind(&mut self) {
        (self.position, self.events) = (ListWatchState::KindAbsent, None);
        self.status.set_fresh(true);
    }

    async fn start_cached_list(&mut self, version: &str) -> Result<RawResponse, WatchError> {
        // A cache can lag, and the watch makes up for that.
        self.status.set_fresh(false);
        self.position = ListWatchState::StartingCachedList(version.to_owned());
        let asking =
            watch_cache_list::request_protobuf_list(&self.client, &self.subject.url, version);
        let reply = timeout(LIST_TIMEOUT, asking).await??;
        // Pages would cost a busy server more still.
        if is_throttled(reply.status().as_u16()) {
            return Err(WatchError::TooManyRequests(reply.status()));
        }
        self.position = ListWatchState::Paging(None);
        let list = timeout(LIST_TIMEOUT, WatchCacheList::open(reply)).await?;
        self.read_cached_list(list.map_err(WatchError::UnreadableCache)?, true)
            .await
    }

    async fn read_cached_list(
        &mut self,
        mut list: WatchCacheList,
        is_first: bool,
    ) -> Result<RawResponse, WatchError> {
        let objects = timeout(LIST_TIMEOUT, list.next_batch()).await?;
        let objects = objects.map_err(WatchError::UnreadableCache)?;
        let is_last = list.is_finished();
        self.position = if is_last {
            ListWatchState::Watching(list.version)
        } else {
            ListWatchState::ReadingCachedList(list)
        };
        Ok(RawResponse::Batch {
            objects,
            is_first,
            is_last,
        })
    }

    async fn read_page(&mut self, token: Option<String>) -> Result<RawResponse, WatchError> {
        let is_first = token.is_none();
        let params = ListParams {
            field_selector: self.subject.fields.clone(),
            limit: Some(PAGE_SIZE),
            continue_token: token,
            ..ListParams::default()
        };
        let request = Request::new(&self.subject.url).list(&params);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let text = timeout(LIST_TIMEOUT, self.client.request_text(request)).await??;
        Ok(RawResponse::Page { text, is_first })
    }

    async fn watch(&mut self, version: &str) -> Result<RawResponse, WatchError> {
        self.position = ListWatchState::Watching(version.to_owned());
        loop {
            let mut events = match self.events.take() {
                Some(events) => events,
                None => self.open(version).await?,
            };
            let received = timeout(IDLE_TIMEOUT, self.receive(&mut events)).await?;
            let is_young = self.opened.elapsed() < MIN_CATCH_UP;
            match received {
                Some(Ok(event)) => {
                    self.events = Some(events);
                    return Ok(RawResponse::Event(event));
                }
                Some(Err(error)) if is_young => return Err(WatchError::BrokenWatch(error)),
                None if is_young => return Err(WatchError::ShortWatch),
                // Load balancers cut idle connections. Were that a fault, controllers would start
                // their waits anew each time. An outage shows when the watch is opened again.
                Some(Err(error)) => debug!(%error, "the watch of {} was cut", self.subject.plural),
                None => {}
            }
        }
    }

    async fn open(&mut self, version: &str) -> Result<EventStream, WatchError> {
        let params = WatchParams {
            field_selector: self.subject.fields.clone(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let request = Request::new(&self.subject.url).watch(&params, version);
        let request = request.map_err(kube::Error::BuildRequest)?;
        let mut opening = pin!(self.client.request_stream(request));
        let body = if let Ok(body) = timeout(SLOW_OPENING, &mut opening).await {
            body?
        } else {
            warn!("the watch of {} is slow to open", self.subject.plural);
            self.status.set_fresh(false);
            timeout(IDLE_TIMEOUT, opening).await??
        };
        self.opened = Instant::now();
        Ok(body.lines().boxed())
    }

    /// The next event. A watch that stays open and falls quiet meanwhile has caught up.
    async fn receive(&mut self, events: &mut EventStream) -> Option<io::Result<String>> {
        if !self.status.is_fresh() {
            let age = self.opened.elapsed();
            if age < LONGEST_CATCH_UP
                && let Ok(event) = timeout(
                    MIN_CATCH_UP.saturating_sub(age).max(QUIET_PERIOD),
                    events.next(),
                )
                .await
            {
                return event;
            }
            self.status.set_fresh(true);
            self.backoff.reset();
        }
        events.next().await
    }
}
