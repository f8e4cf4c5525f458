//! Autoscaler specs, and scaling decisions.

mod behavior;
mod decision;
mod metric;
mod proportional;
mod proportional_flags;
mod spec;

pub use self::{
    behavior::{PolicyLimit, ScalingBehavior, ScalingPolicy, SelectPolicy},
    decision::{
        ExcludedPods, ExclusionReason, HoldReason, MetricReport, ScalingDecision, ScalingHold,
    },
    metric::{MetricSourceSpec, ResourceName, ScalingMetric, TargetValue},
    proportional::{ClusterSize, ProportionalMode, ProportionalParams},
    proportional_flags::{DefaultParams, ProportionalTarget},
    spec::{Autoscaler, ScalingSpec},
};

/// A count of pods.
pub type Replicas = u32;
