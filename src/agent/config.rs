//! The agent's settings for the metadata service.

use std::time::Duration;

use super::service::MetadataUrl;
use crate::model::notice::CloudProvider;

pub struct MetadataConfig {
    pub cloud: CloudProvider,
    pub url: MetadataUrl,
    pub timeouts: DefaultNoticePeriods,
    pub polls_rebalance: bool,
}

/// The time until termination that is assumed when a notice has no deadline.
#[derive(Clone, Copy)]
pub struct DefaultNoticePeriods {
    pub regular: Duration,
    pub preemptible: Duration,
}
