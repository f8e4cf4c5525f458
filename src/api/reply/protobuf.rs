//! Replies in Kubernetes' protobuf, which a Go client reads several times faster than JSON.

use std::collections::VecDeque;

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::header;

use super::{
    ApiError, StreamLimiter,
    fields::{LengthCounter, ProtobufWriter},
    stream::CHUNK_BYTES,
};
use crate::model::protobuf::{MAGIC, MEDIA_TYPE};

/// How many objects are measured before the task yields to other requests.
const YIELD_EVERY: usize = 256;
const ITEMS_TAG: u8 = 2;

pub trait ProtobufMessage {
    fn write(&self, out: &mut impl ProtobufWriter);
}

/// Holds the items of a list between measuring and writing them.
pub trait ItemQueue<T>: Send + 'static {
    /// Returns how many bytes these items will be written as.
    fn push_all(&mut self, items: impl Iterator<Item = T>) -> usize;

    /// Returns `false` if no item was left.
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool;
}

impl<T: ProtobufMessage + Send + 'static> ItemQueue<T> for VecDeque<T> {
    fn push_all(&mut self, items: impl Iterator<Item = T>) -> usize {
        let mut length = LengthCounter(0);
        self.extend(items.inspect(|it| write_item(&mut length, it)));
        length.0
    }

    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        self.pop_front().map(|it| write_item(out, &it)).is_some()
    }
}

/// The `runtime.Unknown` wrapper, which gives the type of the object in it.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub api_version: &'static str,
    pub kind: &'static str,
}

impl Envelope {
    pub fn render_one(self, message: &impl ProtobufMessage) -> Response {
        let mut object = Vec::new();
        message.write(&mut object);
        protobuf_response(self.wrap(&object, object.len()).into())
    }

    /// A list is prefixed with its length. So that a long one is never whole in memory, its items are
    /// measured first, and wait in `queue` until they are written.
    pub async fn render_list<T: ProtobufMessage>(
        self,
        mut items: impl Iterator<Item = T>,
        mut queue: impl ItemQueue<T>,
        streams: &StreamLimiter,
    ) -> Result<Response, ApiError> {
        let mut first = Vec::with_capacity(16 * 1024);
        while first.len() < CHUNK_BYTES {
            match items.next() {
                Some(item) => write_item(&mut first, &item),
                None => return Ok(protobuf_response(self.wrap(&first, first.len()).into())),
            }
        }
        let permit = streams.try_acquire()?;
        let mut length = first.len();
        while let more @ 1.. = queue.push_all(items.by_ref().take(YIELD_EVERY)) {
            length += more;
            tokio::task::yield_now().await;
        }
        let write_next = move |out: &mut Vec<u8>| Ok(queue.write_next(out));
        let start = self.wrap(&first, length);
        Ok(protobuf_response(permit.stream_body(start, write_next)))
    }

    /// Returns the envelope for an object of `length` bytes, followed by its `start`.
    fn wrap(self, start: &[u8], length: usize) -> Vec<u8> {
        let mut out = Vec::with_capacity(start.len() + 64);
        out.extend(MAGIC);
        out.write_message(1, |types| {
            types.write_string(1, self.api_version);
            types.write_string(2, self.kind);
        });
        out.write_field_header(2, length);
        out.extend(start);
        out
    }
}

#[inline]
pub fn write_item(list: &mut impl ProtobufWriter, item: &impl ProtobufMessage) {
    list.write_message(ITEMS_TAG, |out| item.write(out));
}

fn protobuf_response(body: Body) -> Response {
    ([(header::CONTENT_TYPE, MEDIA_TYPE)], body).into_response()
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use prost::Message as _;

    use super::*;

    #[derive(Clone, PartialEq, prost::Message)]
    struct Item {
        #[prost(string, tag = "1")]
        text: String,
        #[prost(uint64, tag = "2")]
        number: u64,
        #[prost(string, tag = "3")]
        amount: String,
    }

    impl ProtobufMessage for Item {
        fn write(&self, out: &mut impl ProtobufWriter) {
            out.write_string(1, &self.text);
            out.write_varint(2, self.number);
            out.write_suffixed_number(3, self.number, "Ki");
        }
    }

    #[derive(prost::Message)]
    struct List {
        #[prost(message, repeated, tag = "2")]
        items: Vec<Item>,
    }

    #[derive(prost::Message)]
    struct Wrapped {
        #[prost(message, required, tag = "2")]
        list: List,
    }

    #[tokio::test]
    async fn fields_and_lists_of_any_length_decode() {
        let envelope = Envelope {
            api_version: "v1",
            kind: "List",
        };
        let item = |length: usize| Item {
            text: "ab".repeat(length)[..length].to_owned(),
            number: length as u64,
            amount: format!("{length}Ki"),
        };
        let edges: Vec<_> = (0..140).chain(16_360..16_390).collect();
        for lengths in [vec![], vec![7], edges.clone(), edges.repeat(2)] {
            let items: Vec<_> = lengths.iter().copied().map(item).collect();
            let streams = StreamLimiter::new(1);
            let reply = envelope.render_list(items.iter().cloned(), VecDeque::new(), &streams);
            let body = reply
                .await
                .ok()
                .unwrap()
                .collect()
                .await
                .unwrap()
                .to_bytes();
            let decoded = Wrapped::decode(body.strip_prefix(MAGIC).unwrap()).unwrap();
            assert_eq!(decoded.list.items, items);
        }
    }
}
