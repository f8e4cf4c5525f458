//! One connection from a replica of the server: prove who the agent is, and send what it watches.

use std::{
    collections::{BTreeSet, HashMap},
    convert::Infallible,
    io,
    net::SocketAddr,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::{Semaphore, watch},
    time::timeout,
};
use tokio_rustls::TlsConnector;
use tracing::{debug, info, warn};

use super::changes::ChangeFilter;
use crate::{
    model::{ContainerId, format_error_chain},
    usage_protocol::{
        AgentCredentials, MAX_CONTAINERS, TIMEOUT, UsageReport, WatchRequest, read_message,
        write_message,
    },
};

const MAX_SERVERS: usize = 16;

pub struct ServerConnections {
    tls: TlsConnector,
    token_file: PathBuf,
    /// The containers that each connected replica watches.
    pub requests: Mutex<HashMap<SocketAddr, BTreeSet<ContainerId>>>,
    /// On all the containers that any replica watches.
    pub reports: watch::Sender<UsageReport>,
    servers: Semaphore,
}

impl ServerConnections {
    pub fn new(tls: TlsConnector, token_file: PathBuf) -> Self {
        Self {
            tls,
            token_file,
            requests: Mutex::default(),
            reports: watch::Sender::default(),
            servers: Semaphore::new(MAX_SERVERS),
        }
    }

    pub async fn serve(&self, tcp: TcpStream, peer: SocketAddr) {
        // Only the certificate's fingerprint is checked, so the name does not matter.
        let handshake = async {
            tcp.set_nodelay(true)?;
            self.tls.connect(peer.ip().into(), tcp).await
        };
        let stream = match timeout(TIMEOUT, handshake)
            .await
            .map_err(io::Error::from)
            .flatten()
        {
            Ok(stream) => stream,
            // Port scanners end here too. The server's `NodeTarget` shows its own failures.
            Err(error) => return debug!(%peer, %error, "a TLS handshake failed"),
        };
        let Ok(_permit) = self.servers.try_acquire() else {
            return warn!(%peer, "refused a server: too many are connected");
        };
        info!(%peer, "a server has connected");
        let (mut reader, mut writer) = tokio::io::split(stream);
        let Err(error) = tokio::select! {
            ended = self.receive_requests(&mut reader, peer) => ended,
            ended = self.send_reports(&mut writer, peer) => ended,
        };
        self.requests.lock().remove(&peer);
        info!(%peer, cause = format_error_chain(&*error), "a server's connection has ended");
    }

    async fn receive_requests(
        &self,
        reader: &mut (impl AsyncRead + Unpin),
        peer: SocketAddr,
    ) -> Result<Infallible> {
        loop {
            let request: WatchRequest = read_message(reader).await?;
            ensure!(
                request.container_ids.len() <= MAX_CONTAINERS,
                "it asks for more than {MAX_CONTAINERS} containers"
            );
            self.requests.lock().insert(peer, request.ids().collect());
        }
    }

    async fn send_reports(
        &self,
        writer: &mut (impl AsyncWrite + Unpin),
        peer: SocketAddr,
    ) -> Result<Infallible> {
        // The kubelet renews the file.
        let token = std::fs::read_to_string(&self.token_file)
            .with_context(|| format!("cannot read {}", self.token_file.display()))?;
        timeout(
            TIMEOUT,
            write_message(
                writer,
                &AgentCredentials {
                    token: token.trim().into(),
                },
            ),
        )
        .await??;
        let (mut reports, mut filter) = (self.reports.subscribe(), ChangeFilter::default());
        loop {
            reports.changed().await?;
            let report = (self.requests.lock().get(&peer))
                .and_then(|watched| filter.next_report(&reports.borrow(), watched));
            if let Some(report) = report {
                timeout(TIMEOUT, write_message(writer, &report)).await??;
            }
        }
    }
}
