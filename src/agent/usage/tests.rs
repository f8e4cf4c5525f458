//! The agent's side of a connection.

use std::{fs, io, net::Ipv4Addr, sync::Arc};

use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{UsageConfig, UsageReporter, cgroups::tests::id};
use crate::{
    agent::AgentTelemetry,
    certs::{crypto_provider, fingerprint, generate_self_signed},
    usage_protocol::{
        ALPN_PROTOCOL, AgentCredentials, UsageReport, WatchRequest, read_message, write_message,
    },
};

#[tokio::test]
async fn only_a_server_with_a_listed_fingerprint_gets_the_token_and_reports() -> anyhow::Result<()>
{
    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("token"), "secret\n")?;
    fs::write(dir.path().join("cgroup.controllers"), "")?;
    let reporter = UsageReporter::new(UsageConfig {
        cgroup_root: dir.path().into(),
        token_file: dir.path().join("token"),
        fingerprints_dir: dir.path().into(),
    })?;
    let (listener, identity) = (
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        generate_self_signed()?,
    );
    let (address, own) = (
        listener.local_addr()?,
        fingerprint(&identity.current().cert[0]),
    );
    let mut tls = (ServerConfig::builder_with_provider(crypto_provider().into())
        .with_safe_default_protocol_versions()?)
    .with_no_client_auth()
    .with_cert_resolver(Arc::new(identity));
    tls.alpn_protocols = vec![ALPN_PROTOCOL.to_vec()];
    let tls = TlsAcceptor::from(Arc::new(tls));

    let as_server = async {
        let connect =
            async || -> io::Result<_> { tls.accept(TcpStream::connect(address).await?).await };
        assert!(connect().await.is_err());
        fs::write(dir.path().join(own), "")?;
        let mut stream = connect().await?;
        assert_eq!(
            read_message::<AgentCredentials>(&mut stream).await?.token,
            "secret"
        );
        let container_ids = vec![id().0.get()];
        write_message(
            &mut stream,
            &WatchRequest {
                container_ids: container_ids.clone(),
            },
        )
        .await?;
        while read_message::<UsageReport>(&mut stream)
            .await?
            .without_cgroup
            != container_ids
        {}
        Ok(())
    };
    let telemetry = AgentTelemetry::new();
    tokio::select! {
        () = reporter.serve(listener, &telemetry) => unreachable!("it never returns"),
        result = as_server => result,
    }
}
