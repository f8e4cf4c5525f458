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
    /// The HPA itself would go no further on these samples.
    HpaProposal,
    #[serde(other)]
    Other,
}

impl ScalingDecision {
    /// The position of the metric that asked for most.
    pub fn deciding_metric(&self) -> Option<usize> {
        (self.metrics.iter()).position(|it| it.proposal.is_some() && it.proposal == self.proposal)
    }

    /// Names the metric that asked for most, or else the bound that the count was outside.
    pub fn cause(&self) -> String {
        match self.deciding_metric().map(|at| &self.metrics[at]) {
            Some(it) => {
                let current = it.current.as_deref().unwrap_or_default();
                format!("{} is {current}, with a target of {}", it.name, it.target)
            }
            None => self.holds.iter().map(|hold| &*hold.message).collect(),
        }
    }

    /// In the words of the HPA's own Events.
    pub fn rescale_message(&self) -> String {
        format!(
            "New size: {}; reason: {}",
            self.desired_replicas,
            self.cause()
        )
    }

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
