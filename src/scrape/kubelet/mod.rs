//! Scrapes one kubelet.

mod credentials;
mod label_order;
mod resource_page;

use std::{sync::Arc, time::Duration};

pub use self::credentials::KubeletCredentials;
use rustls::ClientConfig;

use self::resource_page::ResourcePageParser;
use super::{
    ServerTrust,
    attempt::{KeepAliveConnection, ScrapeAttempt},
    dial::HostAndPort,
    exposition::Format,
    fetch::ResponseInfo,
};
use crate::{
    model::{AddressType, Node, Pod, ScrapeError, WallTime},
    store::NodeReadings,
};

/// A container takes under 1 KiB, so this is far more than any node runs.
const MAX_RESOURCE_PAGE_BYTES: usize = 16 << 20;
/// On cAdvisor's page, a container takes about 20 KiB.
const MAX_CADVISOR_PAGE_BYTES: usize = 128 << 20;

pub struct KubeletOptions {
    pub address_types: Vec<AddressType>,
    pub port: u16,
    pub use_node_status_port: bool,
    pub timeout: Duration,
}

pub enum KubeletSecurity {
    Tls {
        base: Box<ClientConfig>,
        trust: ServerTrust,
        credentials: KubeletCredentials,
    },
    /// Plain HTTP, over which no credentials are sent.
    None,
}

pub struct KubeletClient {
    pub options: KubeletOptions,
    pub security: KubeletSecurity,
}

impl KubeletClient {
    /// Reads the usage of `node` and of those of `pods` that it reports.
    pub(super) async fn scrape_resources(
        &self,
        node: &Node,
        pods: impl Fn() -> Vec<Arc<Pod>>,
        kept: &mut Option<KeepAliveConnection>,
    ) -> Result<NodeReadings, ScrapeError> {
        // Made when the reply arrives, so that the scrapes of a batch use the same memory in turn.
        let (mut page, requested) = (None, WallTime::now());
        let new_page = || ResourcePageParser::new(pods(), requested);
        let path = node.metrics_path.as_deref().unwrap_or("/metrics/resource");
        let on_line =
            |format, line: &[u8]| page.get_or_insert_with(&new_page).read_line(format, line);
        let fetched = self
            .fetch_path(node, path, MAX_RESOURCE_PAGE_BYTES, kept, on_line)
            .await?;
        page.unwrap_or_else(new_page).finish(fetched.clock_skew)
    }

    pub(super) async fn scrape_cadvisor(
        &self,
        node: &Node,
        kept: &mut Option<KeepAliveConnection>,
        on_line: impl FnMut(Format, &[u8]),
    ) -> Result<(), ScrapeError> {
        self.fetch_path(
            node,
            "/metrics/cadvisor",
            MAX_CADVISOR_PAGE_BYTES,
            kept,
            on_line,
        )
        .await
        .map(drop)
    }

    async fn fetch_path(
        &self,
        node: &Node,
        path: &str,
        max_bytes: usize,
        kept: &mut Option<KeepAliveConnection>,
        on_line: impl FnMut(Format, &[u8]),
    ) -> Result<ResponseInfo, ScrapeError> {
        let (tls, credentials) = match &self.security {
            KubeletSecurity::Tls {
                base,
                trust,
                credentials,
            } => (Some((trust, base)), Some(credentials)),
            KubeletSecurity::None => (None, None),
        };
        let (endpoints, timeout) = (&self.endpoints(node), self.options.timeout);
        ScrapeAttempt {
            endpoints,
            tls: &|| tls.map(|(trust, base)| trust.client_config(base, &node.name)),
            path,
            credentials,
            max_bytes,
            timeout,
        }
        .run(kept, on_line)
        .await
    }

    fn endpoints(&self, node: &Node) -> Vec<HostAndPort> {
        let reported = node
            .kubelet_port
            .filter(|_| self.options.use_node_status_port);
        let port = reported.unwrap_or(self.options.port);
        let hosts = node.addresses_by_preference(&self.options.address_types);
        hosts
            .into_iter()
            .map(|host| HostAndPort {
                host: host.clone(),
                port,
            })
            .collect()
    }
}
