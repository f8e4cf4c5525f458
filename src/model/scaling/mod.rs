//! The vocabulary of scaling: what is asked for, and what was decided.

mod behavior;
mod decision;
mod fixed;
mod metric;
mod proportional;
mod spec;

pub use behavior::{Behavior, Policy, Select, Step};
pub use decision::{Decision, Hold, HoldReason, LeftOut, MetricReport, Omission};
pub use fixed::{DefaultParams, FixedTarget};
pub use metric::{Metric, Resource, Source, Target};
pub use proportional::{ClusterSize, Proportional, Rule};
pub use spec::{Autoscaler, ScalingSpec};

/// A count of pods.
pub type Replicas = u32;
