//! Opens a connection, and classifies the error if that fails.

use std::{fmt, io, net::SocketAddr, sync::Arc};

use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
};

use super::{tls, tls_stream::TlsStream};
use crate::model::{Name, ScrapeError, ScrapeErrorKind};

pub type BoxedStream = Box<dyn Io>;

pub trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Io for T {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostAndPort {
    /// A DNS name or an IP address.
    pub host: Name,
    pub port: u16,
}

impl fmt::Display for HostAndPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

impl HostAndPort {
    pub async fn dial(&self, tls: Option<Arc<ClientConfig>>) -> Result<BoxedStream, ScrapeError> {
        let addresses: Vec<SocketAddr> = lookup_host((&*self.host, self.port))
            .await
            .map_err(|error| ScrapeErrorKind::Unresolvable.with_source(&error))?
            .collect();
        let tcp = TcpStream::connect(&*addresses).await.and_then(|tcp| {
            tcp.set_nodelay(true)?;
            Ok(tcp)
        });
        let tcp = tcp.map_err(|error| match error.kind() {
            io::ErrorKind::ConnectionRefused => ScrapeErrorKind::Refused.with_source(&error),
            _ => ScrapeErrorKind::Unreachable.with_source(&error),
        })?;
        let Some(config) = tls else {
            return Ok(Box::new(tcp));
        };
        let name = ServerName::try_from(self.host.to_string())
            .map_err(|error| ScrapeErrorKind::NoAddress.with_source(&error))?;
        match TlsStream::connect(config, name, tcp).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(tls::classify_handshake_error(&error).with_source(&error)),
        }
    }
}
