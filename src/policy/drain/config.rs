//! The flags of the drain controller.

use std::time::Duration;

use crate::model::{Name, WallTime};

#[derive(Clone, Debug)]
pub struct DrainConfig {
    /// How long before its deadline a drain starts.
    pub lead_time: Duration,
    /// This limits only the drains that have time to wait.
    pub max_concurrent: usize,
    /// The time before the deadline that is reserved for system pods.
    pub system_grace: Duration,
    /// The namespace and name of each pod that is never evicted.
    pub excluded: Vec<(Name, Name)>,
    /// Plimsoll's labels identify its own pods only in this namespace.
    pub own_namespace: Name,
}

impl DrainConfig {
    /// The drain may still have to wait for a slot after this time.
    pub fn drain_start_time(&self, deadline: WallTime) -> WallTime {
        deadline - self.lead_time
    }
}
