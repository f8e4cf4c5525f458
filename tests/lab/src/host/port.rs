//! TCP ports that stay free until their program binds them.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket},
    ops::Range,
};

use anyhow::{Context, Result};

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
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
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
