//! Plain HTTP to a metadata service: no proxy, no redirects, and limits on time and size.

use std::{fmt, str::FromStr, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, StatusCode, Uri, header::ETAG, uri::Authority};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde::de::DeserializeOwned;

use crate::model::{SanitizedText, format_error_chain};

/// The timeout for a request that is not a long poll.
pub const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_BODY_BYTES: usize = 256 << 10;
/// How much of an invalid response is quoted in the log.
const MAX_QUOTE_CHARS: usize = 200;

/// A scheme, a host and a port.
#[derive(Clone, Debug)]
pub struct MetadataUrl(Authority);

pub struct MetadataClient {
    client: Client<HttpConnector, Empty<Bytes>>,
    authority: Authority,
}

/// A response with status 200.
pub struct MetadataResponse {
    pub etag: Option<HeaderValue>,
    body: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetadataError {
    #[error("no answer in time")]
    Timeout,
    #[error("{0}")]
    Connection(String),
    #[error("the answer was {0}")]
    Status(StatusCode),
    #[error("the response is not valid: {0}")]
    Body(SanitizedText),
}

impl MetadataUrl {
    /// The same in all three clouds.
    pub const DEFAULT: &str = "http://169.254.169.254";
}

impl FromStr for MetadataUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let is_bare = |uri: &Uri| {
            uri.scheme_str() == Some("http") && uri.path_and_query().is_some_and(|it| it == "/")
        };
        let is_host_and_port = |it: &Authority| {
            let rest = it.as_str().strip_prefix(it.host());
            !it.host().is_empty() && rest.is_some_and(|rest| rest.is_empty() || it.port().is_some())
        };
        (text.parse().ok().filter(is_bare))
            .and_then(|uri| uri.into_parts().authority.filter(is_host_and_port))
            .map(Self)
            .ok_or("expected http://HOST or http://HOST:PORT, with no path")
    }
}

impl MetadataClient {
    pub fn new(url: &MetadataUrl) -> Self {
        let client = Client::builder(TokioExecutor::new())
            .http1_max_buf_size(MAX_HEAD_BYTES)
            .build_http();
        Self {
            client,
            authority: url.0.clone(),
        }
    }

    /// Each cloud requires one header, as a defence against server-side request forgery.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        (name, value): (&str, &str),
        timeout: Duration,
    ) -> Result<MetadataResponse, MetadataError> {
        let mut request = Request::builder()
            .uri(format!("http://{}{path}", self.authority))
            .header(name, value);
        if method == Method::PUT {
            request = request.header(http::header::CONTENT_LENGTH, 0);
        }
        let request = request.method(method).body(Empty::new());
        let exchange = self.send(request.map_err(MetadataError::invalid_body)?);
        (tokio::time::timeout(timeout, exchange).await).unwrap_or(Err(MetadataError::Timeout))
    }

    async fn send(
        &self,
        request: Request<Empty<Bytes>>,
    ) -> Result<MetadataResponse, MetadataError> {
        let reply = self.client.request(request).await;
        let reply = reply.map_err(|error| MetadataError::Connection(format_error_chain(&error)))?;
        let (mut head, body) = reply.into_parts();
        // Read the body whatever the status, or each routine 404 would close the connection.
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        if head.status != StatusCode::OK {
            return Err(MetadataError::Status(head.status));
        }
        match body {
            Ok(body) => Ok(MetadataResponse {
                etag: head.headers.remove(ETAG),
                body: body.to_bytes(),
            }),
            Err(error) if error.is::<LengthLimitError>() => Err(MetadataError::invalid_body(
                format!("over {} KiB", MAX_BODY_BYTES >> 10),
            )),
            Err(error) => Err(MetadataError::Connection(format_error_chain(&*error))),
        }
    }
}

impl MetadataResponse {
    pub fn text(&self) -> Result<&str, MetadataError> {
        str::from_utf8(&self.body)
            .map(str::trim)
            .map_err(MetadataError::invalid_body)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, MetadataError> {
        serde_json::from_slice(&self.body).map_err(MetadataError::invalid_body)
    }
}

impl MetadataError {
    pub fn invalid_body(what: impl fmt::Display) -> Self {
        Self::Body(SanitizedText::truncated(what, MAX_QUOTE_CHARS))
    }

    /// Every value of [`Self::cause_label`].
    pub const CAUSE_LABELS: [&str; 4] = ["timeout", "connection", "status", "body"];

    pub fn cause_label(&self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Connection(_) => "connection",
            Self::Status(_) => "status",
            Self::Body(_) => "body",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_scheme_a_host_and_a_port() {
        for (text, authority) in [
            (" HTTP://Localhost:80/ ", "localhost:80"),
            ("http://[::1]", "[::1]"),
        ] {
            assert_eq!(text.parse::<MetadataUrl>().unwrap().0, authority);
        }
        for text in [
            "",
            "localhost:80",
            "https://localhost",
            "http://localhost/latest",
            "http://localhost?a",
            "http://user@localhost",
            "http://localhost:99999",
            "http://:80",
        ] {
            assert!(text.parse::<MetadataUrl>().is_err(), "{text}");
        }
    }
}
