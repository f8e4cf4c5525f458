//! The flags of the nodes controller.

use std::time::Duration;

use crate::model::node_group::Share;

/// A group's annotations override the first four.
#[derive(Clone, Debug)]
pub struct Rules {
    pub threshold: Share,
    pub gpu_threshold: Share,
    pub unneeded_time: Duration,
    pub provision_time: Duration,
    pub may_shrink: bool,
    pub delay_after_add: Duration,
    pub delay_after_failure: Duration,
    pub delay_after_taint: Duration,
    pub eviction_time: Duration,
    pub drains_at_once: usize,
    pub spares_system_pods: bool,
    pub spares_local_data: bool,
    /// Say when a node with a termination notice is drained.
    pub drain: crate::policy::drain::Rules,
}
