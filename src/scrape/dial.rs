//! Opens a connection, and names the cause when it cannot.

use std::{fmt, io, net::SocketAddr, sync::Arc};

use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, lookup_host},
};
use tokio_rustls::TlsConnector;

use super::tls;
use crate::model::{Cause, Name, ScrapeFault};

pub type Stream = Box<dyn Io>;

pub trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Io for T {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A DNS name or an IP address.
    pub host: Name,
    pub port: u16,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

impl Endpoint {
    pub async fn dial(&self, tls: Option<Arc<ClientConfig>>) -> Result<Stream, ScrapeFault> {
        let addresses: Vec<SocketAddr> = lookup_host((&*self.host, self.port))
            .await
            .map_err(|error| Cause::Unresolvable.caused_by(&error))?
            .collect();
        let tcp = TcpStream::connect(&*addresses).await.and_then(|tcp| {
            tcp.set_nodelay(true)?;
            Ok(tcp)
        });
        let tcp = tcp.map_err(|error| match error.kind() {
            io::ErrorKind::ConnectionRefused => Cause::Refused.caused_by(&error),
            _ => Cause::Unreachable.caused_by(&error),
        })?;
        let Some(config) = tls else {
            return Ok(Box::new(tcp));
        };
        let name = ServerName::try_from(self.host.to_string())
            .map_err(|error| Cause::NoAddress.caused_by(&error))?;
        match TlsConnector::from(config).connect(name, tcp).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(tls::cause_of(&error).caused_by(&error)),
        }
    }
}
