//! A simulated pod's web server.

use std::{future, net::SocketAddr, sync::Arc};

use anyhow::Result;
use http::{HeaderMap, Request};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{either::Either, task::AbortOnDropHandle};

use super::{PodPage, endpoint::acceptor};
use crate::{Authority, Certificate, Demand};

/// Serves one page at a pod's address, until it is dropped.
#[must_use]
pub struct PodServer {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    listening: AbortOnDropHandle<()>,
}

struct State {
    page: PodPage,
    scrapes: u64,
    last_headers: HeaderMap,
}

impl PodServer {
    pub async fn http(address: SocketAddr, page: PodPage) -> Result<Self> {
        Self::start(address, page, None).await
    }

    /// With a self-signed certificate. A client that shows one of its own fails the handshake.
    pub async fn https(address: SocketAddr, page: PodPage) -> Result<Self> {
        let identity = Certificate::serving(&["pod.invalid"]).self_signed()?;
        let tls = acceptor(&identity, &Authority::new("nobody's")?)?;
        Self::start(address, page, Some(tls)).await
    }

    async fn start(address: SocketAddr, page: PodPage, tls: Option<TlsAcceptor>) -> Result<Self> {
        let listener = crate::host::port::listen(address).await?;
        let state = Arc::new(Mutex::new(State {
            page,
            scrapes: 0,
            last_headers: HeaderMap::new(),
        }));
        let listening = AbortOnDropHandle::new(tokio::spawn(accept(listener, tls, state.clone())));
        Ok(Self {
            address,
            state,
            listening,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A new page's counters start from zero, as after a restart.
    pub fn set_page(&self, page: PodPage) {
        self.state.lock().page = page;
    }

    /// Changes the demand on a page from [`PodPage::under`], at this instant.
    pub fn set_demand(&self, demand: Demand) -> Result<()> {
        self.state.lock().page.set_demand(demand)
    }

    /// How many requests have arrived, for any path.
    pub fn scrapes(&self) -> u64 {
        self.state.lock().scrapes
    }

    pub fn last_headers(&self) -> HeaderMap {
        self.state.lock().last_headers.clone()
    }

    /// Closes the connections. Once this returns, new ones are refused.
    pub async fn close(self) {
        self.listening.abort();
        let _cancelled = self.listening.await;
    }
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, state: Arc<Mutex<State>>) {
    let mut connections = JoinSet::new();
    loop {
        let (tcp, _) = listener
            .accept()
            .await
            .expect("a simulated pod accepts a connection");
        connections.spawn(serve_connection(tcp, tls.clone(), state.clone()));
        while connections.try_join_next().is_some() {}
    }
}

async fn serve_connection(
    tcp: TcpStream,
    tls: Option<TlsAcceptor>,
    state: Arc<Mutex<State>>,
) -> Result<()> {
    tcp.set_nodelay(true)?;
    let stream = match tls {
        Some(tls) => Either::Left(tls.accept(tcp).await?),
        None => Either::Right(tcp),
    };
    let service = service_fn(move |request: Request<Incoming>| {
        let (request, mut state) = (request.into_parts().0, state.lock());
        let reply = state.page.answer(&request);
        state.scrapes += 1;
        state.last_headers = request.headers;
        future::ready(reply)
    });
    Ok(http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await?)
}
