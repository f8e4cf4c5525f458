//! What a decision is made from.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::model::{
    Milli, Pod, WallTime,
    scaling::{ClusterSize, Replicas},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cadence {
    /// The built-in HPA's rules alone, which suit an evaluation every 15 s.
    Hpa,
    EverySample,
}

pub struct Facts {
    pub cadence: Cadence,
    pub now: Instant,
    pub wall: WallTime,
    /// Evaluations were skipped up to this time, since the samples had not changed.
    pub unchanged_until: Option<Instant>,
    /// The `spec.replicas` of the target's `/scale`.
    pub replicas: Replicas,
    /// The target's own. For an HPA, all that the target's selector matches.
    pub pods: Vec<Arc<Pod>>,
    /// One for each metric of the spec.
    pub metrics: Vec<Observed>,
    pub cluster_size: Option<ClusterSize>,
}

pub enum Observed {
    /// One for each of `Facts::pods`.
    PerPod(Vec<PodFacts>),
    Single(Sample),
    Failed(String),
}

/// A pod's sample, or why it has none.
pub type PodFacts = Result<Sample, String>;

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub value: Milli,
    /// By its source's clock.
    pub at: WallTime,
    /// The same moment, as nearly as it is known by ours.
    pub taken: Instant,
    /// Zero for a gauge.
    pub window: Duration,
    /// Its source renews it only every ten seconds or more.
    pub is_slow: bool,
}

impl Sample {
    /// Whether all the time that it covers lies after `moment`.
    pub fn began_after(&self, moment: Instant) -> bool {
        self.taken >= moment + self.window
    }
}

impl Facts {
    pub fn is_guarded(&self) -> bool {
        self.cadence == Cadence::EverySample
    }

    /// As the HPA counts them, which includes those being deleted.
    pub fn ready_pods(&self) -> Replicas {
        let is_ready = |pod: &&Arc<Pod>| pod.is_ready();
        self.pods
            .iter()
            .filter(is_ready)
            .count()
            .try_into()
            .unwrap_or(Replicas::MAX)
    }
}
