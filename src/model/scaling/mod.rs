//! Autoscaler specs, and scaling decisions.

mod behavior;
mod decision;
mod last_scale;
mod metric;
mod proportional;
mod proportional_flags;
mod spec;

pub use self::{
    behavior::{PolicyLimit, ScalingBehavior, ScalingPolicy, SelectPolicy},
    decision::{
        ExcludedPods, ExclusionReason, HoldReason, MetricReport, ScalingDecision, ScalingHold,
    },
    last_scale::LastScaleTimes,
    metric::{MetricSourceSpec, ResourceName, ScalingMetric, TargetValue},
    proportional::{ClusterSize, ProportionalMode, ProportionalParams},
    proportional_flags::{DefaultParams, ProportionalTarget},
    spec::{Autoscaler, ScalingSpec},
};

/// A count of pods.
pub type Replicas = u32;
