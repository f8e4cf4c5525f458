//! Starts the parts that collect CPU and memory: from the kubelets, and from agents once one is found.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use prometheus_client::registry::Registry;
use rustls::{ServerConfig, version::TLS13};
use tokio::{sync::watch, task::JoinSet};

use crate::{
    api::DataSources,
    certs::{self, TlsIdentity},
    model::{
        Selector,
        self_metrics::{KUBELET_SCRAPE_DURATION, KUBELET_SCRAPES},
    },
    runner::Runner,
    scrape::{AgentConnector, AgentSupervisor, KubeletClient, KubeletScraper, ScrapeMetrics},
    usage_protocol::ALPN_PROTOCOL,
};

pub struct UsageStarter<'a> {
    pub sources: &'a DataSources,
    pub nodes: &'a Selector,
    pub runner: &'a Runner,
    pub loops: &'a mut JoinSet<()>,
}

impl UsageStarter<'_> {
    /// The receiver turns true when the first scrapes are over.
    pub fn start_kubelet_scraper(
        &mut self,
        kubelets: &Arc<KubeletClient>,
        resolution: Duration,
        registry: &mut Registry,
    ) -> watch::Receiver<bool> {
        let DataSources { cache, store } = self.sources.clone();
        let scraper = KubeletScraper {
            cache,
            store,
            kubelets: kubelets.clone(),
            nodes: self.nodes.clone(),
            resolution,
            runner: self.runner.clone(),
            metrics: ScrapeMetrics::register(registry, KUBELET_SCRAPES, KUBELET_SCRAPE_DURATION),
        };
        scraper.spawn(self.loops)
    }

    /// Until `has_certificate`, the identity is a temporary one, which must not be published.
    pub fn start_agent_connections(
        &mut self,
        client: &kube::Client,
        namespace: &str,
        identity: &TlsIdentity,
        has_certificate: &watch::Receiver<bool>,
    ) -> Result<()> {
        let mut tls = ServerConfig::builder_with_provider(certs::crypto_provider().into())
            .with_protocol_versions(&[&TLS13])?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(identity.clone()));
        (tls.alpn_protocols, tls.send_tls13_tickets) = (vec![ALPN_PROTOCOL.to_vec()], 0);
        let DataSources { cache, store } = self.sources.clone();
        let connector = AgentConnector::new(
            namespace.into(),
            store,
            cache.nodes.clone(),
            client.clone(),
            tls,
        );
        let supervisor = AgentSupervisor {
            cache,
            connector: Arc::new(connector),
            nodes: self.nodes.clone(),
            runner: self.runner.clone(),
        };
        let (found, mut has_agents) = watch::channel(false);
        self.loops.spawn(supervisor.run(found));
        let (client, namespace) = (client.clone(), namespace.to_owned());
        let (identity, mut has_certificate) = (identity.clone(), has_certificate.clone());
        self.loops.spawn(async move {
            drop(has_agents.wait_for(|it| *it).await);
            drop(has_certificate.wait_for(|it| *it).await);
            Box::pin(certs::publish_fingerprint(client, &namespace, identity)).await;
        });
        Ok(())
    }
}
