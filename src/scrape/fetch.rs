//! One HTTP request for a page of metrics, read line by line as it arrives.

use std::{io, pin::pin};

use bytes::Bytes;
use futures::{
    TryStreamExt,
    future::{Either, select},
};
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Empty};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};

use super::{
    body::{copy_limited, gunzip_limited},
    dial::BoxedStream,
    exposition::Format,
    lines::LineSplitter,
};
use crate::model::{ScrapeError, ScrapeErrorKind};

/// Also the limit on a reply's headers.
const READ_BUFFER_BYTES: usize = 64 * 1024;

pub struct ResponseInfo {
    /// How far the server's clock is ahead of ours, to about a second.
    pub clock_skew: Option<SignedDuration>,
}

pub enum FetchError {
    /// The connection ended before any reply, as an idle one may at any time.
    Closed(ScrapeError),
    Failed(ScrapeError),
}

impl From<FetchError> for ScrapeError {
    fn from(error: FetchError) -> Self {
        let (FetchError::Closed(failure) | FetchError::Failed(failure)) = error;
        failure
    }
}

/// Sends `request` and passes each line of the reply to `on_line`. `max_bytes` limits the reply
/// both as sent and as inflated. Redirects are errors.
///
/// HTTP's state and buffers last only for this call, so a connection kept between scrapes costs
/// no more than its TLS session. After an error, the connection must not be used again.
pub async fn fetch_lines(
    stream: &mut BoxedStream,
    mut request: Request<Empty<Bytes>>,
    max_bytes: usize,
    on_line: impl FnMut(Format, &[u8]),
) -> Result<ResponseInfo, FetchError> {
    let closed =
        |error: hyper::Error| FetchError::Closed(ScrapeErrorKind::BrokenReply.with_source(&error));
    let headers = request.headers_mut();
    headers.insert(
        header::ACCEPT,
        HeaderValue::from_static("text/plain;version=0.0.4,*/*;q=0.1"),
    );
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
    let agent = concat!("plimsoll/", env!("CARGO_PKG_VERSION"));
    headers.insert(header::USER_AGENT, HeaderValue::from_static(agent));

    let handshake = http1::Builder::new()
        .max_buf_size(READ_BUFFER_BYTES)
        .handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(closed)?;
    let reply = sender.send_request(request);
    let exchange = pin!(async {
        let reply = reply.await.map_err(closed)?;
        read_response(reply, max_bytes, on_line)
            .await
            .map_err(FetchError::Failed)
    });
    match select(exchange, connection).await {
        Either::Left((result, _)) => result,
        // The connection has ended, but `exchange` has yet to read its buffered data or its error.
        Either::Right((_, exchange)) => exchange.await,
    }
}

async fn read_response(
    reply: Response<Incoming>,
    max_bytes: usize,
    mut on_line: impl FnMut(Format, &[u8]),
) -> Result<ResponseInfo, ScrapeError> {
    let (head, body) = reply.into_parts();
    match head.status {
        StatusCode::OK => {}
        StatusCode::UNAUTHORIZED => {
            return Err(ScrapeErrorKind::Unauthorized.with_detail(head.status));
        }
        StatusCode::FORBIDDEN => return Err(ScrapeErrorKind::Forbidden.with_detail(head.status)),
        status => return Err(ScrapeErrorKind::HttpError.with_detail(status)),
    }
    let text_of = |name| {
        head.headers
            .get(name)
            .and_then(|it| it.to_str().ok())
            .unwrap_or_default()
    };
    let date = DateTimeParser::new()
        .parse_timestamp(text_of(header::DATE))
        .ok();
    // The header is cut to whole seconds, and so half a second early on average.
    let clock_skew =
        date.map(|date| date.duration_since(Timestamp::now()) + SignedDuration::from_millis(500));
    let format = Format::from_content_type(text_of(header::CONTENT_TYPE));
    let mut lines = LineSplitter::new(max_bytes, |line: &[u8]| on_line(format, line));
    let chunks = body.into_data_stream().map_err(io::Error::other);
    let copied = if text_of(header::CONTENT_ENCODING).eq_ignore_ascii_case("gzip") {
        gunzip_limited(chunks, &mut lines, max_bytes).await
    } else {
        copy_limited(chunks, &mut lines, max_bytes).await
    };
    copied.map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => {
            ScrapeErrorKind::TooLarge.with_detail(format_args!("over {} MiB", max_bytes >> 20))
        }
        _ => ScrapeErrorKind::BrokenReply.with_source(&error),
    })?;
    lines.finish();
    Ok(ResponseInfo { clock_skew })
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::scrape::body::gzip;

    /// The lines of a reply that is followed by the end of the connection.
    async fn fetch_from(head: &str, body: &[u8]) -> Result<Vec<String>, ScrapeErrorKind> {
        let (near, mut far) = tokio::io::duplex(1 << 20);
        let reply = [head.as_bytes(), b"\r\n\r\n", body].concat();
        tokio::spawn(async move {
            far.read_u8().await.unwrap();
            far.write_all(&reply).await.unwrap();
        });
        let (mut stream, mut lines): (BoxedStream, _) = (Box::new(near), Vec::new());
        let keep = |_, line: &[u8]| lines.push(String::from_utf8_lossy(line).into_owned());
        let result = fetch_lines(&mut stream, Request::default(), 1000, keep).await;
        result
            .map(|_| lines)
            .map_err(|error| ScrapeError::from(error).cause)
    }

    const GZIPPED: &str = "HTTP/1.1 200 OK\r\ncontent-encoding: gzip";

    #[tokio::test]
    async fn plain_and_gzipped_replies_give_the_same_lines() {
        assert_eq!(
            fetch_from("HTTP/1.0 200 OK", b"a 1\nb 2").await.unwrap(),
            ["a 1", "b 2"]
        );
        assert_eq!(
            fetch_from(GZIPPED, &gzip("a 1\nb 2")).await.unwrap(),
            ["a 1", "b 2"]
        );
    }

    #[tokio::test]
    async fn a_reply_that_breaks_off_is_an_error() {
        let short = fetch_from("HTTP/1.1 200 OK\r\ncontent-length: 9", b"a 12").await;
        assert_eq!(short, Err(ScrapeErrorKind::BrokenReply));
        assert_eq!(
            fetch_from(GZIPPED, &gzip("a 12345")[..15]).await,
            Err(ScrapeErrorKind::BrokenReply)
        );
        assert_eq!(
            fetch_from("SSH-2.0", b"").await,
            Err(ScrapeErrorKind::BrokenReply)
        );
    }

    #[tokio::test]
    async fn the_size_limit_holds_after_inflation() {
        assert_eq!(
            fetch_from(GZIPPED, &gzip(&"\n".repeat(100_000))).await,
            Err(ScrapeErrorKind::TooLarge)
        );
        assert_eq!(
            fetch_from(GZIPPED, &gzip("").repeat(100)).await,
            Err(ScrapeErrorKind::TooLarge)
        );
    }

    #[tokio::test]
    async fn a_redirect_is_not_followed() {
        let redirect = "HTTP/1.1 302 Found\r\nlocation: /elsewhere";
        assert_eq!(
            fetch_from(redirect, b"").await,
            Err(ScrapeErrorKind::HttpError)
        );
    }
}
