//! Cluster API's objects as last seen.

use std::sync::Arc;

use crate::{
    cluster::{Freshness, Mirror},
    model::node_group::{Machine, MachineSet, NodeGroup},
};

#[derive(Clone, Default)]
pub struct NodeGroupCache {
    pub groups: Arc<Mirror<NodeGroup>>,
    pub sets: Arc<Mirror<MachineSet>>,
    pub machines: Arc<Mirror<Machine>>,
}

impl NodeGroupCache {
    pub fn watch_statuses(&self) -> [&Freshness; 3] {
        [
            &self.groups.status,
            &self.sets.status,
            &self.machines.status,
        ]
    }
}
