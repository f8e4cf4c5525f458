//! Accepts connections and serves them until told to stop.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use axum::Router;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
    service::TowerToHyperService,
};
use socket2::{Domain, Socket, Type};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;
use tracing::{debug, warn};

use super::{TlsOptions, pre_auth::PreAuthLimiter};
use crate::{api::auth::TlsPeer, certs::TlsIdentity};

const MAX_CONNECTIONS: usize = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the 90 s for which Go clients keep an idle connection, so that they close first.
const HTTP1_IDLE_TIMEOUT: Duration = Duration::from_mins(2);
const HTTP2_PING_PERIOD: Duration = Duration::from_mins(1);
/// The aggregator sends one header for each of the caller's groups.
const MAX_HEADERS: usize = 2048;
const MAX_HEADER_BYTES: u32 = 256 * 1024;
/// How long requests under way get to finish.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct TlsListener {
    tcp: TcpListener,
    tls: TlsAcceptor,
    max_streams: u32,
}

impl TlsListener {
    pub fn bind(
        address: SocketAddr,
        tls: TlsOptions,
        identity: TlsIdentity,
        max_streams: u32,
    ) -> Result<Self> {
        let tls = Arc::new(
            tls.server_config(identity)
                .context("the TLS settings allow no connection")?,
        );
        let on = |ip| listen(SocketAddr::new(ip, address.port()));
        // As in Go, the unspecified address of either family stands for both.
        let tcp = if address.ip().is_unspecified() {
            on(Ipv6Addr::UNSPECIFIED.into()).or_else(|_| on(Ipv4Addr::UNSPECIFIED.into()))
        } else {
            listen(address)
        };
        let tcp = tcp.with_context(|| {
            format!("cannot listen on {address}; see --secure-port and --bind-address")
        })?;
        Ok(Self {
            tcp,
            tls: tls.into(),
            max_streams,
        })
    }

    /// Serves until `stop`, and then lets requests under way finish.
    pub async fn serve(self, routes: Router, stop: CancellationToken) {
        let Self {
            tcp,
            tls,
            max_streams,
        } = self;
        let server = Arc::new(ConnectionServer {
            tls,
            max_streams,
            routes,
            stop: stop.clone(),
        });
        let (connections, mut limiter) = (TaskTracker::new(), PreAuthLimiter::default());
        while let Some(accepted) = stop.run_until_cancelled(tcp.accept()).await {
            match accepted {
                Ok(_) if connections.len() >= MAX_CONNECTIONS => {
                    warn!("refused a connection: {MAX_CONNECTIONS} are open");
                }
                Ok((stream, client)) => {
                    let (server, permit) = (server.clone(), limiter.admit());
                    connections.spawn(async move {
                        let result = tokio::select! {
                            result = server.serve(stream, permit.released.clone()) => result,
                            () = permit.wait_until_revoked() => Err("nobody authenticated on it".into()),
                        };
                        if let Err(error) = result {
                            debug!(%client, error = error.to_string(), "a connection failed");
                        }
                    });
                }
                Err(error) => {
                    warn!(error = error.to_string(), "cannot accept a connection");
                    // Most likely out of file descriptors, which trying again at once cannot cure.
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(tcp);
        connections.close();
        if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
            warn!(
                connections = connections.len(),
                "stopping with connections still open"
            );
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(1024)?;
    TcpListener::from_std(socket.into())
}

struct ConnectionServer {
    tls: TlsAcceptor,
    max_streams: u32,
    routes: Router,
    stop: CancellationToken,
}

impl ConnectionServer {
    async fn serve(
        &self,
        stream: TcpStream,
        authenticated: CancellationToken,
    ) -> Result<(), tower::BoxError> {
        stream.set_nodelay(true)?;
        let stream = timeout(HANDSHAKE_TIMEOUT, self.tls.accept(stream)).await??;
        let (_, session) = stream.get_ref();
        let http = self.http_builder(session.alpn_protocol() == Some(b"h2"));
        let peer = Arc::new(TlsPeer::new(
            session.peer_certificates().unwrap_or_default().to_vec(),
            authenticated,
        ));
        let service = self
            .routes
            .clone()
            .map_request(move |mut request: http::Request<_>| {
                request.extensions_mut().insert(peer.clone());
                request
            });
        let mut connection =
            pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)));
        if let Some(ended) = self.stop.run_until_cancelled(connection.as_mut()).await {
            return ended;
        }
        connection.as_mut().graceful_shutdown();
        connection.await
    }

    fn http_builder(&self, is_http2: bool) -> auto::Builder<TokioExecutor> {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1()
            .timer(TokioTimer::new())
            .header_read_timeout(HTTP1_IDLE_TIMEOUT)
            .max_headers(MAX_HEADERS)
            .max_buf_size(MAX_HEADER_BYTES as usize);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(HTTP2_PING_PERIOD)
            .max_header_list_size(MAX_HEADER_BYTES)
            .max_concurrent_streams(self.max_streams);
        if is_http2 {
            http.http2_only()
        } else {
            http.http1_only()
        }
    }
}
