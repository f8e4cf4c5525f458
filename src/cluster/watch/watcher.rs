//! Decodes the lists and watches of one kind.

use std::fmt::Debug;

use bytes::Bytes;
use kube::{Api, Resource, ResourceExt, api::WatchEvent};
use prost::DecodeError;
use serde::de::DeserializeOwned;
use tracing::warn;

use super::{
    WatchStatus,
    error::WatchError,
    list_watch::{ListStrategy, ListWatch, RawResponse, WatchTarget},
};
use crate::cluster::decode::item::{KeyOnlyObject, ObjectDecodeError, RawList};

pub type FromProtobuf<K> = fn(Bytes) -> Result<K, DecodeError>;

pub trait WatchedResource:
    Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static
{
}

impl<K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + 'static>
    WatchedResource for K
{
}

pub enum WatcherEvent<K> {
    Page {
        objects: Vec<K>,
        is_first: bool,
        is_last: bool,
    },
    Applied(K),
    /// Also for an object that has become undecodable, whose last copy would be out of date.
    Deleted {
        namespace: String,
        name: String,
    },
    /// The kind is optional, and is not served.
    KindAbsent,
}

pub struct Watcher<K> {
    source: ListWatch,
    from_protobuf: Option<FromProtobuf<K>>,
    /// If the one object that is watched is undecodable, it must not pass for an absent one.
    is_single: bool,
    is_optional: bool,
    /// Whether the kind has been listed since it was last absent.
    is_served: bool,
}

impl<K: WatchedResource> Watcher<K> {
    /// `from_protobuf` is for a whole kind, and does not go with `fields`.
    pub fn new(
        api: Api<K>,
        fields: Option<String>,
        from_protobuf: Option<FromProtobuf<K>>,
        watch_status: WatchStatus,
    ) -> Self {
        let is_single = fields.is_some();
        let subject = WatchTarget {
            url: api.resource_url().to_owned(),
            plural: K::plural(&()).into_owned(),
            fields,
            listing: from_protobuf.map_or(ListStrategy::InPages, |_| ListStrategy::FromCache),
        };
        Self {
            source: ListWatch::new(api.into_client(), subject, watch_status),
            from_protobuf,
            is_single,
            is_optional: false,
            is_served: false,
        }
    }

    /// Whether the kind's CRD may be absent.
    pub fn optional(self, is_optional: bool) -> Self {
        Self {
            is_optional,
            ..self
        }
    }

    /// Logs errors, and waits them out.
    pub async fn next(&mut self) -> WatcherEvent<K> {
        loop {
            let failure = match self.source.next().await.and_then(|it| self.decode(it)) {
                Ok(Some(change)) => return change,
                Ok(None) => continue,
                Err(failure) => failure,
            };
            if self.is_kind_absent(&failure) {
                self.is_served = false;
                self.source.wait_for_kind();
                return WatcherEvent::KindAbsent;
            }
            self.source.back_off_after(failure).await;
        }
    }

    /// A right that was never granted is a choice to do without the kind. One that is withdrawn
    /// says nothing about the objects.
    fn is_kind_absent(&self, failure: &WatchError) -> bool {
        match failure.status().filter(|_| self.is_optional) {
            Some(404) => true,
            Some(403) if !self.is_served => {
                let plural = K::plural(&());
                warn!("continuing without {plural}: grant Plimsoll list and watch on them");
                true
            }
            _ => false,
        }
    }

    fn skip_undecodable(&self, error: ObjectDecodeError) -> Result<(), WatchError> {
        if self.is_single {
            return Err(WatchError::Undecodable(error));
        }
        warn!(%error, "skipping one of the {}, which cannot be decoded", K::plural(&()));
        Ok(())
    }

    fn decode(&mut self, reply: RawResponse) -> Result<Option<WatcherEvent<K>>, WatchError> {
        match reply {
            RawResponse::Batch {
                objects,
                is_first,
                is_last,
            } => {
                let decode = self.from_protobuf.expect("it is why the cache was asked");
                let objects: Result<_, _> = objects.into_iter().map(decode).collect();
                Ok(Some(WatcherEvent::Page {
                    objects: objects.map_err(|error| WatchError::UnreadableCache(error.into()))?,
                    is_first,
                    is_last,
                }))
            }
            RawResponse::Page { text, is_first } => {
                let page: RawList = serde_json::from_str(&text).map_err(kube::Error::SerdeError)?;
                let mut objects = Vec::new();
                for item in page.decode_items() {
                    match item {
                        Ok(object) => objects.push(object),
                        Err(error) => self.skip_undecodable(error)?,
                    }
                }
                self.is_served = true;
                Ok(Some(WatcherEvent::Page {
                    objects,
                    is_first,
                    is_last: self.source.continue_list(page.metadata),
                }))
            }
            RawResponse::Event(text) => self.decode_event(&text),
        }
    }

    fn decode_event(&mut self, text: &str) -> Result<Option<WatcherEvent<K>>, WatchError> {
        let event: WatchEvent<K> = match serde_json::from_str(text) {
            // The watch has ended within an event, which the next one repeats.
            Err(error) if error.is_eof() => return Ok(None),
            Err(error) => return self.skip_event(text, error).map(Some),
            Ok(event) => event,
        };
        let (version, change) = match event {
            WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                (it.resource_version(), Some(WatcherEvent::Applied(it)))
            }
            WatchEvent::Deleted(it) => {
                let (namespace, name) = (it.namespace().unwrap_or_default(), it.name_any());
                (
                    it.resource_version(),
                    Some(WatcherEvent::Deleted { namespace, name }),
                )
            }
            WatchEvent::Bookmark(it) => (Some(it.metadata.resource_version), None),
            WatchEvent::Error(status) => return Err(WatchError::Ended(kube::Error::Api(status))),
        };
        self.source.set_resource_version(version);
        Ok(change)
    }

    /// An event that does not even name its object is made up for by a list.
    fn skip_event(
        &mut self,
        text: &str,
        cause: serde_json::Error,
    ) -> Result<WatcherEvent<K>, WatchError> {
        let Ok(
            WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object),
        ) = serde_json::from_str::<WatchEvent<KeyOnlyObject>>(text)
        else {
            return Err(WatchError::Undecodable(ObjectDecodeError::new(None, cause)));
        };
        self.skip_undecodable(ObjectDecodeError::new(Some(&object), cause))?;
        let key = object.metadata;
        self.source.set_resource_version(key.resource_version);
        Ok(WatcherEvent::Deleted {
            namespace: key.namespace,
            name: key.name,
        })
    }
}
