//! What the agent is told to listen to.

use std::time::Duration;

use super::service::MetadataUrl;
use crate::model::notice::Cloud;

/// What to ask of which metadata service.
pub struct Listening {
    pub cloud: Cloud,
    pub url: MetadataUrl,
    pub timeouts: Timeouts,
    pub heeds_rebalance: bool,
}

/// How long a machine is taken to have, where its notice names no time.
#[derive(Clone, Copy)]
pub struct Timeouts {
    pub regular: Duration,
    pub preemptible: Duration,
}
