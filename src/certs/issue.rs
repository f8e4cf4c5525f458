//! Makes certificates.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::watch;

use super::identity::{Identity, parse_pair};

/// A certificate for `localhost` that lives in memory, and so need never expire.
pub fn self_signed() -> Result<Identity> {
    let made =
        rcgen::generate_simple_self_signed(["localhost", "127.0.0.1", "::1"].map(String::from))?;
    let pair = parse_pair(
        made.cert.pem().as_bytes(),
        made.signing_key.serialize_pem().as_bytes(),
    )?;
    Ok(Identity(watch::channel(Arc::new(pair)).1))
}
