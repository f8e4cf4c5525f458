//! A decision with its reasons, as an `Autoscaler`'s `status.decision` holds it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Replicas;
use crate::model::{Milli, Name, WallTime};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScalingDecision {
    pub current_replicas: Replicas,
    /// In the spec's order, and then the formula and the proportional term.
    pub metrics: Vec<MetricReport>,
    /// The highest of the metrics' proposals.
    pub proposal: Option<Replicas>,
    /// Everything that held the result back from the proposal, in the order applied.
    pub holds: Vec<ScalingHold>,
    pub desired_replicas: Replicas,
    /// For a `ScaledObject`, and for an `Autoscaler` that scales to zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    pub state: ActivityState,
    /// While it is active, this is when it became so.
    pub last_active_time: Option<WallTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ActivityState {
    Active,
    Inactive,
    /// No metric is active, and one has no value.
    Unknown,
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
    /// Why it has no value.
    pub failure: Option<String>,
    /// Whether it is above its activation threshold, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_active: Option<bool>,
    /// Counted only if the spec has a fallback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_count: Option<u32>,
    /// Whether the fallback stands in for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uses_fallback: bool,
    /// For the HPA's own status fields: the value, or its mean over the pods.
    #[serde(skip)]
    pub amount: Option<Milli>,
    #[serde(skip)]
    pub utilization: Option<i64>,
    /// Whether it will ask for more if its next sample is like this one.
    #[serde(skip)]
    pub awaits_confirmation: bool,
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
    Paused,
    /// From zero, the first step is to the minimum.
    Activated,
    Cooldown,
    /// The count is zero, or is about to be.
    Inactive,
    #[serde(other)]
    Other,
}

impl MetricReport {
    /// The `target` of a metric whose place a formula takes.
    pub const FORMULA_TARGET: &str = "formula";
}

impl ScalingDecision {
    /// The position of the metric that asked for most.
    pub fn deciding_metric(&self) -> Option<usize> {
        (self.metrics.iter()).position(|it| it.proposal.is_some() && it.proposal == self.proposal)
    }

    /// Names the metric that asked for most, or else the bound that the count was outside.
    pub fn cause(&self) -> String {
        match self.deciding_metric().map(|at| &self.metrics[at]) {
            Some(it) if it.uses_fallback => {
                format!("{} keeps failing, so the fallback applies", it.name)
            }
            Some(it) => {
                let current = it.current.as_deref().unwrap_or_default();
                format!("{} is {current}, with a target of {}", it.name, it.target)
            }
            None => self
                .holds
                .iter()
                .map(|hold| &*hold.message)
                .collect::<Vec<_>>()
                .join("; "),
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
            Self::Ended => "being deleted, or terminated",
            Self::Unready => "not Ready, or not measured since becoming Ready",
            Self::NoSample => "without a value",
            Self::WarmingUp => "warming up",
            Self::Other => "left out",
        })
    }
}
