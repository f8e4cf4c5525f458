//! What a simulated pod answers when it is scraped.

use std::{convert::Infallible, fmt::Write as _, net::SocketAddr, ops::Range, time::Duration};

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::{
    Response, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, LOCATION},
    request::Parts,
};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

use super::endpoint::{Body, EXPOSITION, accepts_gzip, gzip, whole};
use crate::{Demand, traffic::Traffic};

/// By default: at `/metrics`, as Prometheus text, not compressed.
#[derive(Clone)]
#[must_use]
pub struct PodPage {
    content: Content,
    padding: Bytes,
    path: String,
    content_type: Option<&'static str>,
    gzip: bool,
}

/// How a pod misbehaves. To refuse connections, see [`super::PodServer::close`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodFault {
    /// Answers 302, and points at `/metrics` there.
    Redirect(SocketAddr),
    /// Sends one byte a second, for ever.
    Drip,
    /// Sends a megabyte that inflates to a gigabyte.
    GzipBomb,
    /// Sends a million different series named `queue_length`.
    MillionSeries,
}

#[derive(Clone)]
enum Content {
    Text(String),
    Traffic(Traffic),
    Fault(PodFault),
}

impl PodPage {
    /// How many series [`PodPage::under`] gives.
    pub const TRAFFIC_SERIES: usize = 13;

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into()))
    }

    /// A gauge, a counter and a histogram that follow `demand`, from zero.
    pub fn under(demand: Demand) -> Self {
        Self::new(Content::Traffic(Traffic::start(demand)))
    }

    pub fn faulty(fault: PodFault) -> Self {
        Self::new(Content::Fault(fault))
    }

    fn new(content: Content) -> Self {
        Self {
            content,
            padding: Bytes::new(),
            path: "/metrics".into(),
            content_type: Some(EXPOSITION),
            gzip: false,
        }
    }

    /// With any query. Every other path is then not found.
    pub fn at(self, path: &str) -> Self {
        Self {
            path: path.into(),
            ..self
        }
    }

    pub fn content_type(self, content_type: Option<&'static str>) -> Self {
        Self {
            content_type,
            ..self
        }
    }

    /// Compresses the page for a client that accepts it.
    pub fn gzip(self) -> Self {
        Self { gzip: true, ..self }
    }

    /// Puts this text first. Pages can share it.
    pub fn padded_with(self, padding: Bytes) -> Self {
        Self { padding, ..self }
    }

    pub(super) fn set_demand(&mut self, demand: Demand) -> Result<()> {
        let Content::Traffic(traffic) = &mut self.content else {
            bail!("this page follows no demand");
        };
        traffic.set(demand);
        Ok(())
    }

    pub(super) fn answer(&self, request: &Parts) -> Result<Response<Body>> {
        let mut reply = Response::builder();
        if request.uri != *self.path {
            return Ok(reply.status(StatusCode::NOT_FOUND).body(whole(""))?);
        }
        if let Some(content_type) = self.content_type {
            reply = reply.header(CONTENT_TYPE, content_type);
        }
        let text = match &self.content {
            Content::Text(text) => text.clone(),
            Content::Traffic(traffic) => traffic.to_string(),
            Content::Fault(fault) => return fault.answer(reply),
        };
        Ok(if self.gzip && accepts_gzip(&request.headers) {
            let page = [&self.padding, text.as_bytes()].concat();
            reply
                .header(CONTENT_ENCODING, "gzip")
                .body(whole(gzip(&page)?))?
        } else {
            // A large padding is not copied.
            let reply = reply.header(CONTENT_LENGTH, self.padding.len() + text.len());
            reply.body(streamed(stream::iter([self.padding.clone(), text.into()])))?
        })
    }
}

impl PodFault {
    fn answer(self, reply: http::response::Builder) -> Result<Response<Body>> {
        Ok(match self {
            Self::Redirect(address) => reply
                .status(StatusCode::FOUND)
                .header(LOCATION, format!("http://{address}/metrics"))
                .body(whole("")),
            Self::Drip => reply.body(streamed(stream::repeat(()).then(async |()| {
                tokio::time::sleep(Duration::from_secs(1)).await;
                Bytes::from_static(b"#")
            }))),
            Self::GzipBomb => {
                let mebibyte = Bytes::from(gzip(&vec![b'#'; 1 << 20])?);
                let members = stream::repeat(mebibyte).take(1024);
                reply
                    .header(CONTENT_ENCODING, "gzip")
                    .body(streamed(members))
            }
            Self::MillionSeries => {
                let chunks = (0..1000).map(|chunk| queues(chunk * 1000..(chunk + 1) * 1000));
                reply.body(streamed(stream::iter(chunks)))
            }
        }?)
    }
}

fn queues(ids: Range<u32>) -> Bytes {
    let mut lines = String::new();
    for id in ids {
        writeln!(lines, r#"queue_length{{id="{id}"}} 1"#).expect("a string accepts any write");
    }
    lines.into()
}

fn streamed(chunks: impl Stream<Item = Bytes> + Send + Sync + 'static) -> Body {
    let frames = chunks.map(|chunk| Ok::<_, Infallible>(Frame::data(chunk)));
    BodyExt::boxed(StreamBody::new(frames))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traffic_has_as_many_series_as_stated() {
        let page = Traffic::start(Demand::new(1.0, 1.0)).to_string();
        let series = page.lines().filter(|line| !line.starts_with('#'));
        assert_eq!(series.count(), PodPage::TRAFFIC_SERIES);
    }
}
