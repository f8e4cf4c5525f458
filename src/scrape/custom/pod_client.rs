//! Fetches a pod's metrics page. A tenant controls both the annotations and the response, so the
//! request goes only to the pod's own IP, carries no credentials, and is bounded in size and time.

use std::{sync::Arc, time::Duration};

use ipnet::IpNet;
use rustls::ClientConfig;

use crate::{
    model::{
        Pod, ScrapeError, ScrapeErrorKind,
        custom::{PodEndpoint, Scheme},
    },
    scrape::{
        attempt::{KeepAliveConnection, ScrapeAttempt},
        dial::HostAndPort,
        exposition::{Format, SeriesLine, trim_line_start},
    },
};

const MAX_PAGE_BYTES: usize = 16 << 20;
const TIMEOUT: Duration = Duration::from_secs(4);

pub struct PodScrapeClient {
    pub denied: Vec<IpNet>,
    /// Skips verification: no certificate names a pod's address, and nothing secret is sent.
    pub tls: Arc<ClientConfig>,
}

/// What a response has contained so far. Many web servers answer any path with 200, and that must
/// not be taken for a metrics page with no series yet.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BodyKind {
    /// Blank lines and comments at most.
    Empty,
    Other,
    Metrics,
}

impl BodyKind {
    fn classify_line(&mut self, format: Format, line: &[u8]) {
        if *self == Self::Metrics || matches!(trim_line_start(line), [] | [b'#', ..]) {
            return;
        }
        let sample = SeriesLine::parse_name(line).and_then(|it| it.parse_rest(format, |_, _| ()));
        *self = sample.map_or(Self::Other, |_| Self::Metrics);
    }
}

impl PodScrapeClient {
    /// An error names the object that configured the endpoint, where a wrong port is corrected.
    pub(super) async fn scrape(
        &self,
        pod: &Pod,
        page: &PodEndpoint,
        kept: &mut Option<KeepAliveConnection>,
        mut on_line: impl FnMut(Format, &[u8]),
    ) -> Result<(), ScrapeError> {
        let mut content = BodyKind::Empty;
        let result = self.fetch(pod, page, kept, |format, line| {
            content.classify_line(format, line);
            on_line(format, line);
        });
        let failure = match result.await {
            Err(failure) => failure,
            Ok(()) if content == BodyKind::Other => ScrapeErrorKind::NotMetrics.with_detail(
                format_args!("port {} serves something else at {}", page.port, page.path),
            ),
            Ok(()) => return Ok(()),
        };
        let ignored = match page.source.ignored_fields() {
            [] => String::new(),
            fields => format!(", of which Plimsoll ignores {}", fields.join(", ")),
        };
        Err(failure.cause.with_detail(format_args!(
            "configured by {}{ignored}; {}",
            page.source, failure.detail
        )))
    }

    async fn fetch(
        &self,
        pod: &Pod,
        page: &PodEndpoint,
        kept: &mut Option<KeepAliveConnection>,
        on_line: impl FnMut(Format, &[u8]),
    ) -> Result<(), ScrapeError> {
        let ip = pod
            .ip
            .ok_or_else(|| ScrapeErrorKind::NoAddress.with_detail("the pod has no IP"))?
            .to_canonical();
        if let Some(range) = self.denied.iter().find(|range| range.contains(&ip)) {
            return Err(ScrapeErrorKind::Denied.with_detail(format_args!("{ip} is in {range}")));
        }
        let attempt = ScrapeAttempt {
            endpoints: &[HostAndPort {
                host: (*ip.to_string()).into(),
                port: page.port,
            }],
            tls: &|| (page.scheme == Scheme::Https).then(|| self.tls.clone()),
            path: &page.path,
            credentials: None,
            max_bytes: MAX_PAGE_BYTES,
            timeout: TIMEOUT,
        };
        attempt.run(kept, on_line).await.map(drop)
    }
}
