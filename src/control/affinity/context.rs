//! What the affinity controller reads and writes.

use std::{sync::Arc, time::Duration};

use super::metrics::Metrics;
use crate::{
    cluster::{ControllerGate, EventRecorder, EvictionClient, Mirror, UncachedReader},
    model::{Node, Pod},
};

pub struct AffinityController {
    pub nodes: Arc<Mirror<Node>>,
    pub pods: Arc<Mirror<Pod>>,
    pub client: Arc<dyn AffinityClient>,
    pub gate: ControllerGate,
    pub eviction_interval: Duration,
    pub metrics: Metrics,
}

pub trait AffinityClient: UncachedReader + EvictionClient + EventRecorder {}

impl<T: UncachedReader + EvictionClient + EventRecorder> AffinityClient for T {}
