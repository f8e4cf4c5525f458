//! Fetches a pod's page. A tenant controls both the annotations and the reply, so the request
//! goes only to the pod's own address, carries no credentials, and is bounded in size and time.

use std::{sync::Arc, time::Duration};

use ipnet::IpNet;
use rustls::ClientConfig;

use crate::{
    model::{
        Cause, Pod, ScrapeFault,
        custom::{PodEndpoint, Scheme},
    },
    scrape::{
        dial::Endpoint,
        exposition::{Format, Series, trim_line_start},
        visit::{Connection, Visit},
    },
};

const MAX_PAGE_BYTES: usize = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(4);

pub struct PodClient {
    pub denied: Vec<IpNet>,
    /// Trusts anyone: no certificate names a pod's address, and nothing secret is sent.
    pub tls: Arc<ClientConfig>,
}

/// What a reply has held so far. Many web servers answer any path with 200, and that must not be
/// taken for a page on which nothing has been counted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    /// Blank lines and comments at most.
    Empty,
    Other,
    Metrics,
}

impl Content {
    fn note(&mut self, format: Format, line: &[u8]) {
        if *self == Self::Metrics || matches!(trim_line_start(line), [] | [b'#', ..]) {
            return;
        }
        let sample = Series::start(line).and_then(|it| it.finish(format, |_, _| ()));
        *self = sample.map_or(Self::Other, |_| Self::Metrics);
    }
}

impl PodClient {
    /// A fault names the object that named the page, since that is where a wrong port is corrected.
    pub(super) async fn scrape(
        &self,
        pod: &Pod,
        page: &PodEndpoint,
        kept: &mut Option<Connection>,
        mut on_line: impl FnMut(Format, &[u8]),
    ) -> Result<(), ScrapeFault> {
        let mut content = Content::Empty;
        let result = self.fetch(pod, page, kept, |format, line| {
            content.note(format, line);
            on_line(format, line);
        });
        let fault = match result.await {
            Err(fault) => fault,
            Ok(()) if content == Content::Other => Cause::NotMetrics.because(format_args!(
                "port {} serves something else at {}",
                page.port, page.path
            )),
            Ok(()) => return Ok(()),
        };
        let ignored = match page.source.ignored_fields() {
            [] => String::new(),
            fields => format!(", of which Plimsoll ignores {}", fields.join(", ")),
        };
        Err(fault.cause.because(format_args!(
            "named by {}{ignored}; {}",
            page.source, fault.detail
        )))
    }

    async fn fetch(
        &self,
        pod: &Pod,
        page: &PodEndpoint,
        kept: &mut Option<Connection>,
        on_line: impl FnMut(Format, &[u8]),
    ) -> Result<(), ScrapeFault> {
        let ip = pod
            .ip
            .ok_or_else(|| Cause::NoAddress.because("the pod has no IP"))?
            .to_canonical();
        if let Some(range) = self.denied.iter().find(|range| range.contains(&ip)) {
            return Err(Cause::Denied.because(format_args!("{ip} is in {range}")));
        }
        let visit = Visit {
            endpoints: &[Endpoint {
                host: (*ip.to_string()).into(),
                port: page.port,
            }],
            tls: &|| (page.scheme == Scheme::Https).then(|| self.tls.clone()),
            path: &page.path,
            credentials: None,
            max_bytes: MAX_PAGE_BYTES,
            timeout: TIMEOUT,
        };
        visit.read(kept, on_line).await.map(drop)
    }
}
