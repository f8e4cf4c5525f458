//! A decision with its reasons, as an `Autoscaler`'s `status.decision` holds it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Replicas;
use crate::model::{Milli, Name, WallTime};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScalingDecision {
    pub current_replicas: Replicas,
    /// In the spec's order, and then the proportional term.
    pub metrics: Vec<MetricReport>,
    /// The highest of the metrics' proposals.
    pub proposal: Option<Replicas>,
    /// Everything that held the result back from the proposal, in the order applied.
    pub holds: Vec<ScalingHold>,
    pub desired_replicas: Replicas,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetricReport {
    pub name: String,
    pub target: String,
    pub current: Option<String>,
    pub counted_pods: Option<Replicas>,
    pub left_out: Vec<ExcludedPods>,
    /// The steps from the values to the proposal.
    pub arithmetic: Vec<String>,
    pub proposal: Option<Replicas>,
    /// Why there is no proposal.
    pub failure: Option<String>,
    /// For the HPA's own status fields: the value, or its mean over the pods.
    #[serde(skip)]
    pub amount: Option<Milli>,
    #[serde(skip)]
    pub utilization: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExcludedPods {
    pub reason: ExclusionReason,
    pub count: Replicas,
    /// Only the first few are named.
    pub pods: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExclusionReason {
    Ended,
    Unready,
    NoSample,
    WarmingUp,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScalingHold {
    pub reason: HoldReason,
    pub message: String,
    /// When it ends, if nothing else changes.
    #[serde(default)]
    pub until: Option<WallTime>,
}

/// Most are also reasons of the HPA's conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HoldReason {
    ScalingDisabled,
    MetricFailed,
    AwaitingNewSamples,
    ScaleUpStabilized,
    ScaleDownStabilized,
    ScaleUpLimit,
    ScaleDownLimit,
    TooManyReplicas,
    TooFewReplicas,
    #[serde(other)]
    Other,
}

impl ScalingDecision {
    pub fn last_hold_with_reason(&self, among: &[HoldReason]) -> Option<&ScalingHold> {
        self.holds.iter().rfind(|hold| among.contains(&hold.reason))
    }
}

impl fmt::Display for ExclusionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ended => "being deleted, or ended",
            Self::Unready => "not Ready, or not measured since",
            Self::NoSample => "without a value",
            Self::WarmingUp => "warming up",
            Self::Other => "left out",
        })
    }
}
