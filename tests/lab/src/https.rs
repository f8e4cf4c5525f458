//! An HTTPS client for talking to a server directly, with nothing added to a request but its host.

use std::{borrow::Cow, net::SocketAddr, sync::Arc};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request, StatusCode, Version, header::HOST};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::{
    ClientConfig, DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use crate::{Authority, Identity, pki::crypto_provider};

/// How to connect. By default: HTTP/1.1, no credentials, and any server certificate will do.
#[derive(Clone)]
#[must_use]
pub struct Https {
    address: SocketAddr,
    identity: Option<Identity>,
    trusted: Option<(Authority, String)>,
    headers: Vec<(String, String)>,
    version: Version,
}

/// One connection, kept alive between requests.
pub struct Connection {
    sender: Sender,
    address: SocketAddr,
    headers: Vec<(String, String)>,
    peer_certificate: CertificateDer<'static>,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

enum Sender {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

/// A whole response.
#[derive(Debug)]
pub struct Reply {
    pub version: Version,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Https {
    pub fn to(address: SocketAddr) -> Self {
        Self {
            address,
            identity: None,
            trusted: None,
            headers: vec![],
            version: Version::HTTP_11,
        }
    }

    /// Presents this client certificate, whichever authorities the server asks for.
    pub fn identity(self, identity: &Identity) -> Self {
        Self {
            identity: Some(identity.clone()),
            ..self
        }
    }

    /// Requires a server certificate that `authority` issued for `host`.
    pub fn verify(self, authority: &Authority, host: &str) -> Self {
        Self {
            trusted: Some((authority.clone(), host.to_owned())),
            ..self
        }
    }

    /// Adds a header to every request. A name may be given more than once.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn http2(self) -> Self {
        Self {
            version: Version::HTTP_2,
            ..self
        }
    }

    /// Sends one request on a connection of its own.
    pub async fn get(&self, path: &str) -> Result<Reply> {
        self.connect().await?.get(path).await
    }

    pub async fn connect(&self) -> Result<Connection> {
        let address = self.address;
        let tcp = TcpStream::connect(address)
            .await
            .with_context(|| format!("dialling {address}"))?;
        tcp.set_nodelay(true)?;
        let name = match &self.trusted {
            Some((_, host)) => ServerName::try_from(host.clone())?,
            None => address.ip().into(),
        };
        let tls = TlsConnector::from(Arc::new(self.tls_config()?))
            .connect(name, tcp)
            .await?;
        let chain = tls.get_ref().1.peer_certificates().unwrap_or_default();
        let peer_certificate = chain
            .first()
            .context("the server sent no certificate")?
            .clone();

        let io = TokioIo::new(tls);
        let (sender, driver) = if self.version == Version::HTTP_2 {
            let (sender, driver) = http2::handshake(TokioExecutor::new(), io).await?;
            (Sender::Http2(sender), tokio::spawn(driver))
        } else {
            let (sender, driver) = http1::handshake(io).await?;
            (Sender::Http1(sender), tokio::spawn(driver))
        };
        Ok(Connection {
            sender,
            address,
            headers: self.headers.clone(),
            peer_certificate,
            _driver: AbortOnDropHandle::new(driver),
        })
    }

    fn tls_config(&self) -> Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()?;
        let builder = if let Some((authority, _)) = &self.trusted {
            builder.with_root_certificates(authority.roots()?)
        } else {
            let algorithms = builder.crypto_provider().signature_verification_algorithms;
            builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(AnyServer(algorithms)))
        };
        let mut config = match &self.identity {
            Some(identity) => builder.with_client_auth_cert(identity.chain(), identity.key())?,
            None => builder.with_no_client_auth(),
        };
        let protocol = if self.version == Version::HTTP_2 {
            "h2"
        } else {
            "http/1.1"
        };
        config.alpn_protocols = vec![protocol.into()];
        Ok(config)
    }
}

impl Connection {
    pub fn peer_certificate(&self) -> &CertificateDer<'static> {
        &self.peer_certificate
    }

    pub async fn get(&mut self, path: &str) -> Result<Reply> {
        self.send(Request::get(path).body(Bytes::new())?).await
    }

    /// Sends any request. Its URI is a path and a query.
    pub async fn send(&mut self, request: Request<impl Into<Bytes>>) -> Result<Reply> {
        let (head, body) = self.start(request).await?.into_parts();
        Ok(Reply {
            version: head.version,
            status: head.status,
            headers: head.headers,
            body: body.collect().await?.to_bytes(),
        })
    }

    /// Reads a successful reply to its end, and keeps none of it.
    pub async fn get_and_discard(&mut self, path: &str) -> Result<()> {
        let mut reply = self.ask(path).await?;
        anyhow::ensure!(reply.status().is_success(), "{path}: {}", reply.status());
        while reply.frame().await.transpose()?.is_some() {}
        Ok(())
    }

    /// Leaves the body of the reply unread.
    pub async fn ask(&mut self, path: &str) -> Result<http::Response<hyper::body::Incoming>> {
        self.start(Request::get(path).body(Bytes::new())?).await
    }

    async fn start(
        &mut self,
        request: Request<impl Into<Bytes>>,
    ) -> Result<http::Response<hyper::body::Incoming>> {
        let mut request = request.map(|body| Full::new(body.into()));
        for (name, value) in &self.headers {
            request
                .headers_mut()
                .append(name.parse::<http::HeaderName>()?, value.parse()?);
        }
        Ok(match &mut self.sender {
            Sender::Http1(sender) => {
                let host = HeaderValue::try_from(self.address.to_string())?;
                request.headers_mut().entry(HOST).or_insert(host);
                sender.ready().await?;
                sender.send_request(request).await?
            }
            Sender::Http2(sender) => {
                *request.uri_mut() =
                    format!("https://{}{}", self.address, request.uri()).parse()?;
                sender.ready().await?;
                sender.send_request(request).await?
            }
        })
    }
}

impl Reply {
    /// Fails, with the body, unless the status is a success.
    pub fn success(self) -> Result<Self> {
        ensure!(self.status.is_success(), "{}: {}", self.status, self.text());
        Ok(self)
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_slice(&self.body).with_context(|| format!("not JSON: {}", self.text()))
    }
}

pub(crate) fn tls_config_for_any_server() -> Result<ClientConfig> {
    Https::to((std::net::Ipv4Addr::LOCALHOST, 0).into()).tls_config()
}

/// Accepts any certificate whose key the server holds.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
