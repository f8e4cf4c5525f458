//! The connection on which an agent reports its node's usage to one replica of the server.
//!
//! The server dials, since only it knows the other's address. It then takes the server's part in the
//! TLS handshake, since only it has a certificate. The agent checks that certificate's fingerprint,
//! and sends its [`AgentCredentials`]. From then on the server sends a [`WatchRequest`] whenever the
//! containers that it wants change, and the agent sends [`UsageReport`]s.
//!
//! Each message is protobuf, after its length in four bytes, big-endian. Agents and servers of
//! different releases meet during an upgrade, so fields may only be added.

mod framing;
mod messages;

use std::time::Duration;

pub use self::{
    framing::{read_message, write_message},
    messages::{AgentCredentials, ContainerReport, UsageReport, WatchRequest},
};

pub const ALPN_PROTOCOL: &[u8] = b"plimsoll-usage/1";
/// The API server refuses a token with this audience, so it proves the agent's identity and allows nothing.
pub const TOKEN_AUDIENCE: &str = "plimsoll.dev/agent-usage";
/// The name of the agent's container port.
pub const PORT_NAME: &str = "usage";
/// Far more than a node runs.
pub const MAX_CONTAINERS: usize = 10_000;
/// The agent reports every container this often, and in between only those that have changed.
pub const FULL_REPORT_PERIOD: Duration = Duration::from_secs(5);
/// For the handshake, and for sending one message.
pub const TIMEOUT: Duration = Duration::from_secs(10);
