//! The flags of the nodes controller.

use std::time::Duration;

use crate::model::node_group::Fraction;

/// A group's annotations override the first four.
#[derive(Clone, Debug)]
pub struct NodeScalingConfig {
    pub threshold: Fraction,
    pub gpu_threshold: Fraction,
    pub unneeded_time: Duration,
    pub provision_time: Duration,
    pub scale_down_enabled: bool,
    pub delay_after_add: Duration,
    pub delay_after_failure: Duration,
    pub delay_after_taint: Duration,
    pub eviction_timeout: Duration,
    pub max_drain_parallelism: usize,
    pub skip_system_pods: bool,
    pub skip_local_storage: bool,
    /// This decides when a node with a termination notice is drained.
    pub drain: crate::policy::drain::DrainConfig,
}
