//! All objects of a kind from the API server's cache, in protobuf, read as they arrive.
//!
//! That costs the API server a fraction of what pages do, which it may have to fetch from etcd.

use std::{io, pin::Pin};

use bytes::Bytes;
use futures::TryStreamExt;
use http::{
    HeaderValue, Response,
    header::{ACCEPT, CONNECTION},
};
use http_body_util::BodyExt;
use kube::{
    Client,
    api::{ListParams, VersionMatch},
    client::Body,
    core::Request,
};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt, Take};
use tokio_util::io::StreamReader;

use crate::model::protobuf::{MAGIC, MEDIA_TYPE};

/// How many objects are in memory at once.
const BATCH_SIZE: usize = 32;
/// By default, etcd stores no more than 1.5 MiB.
const MAX_OBJECT_BYTES: usize = 16 << 20;

/// The fields of the envelope, and of the list in it.
const TYPES: u8 = 1;
const LIST: u8 = 2;
const LIST_METADATA: u8 = 1;
const ITEM: u8 = 2;

pub struct WatchCacheList {
    pub version: String,
    items: Take<ResponseReader>,
}

type ResponseReader = Pin<Box<dyn AsyncRead + Send>>;

#[derive(Message)]
struct ListMetadata {
    #[prost(string, tag = "2")]
    resource_version: String,
}

/// Asks for a list that is no older than `version`. For "0", any will do.
pub async fn request_protobuf_list(
    client: &Client,
    url: &str,
    version: &str,
) -> kube::Result<Response<Body>> {
    let params = (ListParams::default().at(version)).matching(VersionMatch::NotOlderThan);
    let request = Request::new(url).list(&params);
    let mut request = request.map_err(kube::Error::BuildRequest)?;
    let headers = request.headers_mut();
    headers.insert(ACCEPT, HeaderValue::from_static(MEDIA_TYPE));
    // Its read buffer grows to 400 KiB, which a watch on the same connection would keep.
    headers.insert(CONNECTION, HeaderValue::from_static("close"));
    client.send(request.map(Into::into)).await
}

impl WatchCacheList {
    pub async fn open(reply: Response<Body>) -> io::Result<Self> {
        if !reply.status().is_success() {
            return Err(io::Error::other(reply.status().to_string()));
        }
        let chunks = reply.into_data_stream().map_err(io::Error::other);
        let mut reader: ResponseReader = Box::pin(StreamReader::new(chunks));
        if reader.read_u32().await?.to_be_bytes() != MAGIC {
            return Err(io::Error::other("not protobuf"));
        }
        read_field_header(&mut reader, TYPES).await?;
        let length = read_field_length(&mut reader, LIST).await?;
        let mut items = reader.take(length as u64);
        let metadata = ListMetadata::decode(read_field_header(&mut items, LIST_METADATA).await?)?;
        Ok(Self {
            version: metadata.resource_version,
            items,
        })
    }

    pub fn is_finished(&self) -> bool {
        self.items.limit() == 0
    }

    pub async fn next_batch(&mut self) -> io::Result<Vec<Bytes>> {
        let mut batch = Vec::with_capacity(BATCH_SIZE);
        while batch.len() < BATCH_SIZE && !self.is_finished() {
            batch.push(read_field_header(&mut self.items, ITEM).await?);
        }
        Ok(batch)
    }
}

async fn read_field_header(reader: &mut (impl AsyncRead + Unpin), tag: u8) -> io::Result<Bytes> {
    let length = read_field_length(reader, tag).await?;
    if length > MAX_OBJECT_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut content = vec![0; length];
    reader.read_exact(&mut content).await?;
    Ok(content.into())
}

/// Reads up to the content of the next field, which must be a message with this tag.
async fn read_field_length(reader: &mut (impl AsyncRead + Unpin), tag: u8) -> io::Result<usize> {
    if reader.read_u8().await? != tag << 3 | 2 {
        return Err(io::Error::other("an unexpected field"));
    }
    let mut varint = [0; 10];
    for byte in &mut varint {
        *byte = reader.read_u8().await?;
        if *byte < 0x80 {
            break;
        }
    }
    Ok(prost::decode_length_delimiter(&varint[..])?)
}
