//! Lists a kind, watches it from there, and lists again when the watch cannot go on.
//!
//! kube's own watcher reads lists only as JSON.

use std::{fmt::Debug, io, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use http::StatusCode;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, error::Elapsed, sleep, timeout};
use tracing::{info, warn};

use super::{
    Freshness,
    cached::{self, CachedList, FromProtobuf},
};
use crate::model::with_causes;

const FIRST_RETRY: Duration = Duration::from_millis(200);
/// Short, so that service is whole soon after the API server is back.
const SLOWEST_RETRY: Duration = Duration::from_secs(3);
const PAGE_SIZE: u32 = 250;
/// The API server gives up on a list after a minute.
const LIST_TIMEOUT: Duration = Duration::from_secs(70);
/// The API server ends each watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u32 = 60;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// No event marks the end of those that were missed. They begin at once, as does a refusal, and
/// come without a lull. In a busy cluster there may never be one.
const CATCH_UP: Duration = Duration::from_secs(1);
const LULL: Duration = Duration::from_millis(50);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(10);

pub trait Watched:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static> Watched
    for K
{
}

pub enum Change<K> {
    Page {
        objects: Vec<K>,
        is_first: bool,
        is_last: bool,
    },
    Applied(K),
    Deleted(K),
}

pub struct Follower<K> {
    api: Api<K>,
    fields: Option<String>,
    from_protobuf: Option<FromProtobuf<K>>,
    position: Position<K>,
    events: Option<Events<K>>,
    /// When `events` began.
    opened: Instant,
    pause: Duration,
    freshness: Freshness,
}

type Events<K> = BoxStream<'static, kube::Result<WatchEvent<K>>>;

enum Position<K> {
    /// With the oldest version that will do, so that a relist never goes back in time.
    AskingCache(String, FromProtobuf<K>),
    ReadingCache(CachedList<K>),
    /// With the token of the next page, unless that is the first.
    Paging(Option<String>),
    /// With the last version seen.
    Watching(String),
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Call(#[from] kube::Error),
    #[error("the API server has gone silent")]
    Silence(#[from] Elapsed),
    #[error("the API server answers {0}")]
    Busy(StatusCode),
    #[error(transparent)]
    UnreadableCache(#[from] io::Error),
}

impl<K> Position<K> {
    fn listing(not_before: &str, from_protobuf: Option<FromProtobuf<K>>) -> Self {
        from_protobuf.map_or(Self::Paging(None), |decode| {
            Self::AskingCache(not_before.to_owned(), decode)
        })
    }
}

impl<K: Watched> Follower<K> {
    /// `from_protobuf` is for a whole kind, and does not go with `fields`.
    pub fn new(
        api: Api<K>,
        fields: Option<String>,
        from_protobuf: Option<FromProtobuf<K>>,
        freshness: Freshness,
    ) -> Self {
        Self {
            api,
            fields,
            from_protobuf,
            position: Position::listing("0", from_protobuf),
            events: None,
            opened: Instant::now(),
            pause: FIRST_RETRY,
            freshness,
        }
    }

    /// Logs errors, and waits them out.
    pub async fn next(&mut self) -> Change<K> {
        loop {
            // What a step that fails leaves behind, unless it knows better.
            let step = match std::mem::replace(&mut self.position, Position::Paging(None)) {
                Position::AskingCache(version, decode) => {
                    self.ask_cache(&version, decode).await.map(Some)
                }
                Position::ReadingCache(list) => self.read_cache(list, false).await.map(Some),
                Position::Paging(token) => self.read_page(token).await.map(Some),
                Position::Watching(version) => self.watch(&version).await,
            };
            match step {
                Ok(Some(change)) => return change,
                Ok(None) => {}
                // JSON gets a refusal its message, and gets past text that is not UTF-8, which any
                // tenant can put in a pod.
                Err(Fault::UnreadableCache(error)) => {
                    info!(%error, "listing {} in pages of JSON", K::plural(&()));
                }
                Err(fault) => {
                    self.freshness.set(false);
                    report(&K::plural(&()), &fault);
                    sleep(self.pause).await;
                    self.pause = (self.pause * 2).min(SLOWEST_RETRY);
                }
            }
        }
    }

    async fn ask_cache(
        &mut self,
        version: &str,
        decode: FromProtobuf<K>,
    ) -> Result<Change<K>, Fault> {
        // A cache can lag, and the watch makes up for that.
        self.freshness.set(false);
        self.position = Position::AskingCache(version.to_owned(), decode);
        let reply = timeout(LIST_TIMEOUT, cached::ask(self.api.clone(), version)).await??;
        // Pages would cost a busy server more still.
        if is_busy(reply.status().as_u16()) {
            return Err(Fault::Busy(reply.status()));
        }
        self.position = Position::Paging(None);
        let list = timeout(LIST_TIMEOUT, CachedList::open(reply, decode)).await??;
        self.read_cache(list, true).await
    }

    async fn read_cache(
        &mut self,
        mut list: CachedList<K>,
        is_first: bool,
    ) -> Result<Change<K>, Fault> {
        let objects = timeout(LIST_TIMEOUT, list.next_batch()).await??;
        let is_last = list.is_over();
        self.position = if is_last {
            Position::Watching(list.version)
        } else {
            Position::ReadingCache(list)
        };
        Ok(Change::Page {
            objects,
            is_first,
            is_last,
        })
    }

    async fn read_page(&mut self, token: Option<String>) -> Result<Change<K>, Fault> {
        let params = ListParams {
            field_selector: self.fields.clone(),
            limit: Some(PAGE_SIZE),
            continue_token: token,
            ..ListParams::default()
        };
        let page = timeout(LIST_TIMEOUT, self.api.clone().list(&params)).await??;
        let next = page.metadata.continue_.filter(|it| !it.is_empty());
        let is_last = next.is_none();
        self.position = if is_last {
            Position::Watching(page.metadata.resource_version.unwrap_or_default())
        } else {
            Position::Paging(next)
        };
        Ok(Change::Page {
            objects: page.items,
            is_first: params.continue_token.is_none(),
            is_last,
        })
    }

    async fn watch(&mut self, version: &str) -> Result<Option<Change<K>>, Fault> {
        self.position = Position::Watching(version.to_owned());
        let Some(mut events) = self.events.take() else {
            let params = WatchParams {
                field_selector: self.fields.clone(),
                ..WatchParams::default().timeout(WATCH_SECONDS)
            };
            let started = timeout(SILENCE, self.api.clone().watch(&params, version)).await?;
            if matches!(&started, Err(kube::Error::Api(status)) if status.code == 410) {
                self.position = Position::listing(version, self.from_protobuf);
            }
            (self.events, self.opened) = (Some(started?.boxed()), Instant::now());
            return Ok(None);
        };
        let (version, change) = match timeout(SILENCE, self.receive(&mut events)).await? {
            Some(Ok(WatchEvent::Added(it) | WatchEvent::Modified(it))) => {
                (it.resource_version(), Some(Change::Applied(it)))
            }
            Some(Ok(WatchEvent::Deleted(it))) => (it.resource_version(), Some(Change::Deleted(it))),
            Some(Ok(WatchEvent::Bookmark(it))) => (Some(it.metadata.resource_version), None),
            // A server that is busy or starting has not lost our place.
            Some(Ok(WatchEvent::Error(status))) => {
                if !is_busy(status.code) && !matches!(status.code, 401 | 403) {
                    self.position = Position::listing(version, self.from_protobuf);
                }
                return Err(kube::Error::Api(status).into());
            }
            // One object that cannot be read costs that object.
            Some(Err(error @ (kube::Error::SerdeError(_) | kube::Error::Api(_)))) => {
                report(&K::plural(&()), &error.into());
                (None, None)
            }
            Some(Err(error)) => return Err(error.into()),
            None => {
                // A server that ends each watch at once must not be asked in a tight loop.
                sleep(FIRST_RETRY).await;
                return Ok(None);
            }
        };
        (self.events, self.pause) = (Some(events), FIRST_RETRY);
        if let Some(version) = version {
            self.position = Position::Watching(version);
        }
        Ok(change)
    }

    /// The next event. A watch that stays open and falls quiet meanwhile has caught up.
    async fn receive(&mut self, events: &mut Events<K>) -> Option<kube::Result<WatchEvent<K>>> {
        if !self.freshness.is_fresh() {
            let age = self.opened.elapsed();
            if age < LONGEST_CATCH_UP
                && let Ok(event) =
                    timeout(CATCH_UP.saturating_sub(age).max(LULL), events.next()).await
            {
                return event;
            }
            self.freshness.set(true);
        }
        events.next().await
    }
}

fn is_busy(status: u16) -> bool {
    matches!(status, 429 | 503)
}

fn report(plural: &str, fault: &Fault) {
    let error = match fault {
        Fault::Call(error) => with_causes(error),
        _ => fault.to_string(),
    };
    match fault {
        Fault::Call(kube::Error::Api(status)) if status.code == 410 => {
            info!("the watch of {plural} expired; listing again");
        }
        Fault::Call(kube::Error::Api(status)) if status.code == 403 => {
            warn!(
                error,
                "cannot watch {plural}: grant Plimsoll list and watch on them"
            );
        }
        _ => warn!(error, "cannot watch {plural}; retrying"),
    }
}
