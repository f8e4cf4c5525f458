//! The flags that say how Plimsoll listens.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use rustls::{SupportedCipherSuite, version::TLS13};
use tokio::{sync::watch, task::JoinSet};

use crate::{
    api::{StreamLimiter, TlsListener, TlsOptions},
    certs::{self, CertificateLocation, SharedCertificate, TlsIdentity},
    cli::go_flags::{BoolFlag, parse_duration, parse_object_name, parse_trimmed},
};

const DEFAULT_STREAMS_PER_CONNECTION: u32 = 250;

#[derive(Args)]
#[command(next_help_heading = "Serving")]
pub struct ServingFlags {
    /// The IP address to listen on.
    ///
    /// Both `0.0.0.0` and `::` mean all addresses, IPv4 and IPv6.
    #[arg(long, default_value = "0.0.0.0", value_name = "IP")]
    bind_address: IpAddr,

    /// The port on which to serve HTTPS.
    #[arg(long, default_value = "443", value_parser = clap::value_parser!(u16).range(1..), value_name = "PORT")]
    secure_port: u16,

    /// The serving certificate, followed by any intermediate certificates.
    #[arg(long, requires = "tls_private_key_file", value_name = "FILE")]
    tls_cert_file: Option<PathBuf>,

    /// The private key for `--tls-cert-file`.
    #[arg(long, requires = "tls_cert_file", value_name = "FILE")]
    tls_private_key_file: Option<PathBuf>,

    /// The Secret through which the replicas share a serving certificate that Plimsoll generates.
    ///
    /// Use it instead of `--tls-cert-file`. The Secret must exist. Plimsoll also keeps `caBundle`
    /// set on the APIServices that point to its Service.
    #[arg(long, conflicts_with = "tls_cert_file", value_parser = parse_object_name, value_name = "NAME")]
    tls_secret: Option<String>,

    /// The Service in front of the replicas, for use with `--tls-secret`.
    #[arg(long, default_value = "plimsoll", value_parser = parse_object_name, value_name = "NAME")]
    service_name: String,

    /// The directory in which to look for `apiserver.crt` and `apiserver.key`.
    ///
    /// It is used if neither `--tls-cert-file` nor `--tls-secret` is set. If the files are not
    /// there, Plimsoll generates a self-signed certificate in memory, and writes nothing to the
    /// directory.
    #[arg(
        long,
        default_value = "apiserver.local.config/certificates",
        value_name = "DIR"
    )]
    cert_dir: PathBuf,

    /// The oldest TLS version to accept.
    ///
    /// You can also name `VersionTLS10` or `VersionTLS11`, but versions before 1.2 are never
    /// served.
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        default_value = "VersionTLS12",
        value_name = "VERSION"
    )]
    tls_min_version: TlsVersion,

    /// The TLS 1.2 cipher suites to accept [default: ECDHE with AES-GCM or ChaCha20]
    ///
    /// Give their IANA names, separated by commas. The list can only narrow the default: other
    /// suites are never served. The certificates that Plimsoll generates need an ECDSA suite.
    #[arg(long, value_delimiter = ',', value_parser = parse_trimmed, value_name = "SUITES")]
    tls_cipher_suites: Vec<String>,

    /// The key exchange groups to accept, separated by commas [default: `29,23,24`]
    ///
    /// The list can only narrow the default, in which 29 is X25519, 23 is P-256 and 24 is P-384.
    #[arg(long, value_delimiter = ',', value_name = "IDS")]
    tls_curve_preferences: Vec<u16>,

    /// Serve HTTP/1.1 only.
    #[arg(long, accept_go_bool_syntax = false)]
    disable_http2_serving: bool,

    /// The maximum number of concurrent requests on one HTTP/2 connection.
    ///
    /// `0` means 250.
    #[arg(long, default_value = "0", value_name = "COUNT")]
    http2_max_streams_per_connection: u32,

    /// The maximum number of responses over 64 KiB that are sent at the same time.
    ///
    /// Further requests for such responses get the status 429. Smaller responses do not count. `0`
    /// means no limit.
    #[arg(long, default_value = "64", value_name = "COUNT")]
    max_requests_inflight: u32,

    /// How long to keep serving after SIGTERM.
    ///
    /// `/readyz` fails during this time, so that the Service's endpoints are updated. Requests that
    /// are still in progress then get 10 more seconds.
    #[arg(long, default_value = "0s", value_parser = parse_duration, value_name = "DURATION")]
    pub shutdown_delay_duration: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum TlsVersion {
    #[value(name = "VersionTLS12", alias = "VersionTLS10", alias = "VersionTLS11")]
    Tls12,
    #[value(name = "VersionTLS13")]
    Tls13,
}

impl ServingFlags {
    pub fn address(&self) -> SocketAddr {
        SocketAddr::new(self.bind_address, self.secure_port)
    }

    pub fn stream_limiter(&self) -> StreamLimiter {
        let max = Some(self.max_requests_inflight).filter(|max| *max > 0);
        StreamLimiter::new(max.unwrap_or(u32::MAX >> 4) as usize)
    }

    pub fn bind(&self, identity: TlsIdentity) -> Result<TlsListener> {
        let streams = Some(self.http2_max_streams_per_connection).filter(|max| *max > 0);
        let streams = streams.unwrap_or(DEFAULT_STREAMS_PER_CONNECTION);
        TlsListener::bind(self.address(), self.tls_options()?, identity, streams)
    }

    /// Also returns whether the certificate has been loaded, or is still a placeholder.
    pub async fn load_certificate(
        &self,
        client: &kube::Client,
        namespace: &str,
        loops: &mut JoinSet<()>,
    ) -> Result<(TlsIdentity, watch::Receiver<bool>)> {
        let Some(secret) = self.tls_secret.clone() else {
            return Ok((
                self.file_or_self_signed_cert().await?,
                watch::channel(true).1,
            ));
        };
        let place = CertificateLocation {
            namespace: namespace.to_owned(),
            secret,
            service: self.service_name.clone(),
        };
        let shared = SharedCertificate::new(client.clone(), place)?;
        let handles = (shared.identity(), shared.is_loaded());
        loops.spawn(shared.run());
        Ok(handles)
    }

    async fn file_or_self_signed_cert(&self) -> Result<TlsIdentity> {
        let in_dir = (
            self.cert_dir.join("apiserver.crt"),
            self.cert_dir.join("apiserver.key"),
        );
        match (&self.tls_cert_file, &self.tls_private_key_file) {
            (Some(certificate), Some(key)) => certs::watch_key_pair(certificate, key).await,
            _ if in_dir.0.exists() || in_dir.1.exists() => {
                certs::watch_key_pair(&in_dir.0, &in_dir.1).await
            }
            _ => certs::generate_self_signed(),
        }
    }

    /// The flags can only narrow what rustls offers. As in Go, TLS 1.3's suites are always on.
    pub(super) fn tls_options(&self) -> Result<TlsOptions> {
        static ONLY_TLS13: [&rustls::SupportedProtocolVersion; 1] = [&TLS13];

        let mut provider = certs::crypto_provider();
        if !self.tls_cipher_suites.is_empty() {
            let has_listed = |suite: &SupportedCipherSuite| {
                self.tls_cipher_suites
                    .iter()
                    .any(|name| matches_cipher_suite(name, *suite))
            };
            ensure!(
                provider.cipher_suites.iter().any(has_listed),
                "--tls-cipher-suites names no supported suite: Plimsoll supports only ECDHE with AES-GCM or ChaCha20"
            );
            provider
                .cipher_suites
                .retain(|suite| suite.tls13().is_some() || has_listed(suite));
        }
        if !self.tls_curve_preferences.is_empty() {
            provider
                .kx_groups
                .retain(|group| self.tls_curve_preferences.contains(&group.name().into()));
            ensure!(
                !provider.kx_groups.is_empty(),
                "--tls-curve-preferences must include 23, 24 or 29"
            );
        }
        let versions = match self.tls_min_version {
            TlsVersion::Tls12 => rustls::ALL_VERSIONS,
            TlsVersion::Tls13 => &ONLY_TLS13,
        };
        Ok(TlsOptions {
            provider,
            versions,
            http2: !self.disable_http2_serving,
        })
    }
}

/// Go also accepts the ChaCha20 suites without the `_SHA256` suffix.
fn matches_cipher_suite(name: &str, suite: SupportedCipherSuite) -> bool {
    let own = suite
        .suite()
        .as_str()
        .unwrap_or_default()
        .replace("TLS13_", "TLS_");
    name.eq_ignore_ascii_case(&own)
        || name.eq_ignore_ascii_case(&own.replace("POLY1305_SHA256", "POLY1305"))
}
