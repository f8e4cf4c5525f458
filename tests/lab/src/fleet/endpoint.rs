//! A simulated kubelet's HTTPS server, and the ways it can go wrong.

use std::{
    convert::Infallible,
    fmt::Write as _,
    io::Write as _,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use anyhow::Result;
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures::stream;
use http::{
    HeaderMap, HeaderValue, Request, Response, StatusCode,
    header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, DATE},
};
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use hyper::{
    body::{Frame, Incoming},
    service::service_fn,
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use jiff::fmt::rfc2822::DateTimePrinter;
use parking_lot::Mutex;
use rustls::{ServerConfig, server::WebPkiClientVerifier};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::{meter::Moment, page::Page, workload::Workload};
use crate::{Authority, Certificate, Identity, host::port::listen, pki::crypto_provider};

pub const EXPOSITION: &str = "text/plain; version=0.0.4; charset=utf-8; escaping=underscores";
const LOGIN_PAGE: &str = "<!DOCTYPE html>\n<html>\n<body><h1>Please sign in</h1></body>\n</html>\n";

/// What a kubelet presents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServingCertificate {
    /// From the cluster's CA, for the node's address and name.
    Valid,
    /// From the cluster's CA, for the node's name but not its address.
    NameOnly,
    /// From the cluster's CA, for some other host.
    WrongName,
    SelfSigned,
    Expired,
}

/// How a kubelet misbehaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Reads the request and does not answer while the fault lasts.
    Hang,
    /// Answers with this status code.
    Status(u16),
    /// Answers 200 with a web page.
    Html,
    /// Closes its connections and stops listening.
    Refuse,
    /// Sends well-formed series, all different, as fast as they are read.
    EndlessStream,
}

pub type Rewrite = Box<dyn FnMut(String) -> String + Send>;
pub type Body = BoxBody<Bytes, Infallible>;

/// What the requests to one endpoint read and count.
pub struct Kubelet {
    pub workload: Mutex<Workload>,
    pub rewrite: Mutex<Option<Rewrite>>,
    pub scrapes: AtomicU64,
    pub connections: AtomicU64,
    fault: watch::Sender<Option<Fault>>,
}

/// The listener of one kubelet.
pub struct Endpoint {
    address: SocketAddr,
    kubelet: Arc<Kubelet>,
    tls: TlsAcceptor,
    listening: Option<AbortOnDropHandle<()>>,
}

impl ServingCertificate {
    /// Makes such a certificate for the node with this name and address.
    pub fn issue(self, cluster: &Authority, name: &str, address: &str) -> Result<Identity> {
        let complete = Certificate::serving(&[name, address]);
        match self {
            Self::Valid => complete.signed_by(cluster),
            Self::NameOnly => Certificate::serving(&[name]).signed_by(cluster),
            Self::WrongName => Certificate::serving(&["another-node.invalid"]).signed_by(cluster),
            Self::SelfSigned => complete.self_signed(),
            Self::Expired => complete.expired().signed_by(cluster),
        }
    }
}

impl Endpoint {
    pub async fn start(
        address: SocketAddr,
        kubelet: Arc<Kubelet>,
        tls: TlsAcceptor,
    ) -> Result<Self> {
        let mut endpoint = Self {
            address,
            kubelet,
            tls,
            listening: None,
        };
        endpoint.follow_fault().await?;
        Ok(endpoint)
    }

    pub async fn set_fault(&mut self, fault: Option<Fault>) -> Result<()> {
        if let Some(Fault::Status(code)) = fault {
            StatusCode::from_u16(code)?;
        }
        self.kubelet.fault.send_replace(fault);
        self.follow_fault().await
    }

    /// Closes the open connections too, so that every client meets the new certificate.
    pub async fn set_tls(&mut self, tls: TlsAcceptor) -> Result<()> {
        self.tls = tls;
        self.close().await;
        self.follow_fault().await
    }

    async fn follow_fault(&mut self) -> Result<()> {
        if self.kubelet.fault() == Some(Fault::Refuse) {
            self.close().await;
        } else if self.listening.is_none() {
            let listener = listen(self.address).await?;
            let task = tokio::spawn(accept(listener, self.tls.clone(), self.kubelet.clone()));
            self.listening = Some(AbortOnDropHandle::new(task));
        }
        Ok(())
    }

    async fn close(&mut self) {
        if let Some(task) = self.listening.take() {
            task.abort();
            // The address is free only once the cancelled task has dropped the listener.
            let _cancelled = task.await;
        }
    }
}

/// Serves as `identity`, and accepts client certificates from `clients` without requiring one.
pub fn acceptor(identity: &Identity, clients: &Authority) -> Result<TlsAcceptor> {
    let provider = crypto_provider();
    let verifier = WebPkiClientVerifier::builder_with_provider(clients.roots()?, provider.clone())
        .allow_unauthenticated()
        .build()?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(identity.chain(), identity.key())?;
    config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
    Ok(Arc::new(config).into())
}

async fn accept(listener: TcpListener, tls: TlsAcceptor, kubelet: Arc<Kubelet>) {
    let mut connections = JoinSet::new();
    loop {
        let (tcp, _) = listener
            .accept()
            .await
            .expect("a simulated kubelet accepts a connection");
        kubelet.connections.fetch_add(1, Relaxed);
        // Clients reject certificates and hang up as a matter of course, so failures are not news.
        connections.spawn(serve_connection(tcp, tls.clone(), kubelet.clone()));
        while connections.try_join_next().is_some() {}
    }
}

async fn serve_connection(tcp: TcpStream, tls: TlsAcceptor, kubelet: Arc<Kubelet>) -> Result<()> {
    tcp.set_nodelay(true)?;
    let stream = tls.accept(tcp).await?;
    let has_certificate = stream.get_ref().1.peer_certificates().is_some();
    let service = service_fn(move |request| {
        let kubelet = kubelet.clone();
        async move { kubelet.answer(request, has_certificate).await }
    });
    let http = auto::Builder::new(TokioExecutor::new());
    http.serve_connection(TokioIo::new(stream), service)
        .await
        .map_err(anyhow::Error::from_boxed)
}

impl Kubelet {
    pub fn new(workload: Workload) -> Self {
        Self {
            workload: Mutex::new(workload),
            rewrite: Mutex::default(),
            scrapes: AtomicU64::default(),
            connections: AtomicU64::default(),
            fault: watch::Sender::default(),
        }
    }

    fn page(&self) -> String {
        let page = Page::sample(&mut self.workload.lock(), Moment::now());
        match &mut *self.rewrite.lock() {
            Some(rewrite) => rewrite(page.to_string()),
            None => page.to_string(),
        }
    }

    fn fault(&self) -> Option<Fault> {
        *self.fault.borrow()
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        has_certificate: bool,
    ) -> Result<Response<Body>> {
        if !has_certificate && !has_token(request.headers()) {
            return Ok(refusal(StatusCode::UNAUTHORIZED));
        }
        if request.uri().path() != "/metrics/resource" {
            return Ok(refusal(StatusCode::NOT_FOUND));
        }
        self.scrapes.fetch_add(1, Relaxed);
        let fault = *self
            .fault
            .subscribe()
            .wait_for(|&fault| fault != Some(Fault::Hang))
            .await?;
        let mut response = match fault {
            Some(Fault::Status(code)) => refusal(code.try_into()?),
            Some(Fault::Html) => success("text/html; charset=utf-8", whole(LOGIN_PAGE)),
            Some(Fault::EndlessStream) => success(EXPOSITION, endless()),
            _ if accepts_gzip(request.headers()) => {
                let mut response = success(EXPOSITION, whole(gzip(self.page().as_bytes())?));
                response
                    .headers_mut()
                    .insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
                response
            }
            _ => success(EXPOSITION, whole(self.page())),
        };
        let now = self.workload.lock().clock.read(Moment::now());
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&now)?;
        response.headers_mut().insert(DATE, date.try_into()?);
        Ok(response)
    }
}

fn has_token(headers: &HeaderMap) -> bool {
    let token = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    token.is_some_and(|token| !token.is_empty())
}

pub fn accepts_gzip(headers: &HeaderMap) -> bool {
    let accepted = headers
        .get(ACCEPT_ENCODING)
        .and_then(|value| value.to_str().ok());
    accepted.is_some_and(|encodings| encodings.contains("gzip"))
}

fn success(content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn refusal(status: StatusCode) -> Response<Body> {
    let reason = status.canonical_reason().unwrap_or_default();
    let mut response = success("text/plain; charset=utf-8", whole(reason));
    *response.status_mut() = status;
    response
}

pub fn gzip(page: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(page)?;
    Ok(encoder.finish()?)
}

pub fn whole(body: impl Into<Bytes>) -> Body {
    Full::new(body.into()).boxed()
}

fn endless() -> Body {
    let now = Moment::now().unix_millis;
    let chunks = (0_u64..).map(move |chunk| {
        let mut lines = String::new();
        for line in 0..500 {
            let labels = format!(r#"container="c{line}",namespace="flood",pod="p{chunk}""#);
            writeln!(
                lines,
                "container_memory_working_set_bytes{{{labels}}} 4096 {now}"
            )
            .expect("a string accepts any write");
        }
        Ok(Frame::data(lines.into()))
    });
    StreamBody::new(stream::iter(chunks)).boxed()
}
