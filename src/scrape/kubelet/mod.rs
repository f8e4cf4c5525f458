//! Scrapes one kubelet.

mod credentials;
mod resource_page;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
pub use credentials::Credentials;
use http::{Request, header};
use http_body_util::Empty;
use rustls::ClientConfig;
use tokio::time::{Instant, timeout, timeout_at};

use self::resource_page::ResourcePage;
use super::{
    Trust,
    dial::{Endpoint, Stream},
    fetch::{FetchError, Fetched, fetch},
};
use crate::{
    model::{AddressType, Cause, GoDuration, Node, Pod, ScrapeFault, WallTime},
    store::NodeReadings,
};

/// A container takes under 1 KiB, so this is far more than any node runs.
const MAX_RESOURCE_PAGE_BYTES: usize = 16 << 20;

pub struct KubeletOptions {
    pub address_types: Vec<AddressType>,
    pub port: u16,
    pub use_node_status_port: bool,
    pub timeout: Duration,
}

pub enum Security {
    Tls {
        base: Box<ClientConfig>,
        trust: Trust,
        credentials: Credentials,
    },
    /// Plain HTTP, over which no credentials are sent.
    None,
}

pub struct KubeletClient {
    pub options: KubeletOptions,
    pub security: Security,
}

/// A connection that is kept from one scrape to the next.
pub struct Connection {
    endpoint: Endpoint,
    stream: Stream,
}

impl KubeletClient {
    /// Reads the usage of `node` and of those of `pods` that it reports. `kept` holds a
    /// connection afterwards only if it is fit for the next scrape.
    pub async fn scrape(
        &self,
        node: &Node,
        pods: Vec<Arc<Pod>>,
        kept: &mut Option<Connection>,
    ) -> Result<NodeReadings, ScrapeFault> {
        let deadline = Instant::now() + self.options.timeout;
        let endpoints = self.endpoints(node);
        let mut page = ResourcePage::new(pods, WallTime::now());
        let mut reusable = kept
            .take()
            .filter(|kept| endpoints.contains(&kept.endpoint));
        loop {
            let is_reused = reusable.is_some();
            let mut connection = match reusable.take() {
                Some(connection) => connection,
                None => self.connect(node, &endpoints, deadline).await?,
            };
            let result = timeout_at(deadline, self.read(node, &mut connection, &mut page)).await;
            let readings = match result {
                Ok(Ok(fetched)) => page.finish(fetched.clock_skew),
                Ok(Err(FetchError::Closed(_))) if is_reused => continue,
                Ok(Err(error)) => Err(error.into()),
                Err(_) => Err(Cause::TimedOut
                    .because(format_args!("after {}", GoDuration(self.options.timeout)))),
            };
            let readings = readings.map_err(|fault| at(&connection.endpoint, &fault))?;
            *kept = Some(connection);
            return Ok(readings);
        }
    }

    fn endpoints(&self, node: &Node) -> Vec<Endpoint> {
        let reported = node
            .kubelet_port
            .filter(|_| self.options.use_node_status_port);
        let port = reported.unwrap_or(self.options.port);
        let hosts = node.addresses_by_preference(&self.options.address_types);
        hosts
            .into_iter()
            .map(|host| Endpoint {
                host: host.clone(),
                port,
            })
            .collect()
    }

    /// Tries each endpoint in turn. Each gets an equal share of the time left, so that one that
    /// swallows packets leaves time for the next.
    async fn connect(
        &self,
        node: &Node,
        endpoints: &[Endpoint],
        deadline: Instant,
    ) -> Result<Connection, ScrapeFault> {
        let tls = match &self.security {
            Security::Tls { base, trust, .. } => Some(trust.config(base, &node.name)),
            Security::None => None,
        };
        let mut faults = Vec::new();
        let count = u32::try_from(endpoints.len()).unwrap_or(u32::MAX);
        for (endpoint, left) in endpoints.iter().zip((1..=count).rev()) {
            let share = deadline.duration_since(Instant::now()) / left;
            let fault = match timeout(share, endpoint.dial(tls.clone())).await {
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

    async fn read(
        &self,
        node: &Node,
        connection: &mut Connection,
        page: &mut ResourcePage,
    ) -> Result<Fetched, FetchError> {
        let request = self
            .request(node, &connection.endpoint)
            .await
            .map_err(FetchError::Failed)?;
        let on_line = |format, line: &[u8]| page.read_line(format, line);
        fetch(
            &mut connection.stream,
            request,
            MAX_RESOURCE_PAGE_BYTES,
            on_line,
        )
        .await
    }

    async fn request(
        &self,
        node: &Node,
        to: &Endpoint,
    ) -> Result<Request<Empty<Bytes>>, ScrapeFault> {
        let request = Request::get(node.metrics_path.as_deref().unwrap_or("/metrics/resource"))
            .header(header::HOST, to.to_string())
            .body(Empty::new())
            .map_err(|error| Cause::NoAddress.caused_by(&error))?;
        match &self.security {
            Security::Tls { credentials, .. } => credentials.sign(request).await,
            Security::None => Ok(request),
        }
    }
}

fn at(endpoint: &Endpoint, fault: &ScrapeFault) -> ScrapeFault {
    fault
        .cause
        .because(format_args!("{endpoint}: {}", fault.detail))
}
