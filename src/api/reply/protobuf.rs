//! Replies in Kubernetes' protobuf, which a Go client reads several times faster than JSON.

use std::{fmt, io::Write};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::header;

use super::{ApiError, Streams, stream::CHUNK_BYTES};
use crate::model::protobuf::{MAGIC, MEDIA_TYPE};

/// How many objects are measured before other requests get a turn.
const BATCH: usize = 256;

/// Appends the fields of a message straight from borrowed values, with no allocation.
pub struct Fields<'a>(&'a mut Vec<u8>);

impl Fields<'_> {
    pub fn number(&mut self, tag: u8, number: u64) {
        self.0.push(tag << 3);
        put_varint(self.0, number);
    }

    pub fn text(&mut self, tag: u8, text: &str) {
        self.open(tag, text.len());
        self.0.extend(text.as_bytes());
    }

    pub fn display(&mut self, tag: u8, text: impl fmt::Display) {
        // Writing to a vector cannot fail.
        self.message(tag, |field| drop(write!(field.0, "{text}")));
    }

    pub fn message(&mut self, tag: u8, write: impl FnOnce(&mut Self)) {
        self.open(tag, 0);
        let start = self.0.len();
        write(self);
        let length = self.0.len() - start;
        if let Ok(short @ 0..0x80) = u8::try_from(length) {
            self.0[start - 1] = short;
        } else {
            // The length needs more than the one byte that was set aside.
            put_varint(self.0, length as u64);
            self.0[start - 1..].rotate_right(prost::length_delimiter_len(length));
            self.0
                .remove(start - 1 + prost::length_delimiter_len(length));
        }
    }

    fn open(&mut self, tag: u8, length: usize) {
        self.0.push(tag << 3 | 2);
        put_varint(self.0, length as u64);
    }
}

fn put_varint(out: &mut Vec<u8>, number: u64) {
    prost::encoding::encode_varint(number, out);
}

/// What a reply says that it holds.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub api_version: &'static str,
    pub kind: &'static str,
}

impl Envelope {
    pub fn one(self, write: impl FnOnce(&mut Fields)) -> Response {
        let mut object = Vec::new();
        write(&mut Fields(&mut object));
        response(self.around(&object, object.len()).into())
    }

    /// The length of a list comes before it. So that a long one is never whole in memory, it is
    /// written twice, once to measure it: `write` must do the same both times.
    pub async fn list<T: Send + Sync + 'static>(
        self,
        mut items: impl Iterator<Item = T>,
        write: impl Fn(&mut Fields, &T) + Send + 'static,
        streams: &Streams,
    ) -> Result<Response, ApiError> {
        let mut first = Vec::with_capacity(16 * 1024);
        while first.len() < CHUNK_BYTES {
            match items.next() {
                Some(item) => write(&mut Fields(&mut first), &item),
                None => return Ok(response(self.around(&first, first.len()).into())),
            }
        }
        let place = streams.admit()?;
        let (rest, mut length) = (items.collect::<Vec<_>>(), first.len());
        let mut scratch = Vec::new();
        for (at, item) in rest.iter().enumerate() {
            write(&mut Fields(&mut scratch), item);
            length += scratch.len();
            scratch.clear();
            if at % BATCH == 0 {
                tokio::task::yield_now().await;
            }
        }
        let mut rest = rest.into_iter();
        Ok(response(place.send(
            self.around(&first, length),
            move |out| {
                Ok(rest
                    .next()
                    .map(|item| write(&mut Fields(out), &item))
                    .is_some())
            },
        )))
    }

    /// The envelope of an object of `length` bytes, with the `start` of it.
    fn around(self, start: &[u8], length: usize) -> Vec<u8> {
        let mut out = Vec::with_capacity(start.len() + 64);
        out.extend(MAGIC);
        let mut envelope = Fields(&mut out);
        envelope.message(1, |types| {
            types.text(1, self.api_version);
            types.text(2, self.kind);
        });
        envelope.open(2, length);
        out.extend(start);
        out
    }
}

fn response(body: Body) -> Response {
    ([(header::CONTENT_TYPE, MEDIA_TYPE)], body).into_response()
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use prost::Message;

    use super::*;

    #[derive(Message)]
    struct Texts {
        #[prost(string, repeated, tag = "2")]
        items: Vec<String>,
    }

    #[derive(Message)]
    struct Wrapped {
        #[prost(message, required, tag = "2")]
        object: Texts,
    }

    #[tokio::test]
    async fn fields_and_lists_of_any_length_decode() {
        let envelope = Envelope {
            api_version: "v1",
            kind: "List",
        };
        for lengths in [&[][..], &[0, 127, 128, 16_383, 16_384], &[40_000; 9]] {
            let items: Vec<_> = lengths
                .iter()
                .map(|it| "ab".repeat(*it)[..*it].to_owned())
                .collect();
            let write = |list: &mut Fields, item: &String| list.display(2, item);
            let streams = Streams::new(1);
            let reply = envelope
                .list(items.clone().into_iter(), write, &streams)
                .await;
            let body = reply.ok().unwrap().collect().await.unwrap().to_bytes();
            let decoded = Wrapped::decode(body.strip_prefix(MAGIC).unwrap()).unwrap();
            assert_eq!(decoded.object.items, items);
        }
    }
}
