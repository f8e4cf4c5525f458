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
    Freshness,
    cached::{self, CachedList},
    fault::{Fault, is_busy},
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
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// A watch that takes longer to open is behind, though it may yet succeed.
const SLOW_OPENING: Duration = Duration::from_secs(5);
/// No event marks the end of those that were missed. They begin at once, as does a refusal, and
/// come without a lull. In a busy cluster there may never be one.
const CATCH_UP: Duration = Duration::from_secs(1);
const LULL: Duration = Duration::from_millis(50);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(10);

/// Which objects to follow.
pub struct Subject {
    pub url: String,
    pub plural: String,
    pub fields: Option<String>,
    pub listing: Listing,
}

#[derive(Clone, Copy)]
pub enum Listing {
    /// In protobuf. It is for a whole kind, and does not go with `fields`.
    FromCache,
    InPages,
}

pub enum Reply {
    /// Objects in protobuf.
    Batch {
        objects: Vec<Bytes>,
        is_first: bool,
        is_last: bool,
    },
    /// A list in JSON, to be answered with [`Source::turn_page`].
    Page { text: String, is_first: bool },
    /// A watch's event in JSON, to be answered with [`Source::advance`].
    Event(String),
}

pub struct Source {
    client: Client,
    subject: Subject,
    position: Position,
    events: Option<Events>,
    /// When `events` began.
    opened: Instant,
    backoff: Backoff,
    freshness: Freshness,
}

type Events = BoxStream<'static, io::Result<String>>;

enum Position {
    /// With the oldest version that will do, so that a relist never goes back in time.
    AskingCache(String),
    ReadingCache(CachedList),
    /// With the token of the next page, unless that is the first.
    Paging(Option<String>),
    /// With the last version seen.
    Watching(String),
    KindAbsent,
}

impl Listing {
    fn start(self, not_before: &str) -> Position {
        match self {
            Self::FromCache => Position::AskingCache(not_before.to_owned()),
            Self::InPages => Position::Paging(None),
        }
    }
}

impl Source {
    pub fn new(client: Client, subject: Subject, freshness: Freshness) -> Self {
        Self {
            client,
            position: subject.listing.start("0"),
            subject,
            events: None,
            opened: Instant::now(),
            backoff: Backoff::new(FIRST_RETRY, SLOWEST_RETRY),
            freshness,
        }
    }

    pub async fn next(&mut self) -> Result<Reply, Fault> {
        // What a step that fails leaves behind, unless it knows better.
        match std::mem::replace(&mut self.position, Position::Paging(None)) {
            Position::AskingCache(version) => self.ask_cache(&version).await,
            Position::ReadingCache(list) => self.read_cache(list, false).await,
            Position::Paging(token) => self.read_page(token).await,
            Position::Watching(version) => self.watch(&version).await,
            Position::KindAbsent => {
                sleep(ABSENT_KIND_RETRY).await;
                self.read_page(None).await
            }
        }
    }

    /// Goes on after the page with this metadata, and says whether that was the last.
    pub fn turn_page(&mut self, page: ListMeta) -> bool {
        self.position = match page.continue_.filter(|it| !it.is_empty()) {
            None => Position::Watching(page.resource_version.unwrap_or_default()),
            token => Position::Paging(token),
        };
        matches!(self.position, Position::Watching(_))
    }

    /// Goes on after the event with this version.
    pub fn advance(&mut self, version: Option<String>) {
        self.backoff.reset();
        if let Some(version) = version {
            self.position = Position::Watching(version);
        }
    }

    /// Logs `fault`, and waits until it is time to go on.
    pub async fn recover(&mut self, fault: Fault) {
        fault.report(&self.subject.plural);
        if let Fault::UnreadableCache(_) = fault {
            // JSON gets a refusal its message, and has text that is not UTF-8 replaced, which any
            // tenant can put in a pod.
            self.position = Position::Paging(None);
            return;
        }
        if let Position::Watching(version) = &self.position
            && fault.loses_place()
        {
            self.position = self.subject.listing.start(version);
        }
        self.events = None;
        let delay = self.backoff.next_delay() + fault.retry_after().unwrap_or_default();
        self.freshness.fail(self.subject.plural.clone(), fault);
        sleep(delay).await;
    }

    /// That the kind is absent is current knowledge. The next step looks for it again.
    pub fn wait_for_kind(&mut self) {
        (self.position, self.events) = (Position::KindAbsent, None);
        self.freshness.set_fresh(true);
    }

    async fn ask_cache(&mut self, version: &str) -> Result<Reply, Fault> {
        // A cache can lag, and the watch makes up for that.
        self.freshness.set_fresh(false);
        self.position = Position::AskingCache(version.to_owned());
        let asking = cached::ask(&self.client, &self.subject.url, version);
        let reply = timeout(LIST_TIMEOUT, asking).await??;
        // Pages would cost a busy server more still.
        if is_busy(reply.status().as_u16()) {
            return Err(Fault::Busy(reply.status()));
        }
        self.position = Position::Paging(None);
        let list = timeout(LIST_TIMEOUT, CachedList::open(reply)).await?;
        self.read_cache(list.map_err(Fault::UnreadableCache)?, true)
            .await
    }

    async fn read_cache(&mut self, mut list: CachedList, is_first: bool) -> Result<Reply, Fault> {
        let objects = timeout(LIST_TIMEOUT, list.next_batch()).await?;
        let objects = objects.map_err(Fault::UnreadableCache)?;
        let is_last = list.is_over();
        self.position = if is_last {
            Position::Watching(list.version)
        } else {
            Position::ReadingCache(list)
        };
        Ok(Reply::Batch {
            objects,
            is_first,
            is_last,
        })
    }

    async fn read_page(&mut self, token: Option<String>) -> Result<Reply, Fault> {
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
        Ok(Reply::Page { text, is_first })
    }

    async fn watch(&mut self, version: &str) -> Result<Reply, Fault> {
        self.position = Position::Watching(version.to_owned());
        loop {
            let mut events = match self.events.take() {
                Some(events) => events,
                None => self.open(version).await?,
            };
            let received = timeout(SILENCE, self.receive(&mut events)).await?;
            let is_young = self.opened.elapsed() < CATCH_UP;
            match received {
                Some(Ok(event)) => {
                    self.events = Some(events);
                    return Ok(Reply::Event(event));
                }
                Some(Err(error)) if is_young => return Err(Fault::BrokenWatch(error)),
                None if is_young => return Err(Fault::ShortWatch),
                // Load balancers cut idle connections. Were that a fault, controllers would start
                // their waits anew each time. An outage shows when the watch is opened again.
                Some(Err(error)) => debug!(%error, "the watch of {} was cut", self.subject.plural),
                None => {}
            }
        }
    }

    async fn open(&mut self, version: &str) -> Result<Events, Fault> {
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
            self.freshness.set_fresh(false);
            timeout(SILENCE, opening).await??
        };
        self.opened = Instant::now();
        Ok(body.lines().boxed())
    }

    /// The next event. A watch that stays open and falls quiet meanwhile has caught up.
    async fn receive(&mut self, events: &mut Events) -> Option<io::Result<String>> {
        if !self.freshness.is_fresh() {
            let age = self.opened.elapsed();
            if age < LONGEST_CATCH_UP
                && let Ok(event) =
                    timeout(CATCH_UP.saturating_sub(age).max(LULL), events.next()).await
            {
                return event;
            }
            self.freshness.set_fresh(true);
            self.backoff.reset();
        }
        events.next().await
    }
}
