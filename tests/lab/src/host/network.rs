//! The network that a lab's programs are on, and the way into it.

use std::{
    ffi::OsStr,
    fs::File,
    net::SocketAddr,
    os::fd::AsFd,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use anyhow::{Context, Result};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpSocket, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone)]
pub enum Network {
    /// The machine's own, of which only loopback is used.
    Host,
    /// The network namespace with this file under `/proc`.
    Sealed(PathBuf),
}

/// A loopback address on the host that leads to an address on a lab's network.
pub struct Route {
    address: SocketAddr,
    _relay: Option<AbortOnDropHandle<()>>,
}

impl Network {
    /// A command that runs `program` on this network.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        match self {
            Self::Host => Command::new(program),
            Self::Sealed(namespace) => {
                let mut command = Command::new("nsenter");
                command
                    .arg(format!("--net={}", namespace.display()))
                    .arg("--")
                    .arg(program);
                command
            }
        }
    }

    fn socket(&self) -> Result<TcpSocket> {
        match self {
            Self::Host => Ok(TcpSocket::new_v4()?),
            Self::Sealed(namespace) => socket_in(namespace),
        }
    }

    pub fn listen(&self, address: SocketAddr) -> Result<TcpListener> {
        let socket = self.socket()?;
        socket.bind(address)?;
        Ok(socket.listen(128)?)
    }

    pub async fn connect(&self, target: SocketAddr) -> Result<TcpStream> {
        self.socket()?
            .connect(target)
            .await
            .with_context(|| format!("dialling {target}"))
    }

    /// Makes `target` reachable from the host for as long as the route lives.
    pub async fn route(&self, target: SocketAddr) -> Result<Route> {
        if let Self::Host = self {
            return Ok(Route {
                address: target,
                _relay: None,
            });
        }
        let network = self.clone();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let relay = tokio::spawn(async move {
            let mut connections = tokio::task::JoinSet::new();
            while let Ok((outside, _)) = listener.accept().await {
                // A failure reaches the client as a closed connection.
                connections.spawn(relay(outside, network.clone(), target));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Route {
            address,
            _relay: Some(AbortOnDropHandle::new(relay)),
        })
    }
}

impl Route {
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

async fn relay(mut outside: TcpStream, network: Network, target: SocketAddr) -> Result<()> {
    let mut inside = network.connect(target).await?;
    outside.set_nodelay(true)?;
    inside.set_nodelay(true)?;
    copy_bidirectional(&mut outside, &mut inside).await?;
    Ok(())
}

/// A socket stays in the namespace where it was made, so only a throwaway thread has to enter.
fn socket_in(namespace: &Path) -> Result<TcpSocket> {
    let namespace = File::open(namespace)?;
    let maker = thread::spawn(move || {
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
        TcpSocket::new_v4()
    });
    maker
        .join()
        .expect("making a socket does not panic")
        .context("cannot enter the lab's network")
}
