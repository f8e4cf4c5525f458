//! One scrape of one target: reuse or open a connection, request and read, within a deadline.

use std::{sync::Arc, time::Duration};

use http::{Request, header};
use http_body_util::Empty;
use rustls::ClientConfig;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    KubeletCredentials,
    dial::{BoxedStream, HostAndPort},
    exposition::Format,
    fetch::{FetchError, ResponseInfo, fetch_lines},
};
use crate::model::{GoDuration, ScrapeError, ScrapeErrorKind};

pub struct KeepAliveConnection {
    endpoint: HostAndPort,
    stream: BoxedStream,
}

pub struct ScrapeAttempt<'a> {
    /// In order of preference.
    pub endpoints: &'a [HostAndPort],
    /// Called only for a new connection.
    pub tls: &'a (dyn Fn() -> Option<Arc<ClientConfig>> + Sync),
    pub path: &'a str,
    pub credentials: Option<&'a KubeletCredentials>,
    pub max_bytes: usize,
    pub timeout: Duration,
}

impl ScrapeAttempt<'_> {
    /// Afterwards, `kept` holds a connection only if the next scrape can reuse it.
    pub async fn run(
        &self,
        kept: &mut Option<KeepAliveConnection>,
        mut on_line: impl FnMut(Format, &[u8]),
    ) -> Result<ResponseInfo, ScrapeError> {
        let deadline = Instant::now() + self.timeout;
        let mut reusable = kept
            .take()
            .filter(|kept| self.endpoints.contains(&kept.endpoint));
        loop {
            let is_reused = reusable.is_some();
            let mut connection = match reusable.take() {
                Some(connection) => connection,
                // Boxed, since a handshake is most of this future, and few scrapes need one.
                None => Box::pin(self.connect(deadline)).await?,
            };
            let failure = match timeout_at(
                deadline,
                self.send_request(&mut connection, &mut on_line),
            )
            .await
            {
                Ok(Ok(fetched)) => {
                    *kept = Some(connection);
                    return Ok(fetched);
                }
                Ok(Err(FetchError::Closed(_))) if is_reused => continue,
                Ok(Err(error)) => error.into(),
                Err(_) => ScrapeErrorKind::TimedOut
                    .with_detail(format_args!("after {}", GoDuration(self.timeout))),
            };
            return Err(prefix_with_address(&connection.endpoint, &failure));
        }
    }

    /// Tries the endpoints in order. Each gets an equal share of the time left, so that one that
    /// drops packets leaves time for the next.
    async fn connect(&self, deadline: Instant) -> Result<KeepAliveConnection, ScrapeError> {
        let mut failures = Vec::new();
        let count = u32::try_from(self.endpoints.len()).unwrap_or(u32::MAX);
        for (endpoint, left) in self.endpoints.iter().zip((1..=count).rev()) {
            let share = deadline.duration_since(Instant::now()) / left;
            let failure = match timeout(share, endpoint.dial((self.tls)())).await {
                Ok(Ok(stream)) => {
                    return Ok(KeepAliveConnection {
                        endpoint: endpoint.clone(),
                        stream,
                    });
                }
                Ok(Err(failure)) => failure,
                Err(_) => ScrapeErrorKind::Unreachable
                    .with_detail(format_args!("no connection after {}", GoDuration(share))),
            };
            failures.push(prefix_with_address(endpoint, &failure));
        }
        // The attempt that got furthest says the most about what to fix.
        let furthest = failures
            .into_iter()
            .min_by_key(|failure| match failure.cause {
                ScrapeErrorKind::NoAddress | ScrapeErrorKind::Unresolvable => 2,
                ScrapeErrorKind::Unreachable | ScrapeErrorKind::Refused => 1,
                _ => 0,
            });
        Err(furthest.unwrap_or_else(|| {
            ScrapeErrorKind::NoAddress
                .with_detail("none of the types in --kubelet-preferred-address-types")
        }))
    }

    async fn send_request(
        &self,
        connection: &mut KeepAliveConnection,
        on_line: impl FnMut(Format, &[u8]),
    ) -> Result<ResponseInfo, FetchError> {
        let request = Request::get(self.path).header(header::HOST, connection.endpoint.to_string());
        let mut request = request
            .body(Empty::new())
            .map_err(|error| FetchError::Failed(ScrapeErrorKind::NoAddress.with_source(&error)))?;
        if let Some(credentials) = self.credentials {
            request = credentials
                .add_auth_header(request)
                .await
                .map_err(FetchError::Failed)?;
        }
        fetch_lines(&mut connection.stream, request, self.max_bytes, on_line).await
    }
}

fn prefix_with_address(endpoint: &HostAndPort, failure: &ScrapeError) -> ScrapeError {
    failure
        .cause
        .with_detail(format_args!("{endpoint}: {}", failure.detail))
}
