//! The vocabulary of scaling: what is asked for, and what was decided.

mod behavior;
mod decision;
mod fixed;
mod proportional;
mod spec;

pub use self::fixed::{DefaultParams, FixedTarget};
pub use behavior::{Behavior, Policy, Select, Step};
pub use decision::{Decision, Hold, HoldReason, LeftOut, MetricReport, Omission};
pub use proportional::{ClusterSize, Proportional, Rule};
pub use spec::{Autoscaler, Metric, Resource, ScalingSpec, Source, Target};

/// A count of pods.
pub type Replicas = u32;
