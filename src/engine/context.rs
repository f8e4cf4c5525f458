//! What all workers of one owner share.

use std::sync::Arc;

use super::{owner::ScalerOwner, source::MetricSource};
use crate::{
    cluster::{Cache, ControllerGate, ScaleClient, WorkloadCache},
    model::Node,
};

pub struct ScalingEngine {
    /// The `controller` in logs and in `plimsoll_controller_paused`.
    pub name: &'static str,
    pub owner: Arc<dyn ScalerOwner>,
    /// A metric belongs to the first source that accepts it.
    pub sources: Vec<Box<dyn MetricSource>>,
    pub nodes: Arc<Cache<Node>>,
    pub workloads: WorkloadCache,
    pub client: Arc<dyn ScaleClient>,
    /// Must require the watches of nodes, of pods, and of the owner's objects.
    pub gate: ControllerGate,
}
