//! Decodes the lists and watches of one kind.

use std::fmt::Debug;

use bytes::Bytes;
use kube::{
    Api, Resource, ResourceExt,
    api::{ObjectList, WatchEvent},
};
use prost::DecodeError;
use serde::de::DeserializeOwned;

use super::{
    Freshness,
    fault::Fault,
    source::{Listing, Reply, Source, Subject},
};

pub type FromProtobuf<K> = fn(Bytes) -> Result<K, DecodeError>;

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
    source: Source,
    from_protobuf: Option<FromProtobuf<K>>,
}

impl<K: Watched> Follower<K> {
    /// `from_protobuf` is for a whole kind, and does not go with `fields`.
    pub fn new(
        api: Api<K>,
        fields: Option<String>,
        from_protobuf: Option<FromProtobuf<K>>,
        freshness: Freshness,
    ) -> Self {
        let subject = Subject {
            url: api.resource_url().to_owned(),
            plural: K::plural(&()).into_owned(),
            fields,
            listing: from_protobuf.map_or(Listing::InPages, |_| Listing::FromCache),
        };
        Self {
            source: Source::new(api.into_client(), subject, freshness),
            from_protobuf,
        }
    }

    /// Logs errors, and waits them out.
    pub async fn next(&mut self) -> Change<K> {
        loop {
            let fault = match self.source.next().await.and_then(|it| self.decode(it)) {
                Ok(Some(change)) => return change,
                Ok(None) => continue,
                Err(fault) => fault,
            };
            self.source.recover(fault).await;
        }
    }

    fn decode(&mut self, reply: Reply) -> Result<Option<Change<K>>, Fault> {
        match reply {
            Reply::Batch {
                objects,
                is_first,
                is_last,
            } => {
                let decode = self.from_protobuf.expect("it is why the cache was asked");
                let objects: Result<_, _> = objects.into_iter().map(decode).collect();
                Ok(Some(Change::Page {
                    objects: objects.map_err(|error| Fault::UnreadableCache(error.into()))?,
                    is_first,
                    is_last,
                }))
            }
            Reply::Page { text, is_first } => {
                let page: ObjectList<K> =
                    serde_json::from_str(&text).map_err(kube::Error::SerdeError)?;
                Ok(Some(Change::Page {
                    objects: page.items,
                    is_first,
                    is_last: self.source.turn_page(page.metadata),
                }))
            }
            Reply::Event(text) => self.decode_event(&text),
        }
    }

    fn decode_event(&mut self, text: &str) -> Result<Option<Change<K>>, Fault> {
        let event: WatchEvent<K> = match serde_json::from_str(text) {
            // The watch has ended within an event, which the next one repeats.
            Err(error) if error.is_eof() => return Ok(None),
            event => event.map_err(Fault::UnreadableEvent)?,
        };
        let (version, change) = match event {
            WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                (it.resource_version(), Some(Change::Applied(it)))
            }
            WatchEvent::Deleted(it) => (it.resource_version(), Some(Change::Deleted(it))),
            WatchEvent::Bookmark(it) => (Some(it.metadata.resource_version), None),
            WatchEvent::Error(status) => return Err(Fault::Ended(kube::Error::Api(status))),
        };
        self.source.advance(version);
        Ok(change)
    }
}
