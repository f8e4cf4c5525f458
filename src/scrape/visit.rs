//! One scrape of one page: reuse a connection or make one, ask, and read, all within a deadline.

use std::{sync::Arc, time::Duration};

use http::{Request, header};
use http_body_util::Empty;
use rustls::ClientConfig;
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    Credentials,
    dial::{Endpoint, Stream},
    exposition::Format,
    fetch::{FetchError, Fetched, fetch},
};
use crate::model::{Cause, GoDuration, ScrapeFault};

/// A connection that is kept from one scrape to the next.
pub struct Connection {
    endpoint: Endpoint,
    stream: Stream,
}

pub struct Visit<'a> {
    /// Best first.
    pub endpoints: &'a [Endpoint],
    /// Asked only for a new connection.
    pub tls: &'a (dyn Fn() -> Option<Arc<ClientConfig>> + Sync),
    pub path: &'a str,
    pub credentials: Option<&'a Credentials>,
    pub max_bytes: usize,
    pub timeout: Duration,
}

impl Visit<'_> {
    /// `kept` holds a connection afterwards only if it is fit for the next scrape.
    pub async fn read(
        &self,
        kept: &mut Option<Connection>,
        mut on_line: impl FnMut(Format, &[u8]),
    ) -> Result<Fetched, ScrapeFault> {
        let deadline = Instant::now() + self.timeout;
        let mut reusable = kept
            .take()
            .filter(|kept| self.endpoints.contains(&kept.endpoint));
        loop {
            let is_reused = reusable.is_some();
            let mut connection = match reusable.take() {
                Some(connection) => connection,
                None => self.connect(deadline).await?,
            };
            let fault = match timeout_at(deadline, self.ask(&mut connection, &mut on_line)).await {
                Ok(Ok(fetched)) => {
                    *kept = Some(connection);
                    return Ok(fetched);
                }
                Ok(Err(FetchError::Closed(_))) if is_reused => continue,
                Ok(Err(error)) => error.into(),
                Err(_) => {
                    Cause::TimedOut.because(format_args!("after {}", GoDuration(self.timeout)))
                }
            };
            return Err(at(&connection.endpoint, &fault));
        }
    }

    /// Tries each endpoint in turn. Each gets an equal share of the time left, so that one that
    /// swallows packets leaves time for the next.
    async fn connect(&self, deadline: Instant) -> Result<Connection, ScrapeFault> {
        let mut faults = Vec::new();
        let count = u32::try_from(self.endpoints.len()).unwrap_or(u32::MAX);
        for (endpoint, left) in self.endpoints.iter().zip((1..=count).rev()) {
            let share = deadline.duration_since(Instant::now()) / left;
            let fault = match timeout(share, endpoint.dial((self.tls)())).await {
                Ok(Ok(stream)) => {
                    return Ok(Connection {
                        endpoint: endpoint.clone(),
                        stream,
                    });
                }
                Ok(Err(fault)) => fault,
                Err(_) => Cause::Unreachable
                    .because(format_args!("no connection after {}", GoDuration(share))),
            };
            faults.push(at(endpoint, &fault));
        }
        // The attempt that got furthest says the most about what to fix.
        let furthest = faults.into_iter().min_by_key(|fault| match fault.cause {
            Cause::NoAddress | Cause::Unresolvable => 2,
            Cause::Unreachable | Cause::Refused => 1,
            _ => 0,
        });
        Err(furthest.unwrap_or_else(|| Cause::NoAddress.because("none of the preferred types")))
    }

    async fn ask(
        &self,
        connection: &mut Connection,
        on_line: impl FnMut(Format, &[u8]),
    ) -> Result<Fetched, FetchError> {
        let request = Request::get(self.path).header(header::HOST, connection.endpoint.to_string());
        let mut request = request
            .body(Empty::new())
            .map_err(|error| FetchError::Failed(Cause::NoAddress.caused_by(&error)))?;
        if let Some(credentials) = self.credentials {
            request = credentials
                .sign(request)
                .await
                .map_err(FetchError::Failed)?;
        }
        fetch(&mut connection.stream, request, self.max_bytes, on_line).await
    }
}

fn at(endpoint: &Endpoint, fault: &ScrapeFault) -> ScrapeFault {
    fault
        .cause
        .because(format_args!("{endpoint}: {}", fault.detail))
}
