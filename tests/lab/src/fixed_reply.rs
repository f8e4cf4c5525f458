//! An HTTPS server that gives every request the same reply.

use std::{
    convert::Infallible,
    future::ready,
    net::{Ipv4Addr, SocketAddr},
};

use anyhow::Result;
use bytes::Bytes;
use http_body_util::Full;
use hyper::{server::conn::http2, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{Authority, Certificate, Https, fleet::acceptor};

/// It speaks HTTP/2, on one connection.
pub struct FixedReplyServer {
    address: SocketAddr,
    _serving: AbortOnDropHandle<Result<()>>,
}

impl FixedReplyServer {
    pub async fn start(body: Bytes) -> Result<Self> {
        let identity = Certificate::serving(&["localhost"]).self_signed()?;
        let tls = acceptor(&identity, &Authority::new("nobody's")?)?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let serving = tokio::spawn(async move {
            let (tcp, _) = listener.accept().await?;
            tcp.set_nodelay(true)?;
            let reply = move |_| {
                ready(Ok::<_, Infallible>(http::Response::new(Full::new(
                    body.clone(),
                ))))
            };
            let stream = TokioIo::new(tls.accept(tcp).await?);
            let http = http2::Builder::new(TokioExecutor::new());
            Ok(http.serve_connection(stream, service_fn(reply)).await?)
        });
        Ok(Self {
            address,
            _serving: AbortOnDropHandle::new(serving),
        })
    }

    pub fn https(&self) -> Https {
        Https::to(self.address)
    }
}
