//! TCP ports that stay free until their program binds them.

use std::{
    net::{Ipv4Addr, SocketAddr, UdpSocket},
    ops::Range,
};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

use crate::{PATIENCE, eventually};

/// Below the kernel's ephemeral range, so that no outgoing connection takes one meanwhile.
const CANDIDATES: Range<u16> = 21_000..32_000;

/// A TCP port that no other lab, in any process, picks while this value lives.
pub struct Port {
    number: u16,
    /// Holding the UDP port of the same number is a lock that the kernel releases for us.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        CANDIDATES
            .into_iter()
            .find_map(Self::claim)
            .context("no free port on loopback")
    }

    fn claim(number: u16) -> Option<Self> {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        // It does not listen, so a copy that outlives it is in nobody's way.
        let probe = TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).ok()?;
        probe.bind((Ipv4Addr::LOCALHOST, number).into()).ok()?;
        Some(Self {
            number,
            _claim: claim,
        })
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn on_loopback(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

/// Waits for an earlier listener to be gone. A program that another thread is starting holds a copy
/// of every socket until it executes, which on a busy machine can be after we have closed ours.
pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let bind = async move || Ok(TcpListener::bind(address).await?);
    eventually(&format!("{address} is free"), PATIENCE, bind).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_listener_that_lingers_is_waited_out() -> Result<()> {
        let port = Port::reserve()?;
        let lingering = listen(port.on_loopback()).await?;
        let (listener, ()) =
            tokio::join!(biased; listen(port.on_loopback()), async { drop(lingering) });
        listener.map(drop)
    }
}
