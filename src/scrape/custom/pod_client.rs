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
        exposition::Format,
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

impl PodClient {
    pub(super) async fn scrape(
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
