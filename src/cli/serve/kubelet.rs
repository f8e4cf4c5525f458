//! The flags that say how kubelets are reached.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::Args;
use kube::client::ConfigExt;
use rustls::RootCertStore;
use tokio::sync::watch;
use tracing::warn;

use crate::{
    certs,
    cli::go_flags::{BoolFlag, parse_duration},
    model::AddressType,
    scrape::{KubeletClient, KubeletCredentials, KubeletOptions, KubeletSecurity, ServerTrust},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(next_help_heading = "Kubelets")]
pub struct KubeletFlags {
    /// The types of node address to try, in order.
    ///
    /// Plimsoll goes on to the next address if one fails, whereas metrics-server tries only the
    /// first.
    #[arg(
        long = "kubelet-preferred-address-types",
        value_delimiter = ',',
        default_value = "Hostname,InternalDNS,InternalIP,ExternalDNS,ExternalIP",
        value_name = "TYPES"
    )]
    address_types: Vec<AddressType>,

    /// The port on which the kubelets listen.
    #[arg(long = "kubelet-port", default_value = "10250", value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,

    /// Use the kubelet port in each Node's status in preference to `--kubelet-port`.
    #[arg(long = "kubelet-use-node-status-port", accept_go_bool_syntax = false)]
    use_node_status_port: bool,

    /// The timeout for one scrape [default: `10s`, or 90% of `--metric-resolution` if that is less]
    ///
    /// A value above 90% of `--metric-resolution` is rejected.
    #[arg(long = "kubelet-request-timeout", value_parser = parse_duration, value_name = "DURATION")]
    timeout: Option<Duration>,

    /// The CA file that verifies the kubelets' certificates [default: the cluster's CA]
    ///
    /// A kubelet's certificate may name either the address that Plimsoll connects to or the node.
    #[arg(long = "kubelet-certificate-authority", value_name = "FILE")]
    authority: Option<PathBuf>,

    /// Do not verify the kubelets' certificates.
    ///
    /// Anyone who can pose as a kubelet then receives Plimsoll's token. Setting
    /// `insecure-skip-tls-verify` in a kubeconfig does not imply this flag.
    #[arg(long = "kubelet-insecure-tls", accept_go_bool_syntax = false)]
    insecure_tls: bool,

    /// A client certificate to present to the kubelets.
    #[arg(
        long = "kubelet-client-certificate",
        requires = "client_key",
        value_name = "FILE"
    )]
    client_certificate: Option<PathBuf>,

    /// The private key for `--kubelet-client-certificate`.
    #[arg(
        long = "kubelet-client-key",
        requires = "client_certificate",
        value_name = "FILE"
    )]
    client_key: Option<PathBuf>,

    /// Scrape the kubelets over plain HTTP, and send them no credentials.
    #[arg(
        long = "deprecated-kubelet-completely-insecure",
        accept_go_bool_syntax = false
    )]
    plain_http: bool,
}

impl KubeletFlags {
    pub async fn build_client(
        &self,
        cluster: &kube::Config,
        resolution: Duration,
    ) -> Result<KubeletClient> {
        Ok(KubeletClient {
            options: self.options(resolution)?,
            security: self.transport_security(cluster).await?,
        })
    }

    pub(super) fn options(&self, resolution: Duration) -> Result<KubeletOptions> {
        let longest = resolution * 9 / 10;
        let timeout = self.timeout.unwrap_or(DEFAULT_TIMEOUT.min(longest));
        ensure!(
            !timeout.is_zero() && timeout <= longest,
            "--kubelet-request-timeout must be above zero and at most 90% of --metric-resolution, which is {longest:?}"
        );
        let has_tls_flag =
            self.authority.is_some() || self.client_certificate.is_some() || self.insecure_tls;
        ensure!(
            !(self.plain_http && has_tls_flag),
            "--deprecated-kubelet-completely-insecure cannot be used with the kubelet TLS flags"
        );
        Ok(KubeletOptions {
            address_types: self.address_types.clone(),
            port: self.port,
            use_node_status_port: self.use_node_status_port,
            timeout,
        })
    }

    async fn transport_security(&self, cluster: &kube::Config) -> Result<KubeletSecurity> {
        if self.plain_http {
            warn!("kubelets are scraped over plain HTTP");
            return Ok(KubeletSecurity::None);
        }
        let mut base = cluster
            .rustls_client_config()
            .context("cannot load the cluster's credentials")?;
        if let (Some(certificate), Some(key)) = (&self.client_certificate, &self.client_key) {
            base.client_auth_cert_resolver =
                Arc::new(certs::watch_key_pair(certificate, key).await?);
        }
        let (trust, credentials) = (
            self.trusted_cas(cluster).await?,
            KubeletCredentials::from_config(cluster)?,
        );
        Ok(KubeletSecurity::Tls {
            base: Box::new(base),
            trust,
            credentials,
        })
    }

    async fn trusted_cas(&self, cluster: &kube::Config) -> Result<ServerTrust> {
        if self.insecure_tls {
            ensure!(
                self.authority.is_none(),
                "--kubelet-insecure-tls cannot be used with --kubelet-certificate-authority"
            );
            warn!("kubelets' certificates are not verified");
            return Ok(ServerTrust::SkipVerify);
        }
        if let Some(file) = self.authority.as_ref().or(cluster.root_cert_file.as_ref()) {
            return Ok(ServerTrust::Authorities(
                certs::watch_ca_bundle(file).await?,
            ));
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            cluster
                .root_cert
                .iter()
                .flatten()
                .map(|der| der.as_slice().into()),
        );
        ensure!(
            !roots.is_empty(),
            "the kubeconfig names no CA to verify kubelets with: pass --kubelet-certificate-authority"
        );
        Ok(ServerTrust::Authorities(watch::channel(Arc::new(roots)).1))
    }
}
