//! Cluster API's objects as last seen.

use std::sync::Arc;

use crate::{
    cluster::{Cache, WatchStatus},
    model::node_group::{Machine, MachineSet, NodeGroup},
};

#[derive(Clone, Default)]
pub struct NodeGroupCache {
    pub groups: Arc<Cache<NodeGroup>>,
    pub sets: Arc<Cache<MachineSet>>,
    pub machines: Arc<Cache<Machine>>,
}

impl NodeGroupCache {
    pub fn watch_statuses(&self) -> [&WatchStatus; 3] {
        [
            &self.groups.status,
            &self.sets.status,
            &self.machines.status,
        ]
    }
}
