//! What the nodes controller reads and writes.

use std::{sync::Arc, time::Duration};

use super::metrics::Metrics;
use crate::{
    cluster::{
        ControllerGate, EventRecorder, EvictionClient, Mirror, NodeClient, NodeGroupCache,
        NodeGroupClient, UncachedReader,
    },
    control::rescales::Rescales,
    model::{DaemonSet, DisruptionBudget, Node, Pod, node_group::GroupFilters},
    policy::nodes::Rules,
    store::Store,
};

pub struct NodeScalingSettings {
    pub filters: GroupFilters,
    pub scan_interval: Duration,
    pub rules: Rules,
}

pub struct NodeScalingController {
    pub nodes: Arc<Mirror<Node>>,
    pub pods: Arc<Mirror<Pod>>,
    pub daemon_sets: Arc<Mirror<DaemonSet>>,
    pub budgets: Arc<Mirror<DisruptionBudget>>,
    pub node_groups: NodeGroupCache,
    pub store: Arc<Store>,
    pub client: Arc<dyn NodeScalingClient>,
    /// For the management cluster, which may be another than this one.
    pub group_client: Arc<dyn NodeGroupClient>,
    pub gate: ControllerGate,
    pub settings: NodeScalingSettings,
    pub metrics: Metrics,
    pub rescales: Rescales,
}

pub trait NodeScalingClient: NodeClient + EvictionClient + UncachedReader + EventRecorder {}

impl<T: NodeClient + EvictionClient + UncachedReader + EventRecorder> NodeScalingClient for T {}
