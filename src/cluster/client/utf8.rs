//! Makes the API server's JSON valid UTF-8.
//!
//! It stores and repeats any bytes in `managedFields`. One tenant's object would otherwise fail
//! every list and watch that has it.

use std::io;

use bytes::Bytes;
use futures::{TryStreamExt, stream};
use http::{Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use kube::client::DynBody;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

/// Line by line, as a watch's events come: a chunk may end within a character.
pub fn replace_invalid_utf8(reply: Response<Box<DynBody>>) -> Response<Box<DynBody>> {
    let media_type = reply.headers().get(CONTENT_TYPE);
    if !media_type.is_some_and(|it| it.as_bytes().starts_with(b"application/json")) {
        return reply;
    }
    reply.map(|body| {
        let reader = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
        let lines = stream::try_unfold(reader, async |mut reader| {
            let mut line = Vec::new();
            reader.read_until(b'\n', &mut line).await?;
            let line = Bytes::from(String::from_utf8_lossy(&line).into_owned());
            Ok((!line.is_empty()).then(|| (Frame::data(line), reader)))
        });
        Box::new(StreamBody::new(Box::pin(lines))) as Box<DynBody>
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn received(media_type: &str, sent: &'static [u8]) -> Bytes {
        let bytes = sent.chunks(1).map(|it| Ok(Frame::data(Bytes::from(it))));
        let body: Box<DynBody> = Box::new(StreamBody::new(stream::iter(bytes)));
        let reply = Response::builder().header(CONTENT_TYPE, media_type);
        let reply = replace_invalid_utf8(reply.body(body).unwrap());
        reply.into_body().collect().await.unwrap().to_bytes()
    }

    #[tokio::test]
    async fn only_invalid_bytes_are_replaced_and_only_in_json() {
        let sent = b"\"caf\xc3\xa9\"\n\"\xff\xe2\x82\"";
        for json in ["application/json", "application/json;stream=watch"] {
            assert_eq!(received(json, sent).await, "\"café\"\n\"\u{fffd}\u{fffd}\"");
        }
        let protobuf = "application/vnd.kubernetes.protobuf";
        assert_eq!(received(protobuf, sent).await, sent[..]);
    }
}
