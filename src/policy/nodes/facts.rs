//! The cluster at one moment.

use std::{collections::HashMap, sync::Arc, time::Instant};

use crate::model::{
    Bytes, DaemonSet, DisruptionBudget, Milli, Node, Pod, WallTime, marks,
    node_group::{Machine, MachineSet, MachineShape, NodeGroup, TemplateRef},
};

pub struct Facts {
    /// To compare with the times in objects.
    pub time: WallTime,
    /// For the times that Plimsoll counts itself.
    pub now: Instant,
    /// Those that pass the filter, whether or not they have opted in.
    pub groups: Vec<Arc<NodeGroup>>,
    pub sets: Vec<Arc<MachineSet>>,
    pub machines: Vec<Arc<Machine>>,
    pub shapes: HashMap<TemplateRef, MachineShape>,
    pub hosts: Vec<Host>,
    /// The pods that have no node.
    pub unbound: Vec<Arc<Pod>>,
    pub daemon_sets: Vec<Arc<DaemonSet>>,
    pub budgets: Vec<Arc<DisruptionBudget>>,
}

/// A node, with the pods on it that have not ended.
pub struct Host {
    pub node: Arc<Node>,
    pub pods: Vec<Arc<Pod>>,
    /// `None` without a current sample.
    pub usage: Option<Load>,
}

#[derive(Clone, Copy)]
pub struct Load {
    pub cpu: Milli,
    pub memory: Bytes,
}

impl Host {
    /// The pods that must be off the node before it goes. One that is long past its grace period
    /// is not waited for.
    pub(super) fn tenants(&self, time: WallTime) -> impl Iterator<Item = &Arc<Pod>> {
        (self.pods.iter()).filter(move |pod| !pod.belongs_to_its_node() && pod.is_charged(time))
    }
}

/// Pods below this priority get no node, and keep none.
pub const EXPENDABLE_BELOW: i32 = -10;

/// A pod that is terminating has a replacement that asks for itself.
pub fn needs_room(pod: &Pod) -> bool {
    pod.needs.priority >= EXPENDABLE_BELOW && !pod.is_terminating() && !pod.belongs_to_its_node()
}

/// Whether something other than this controller is ending the node.
pub fn is_doomed(node: &Node) -> bool {
    node.is_deleting || node.terminates_at().is_some() || node.has_taint(marks::TERMINATING)
}
