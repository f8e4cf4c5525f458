//! A field of which only the presence matters.

use prost::Message;
use serde::Deserialize;

/// A field of which only the presence matters.
#[derive(Clone, Copy, Deserialize, Message)]
pub struct Present {}
