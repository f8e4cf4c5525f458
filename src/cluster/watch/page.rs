//! One page of a list. Writing pods as JSON costs the API server several times what protobuf does.

use bytes::Bytes;
use http::{HeaderValue, header::ACCEPT};
use http_body_util::BodyExt;
use kube::{Api, api::ListParams, core::Request};
use prost::{DecodeError, Message};
use tracing::debug;

use super::follower::Watched;
use crate::model::protobuf::{MAGIC, MEDIA_TYPE};

pub type FromProtobuf<K> = fn(Bytes) -> Result<K, DecodeError>;

pub struct Page<K> {
    pub objects: Vec<K>,
    pub version: String,
    /// The token of the next page.
    pub next: Option<String>,
}

#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "2")]
    list: List,
}

#[derive(Message)]
struct List {
    #[prost(message, required, tag = "1")]
    metadata: ListMetadata,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    items: Vec<Bytes>,
}

#[derive(Message)]
struct ListMetadata {
    #[prost(string, tag = "2")]
    resource_version: String,
    #[prost(string, tag = "3")]
    next: String,
}

/// A page that does not come as protobuf is asked for again as JSON. That gets an error its
/// message, and gets past text that is not UTF-8, which any tenant can put in a pod.
pub async fn read<K: Watched>(
    api: Api<K>,
    params: &ListParams,
    from_protobuf: Option<FromProtobuf<K>>,
) -> kube::Result<Page<K>> {
    if let Some(decode) = from_protobuf {
        if let Some(page) = read_protobuf(api.clone(), params, decode).await? {
            return Ok(page);
        }
        debug!("reading a page of {} as JSON", K::plural(&()));
    }
    let list = api.list(params).await?;
    Ok(Page {
        objects: list.items,
        version: list.metadata.resource_version.unwrap_or_default(),
        next: list.metadata.continue_.filter(|it| !it.is_empty()),
    })
}

pub(super) async fn read_protobuf<K: Watched>(
    api: Api<K>,
    params: &ListParams,
    decode: FromProtobuf<K>,
) -> kube::Result<Option<Page<K>>> {
    let request = Request::new(api.resource_url()).list(params);
    let mut request = request.map_err(kube::Error::BuildRequest)?;
    (request.headers_mut()).insert(ACCEPT, HeaderValue::from_static(MEDIA_TYPE));
    let reply = api.into_client().send(request.map(Into::into)).await?;
    let is_success = reply.status().is_success();
    let mut body = reply.into_body().collect().await?.to_bytes();
    if !(is_success && body.starts_with(MAGIC)) {
        return Ok(None);
    }
    let page = Envelope::decode(body.split_off(MAGIC.len())).and_then(|Envelope { list }| {
        Ok(Page {
            objects: list
                .items
                .into_iter()
                .map(decode)
                .collect::<Result<_, _>>()?,
            version: list.metadata.resource_version,
            next: Some(list.metadata.next).filter(|it| !it.is_empty()),
        })
    });
    Ok(page.ok())
}
