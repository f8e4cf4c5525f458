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

use crate::model::{Text, with_causes};

/// For a request that should be answered at once.
pub const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_BODY_BYTES: usize = 256 << 10;
/// How much of an odd answer is quoted in the log.
const MAX_QUOTE_CHARS: usize = 200;

/// A scheme, a host and a port.
#[derive(Clone, Debug)]
pub struct MetadataUrl(Authority);

pub struct Service {
    client: Client<HttpConnector, Empty<Bytes>>,
    authority: Authority,
}

/// A 200.
pub struct Reply {
    pub etag: Option<HeaderValue>,
    body: Bytes,
}

/// Why nothing, or not everything, is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("no answer in time")]
    Timeout,
    #[error("{0}")]
    Connection(String),
    #[error("the answer was {0}")]
    Status(StatusCode),
    #[error("the answer makes no sense: {0}")]
    Body(Text),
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

impl Service {
    pub fn at(url: &MetadataUrl) -> Self {
        let client = Client::builder(TokioExecutor::new())
            .http1_max_buf_size(MAX_HEAD_BYTES)
            .build_http();
        Self {
            client,
            authority: url.0.clone(),
        }
    }

    /// Each cloud wants one header, which a request that was forged through a URL would lack.
    pub async fn ask(
        &self,
        method: Method,
        path: &str,
        (name, value): (&str, &str),
        timeout: Duration,
    ) -> Result<Reply, Fault> {
        let mut request = Request::builder()
            .uri(format!("http://{}{path}", self.authority))
            .header(name, value);
        if method == Method::PUT {
            request = request.header(http::header::CONTENT_LENGTH, 0);
        }
        let request = request.method(method).body(Empty::new());
        let exchange = self.exchange(request.map_err(Fault::odd)?);
        (tokio::time::timeout(timeout, exchange).await).unwrap_or(Err(Fault::Timeout))
    }

    async fn exchange(&self, request: Request<Empty<Bytes>>) -> Result<Reply, Fault> {
        let reply = self.client.request(request).await;
        let reply = reply.map_err(|error| Fault::Connection(with_causes(&error)))?;
        let (mut head, body) = reply.into_parts();
        // Read whatever the status, or each idle 404 would cost the connection.
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await;
        if head.status != StatusCode::OK {
            return Err(Fault::Status(head.status));
        }
        match body {
            Ok(body) => Ok(Reply {
                etag: head.headers.remove(ETAG),
                body: body.to_bytes(),
            }),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(Fault::odd(format!("over {} KiB", MAX_BODY_BYTES >> 10)))
            }
            Err(error) => Err(Fault::Connection(with_causes(&*error))),
        }
    }
}

impl Reply {
    pub fn text(&self) -> Result<&str, Fault> {
        str::from_utf8(&self.body)
            .map(str::trim)
            .map_err(Fault::odd)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        serde_json::from_slice(&self.body).map_err(Fault::odd)
    }
}

impl Fault {
    pub fn odd(what: impl fmt::Display) -> Self {
        Self::Body(Text::truncated(what, MAX_QUOTE_CHARS))
    }

    /// Every value of [`Self::cause`].
    pub const CAUSES: [&str; 4] = ["timeout", "connection", "status", "body"];

    /// A metric's label.
    pub fn cause(&self) -> &'static str {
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
