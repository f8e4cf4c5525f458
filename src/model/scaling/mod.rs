//! Autoscaler specs, and scaling decisions.

mod acceleration;
mod behavior;
mod decision;
mod held_samples;
mod hpa;
mod last_scale;
mod metric;
mod problem;
mod proportional;
mod proportional_flags;
mod spec;

pub use self::{
    acceleration::{
        AcceleratedScaleUp, AccelerationMode, AccelerationState, AccelerationStatus,
        HpaAcceleration, InvalidAccelerationMode,
    },
    behavior::{
        HPA_PERIOD, PolicyLimit, ScalingBehavior, ScalingPolicy, ScalingRules, SelectPolicy,
    },
    decision::{
        ExcludedPods, ExclusionReason, HoldReason, MetricReport, ScalingDecision, ScalingHold,
    },
    held_samples::{HeldContainer, HeldSample, HeldSamples},
    hpa::{Hpa, HpaStatus},
    last_scale::LastScaleTimes,
    metric::{MetricSourceSpec, ResourceName, ScalingMetric, TargetValue},
    problem::{ScalerCondition, ScalerKind, ScalerProblem, ScalerProblemKind},
    proportional::{ClusterSize, ProportionalMode, ProportionalParams},
    proportional_flags::{DefaultParams, ProportionalTarget},
    spec::{Autoscaler, ScalingDirections, ScalingSpec},
};

/// A count of pods.
pub type Replicas = u32;
