//! A field of which only the presence matters.

use prost::Message;
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize, Message)]
pub struct IgnoredFieldContent {}
