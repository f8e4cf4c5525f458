//! The cached fields of an HPA.

use std::sync::Arc;

use super::{Replicas, ScalerCondition, ScalingSpec};
use crate::model::{ControllerRef, CustomMetric, Name, ObjectRef, Uid, WallTime};

#[derive(Clone, Debug, PartialEq)]
pub struct Hpa {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    // These four are known even if Plimsoll cannot use the whole spec.
    pub target: ObjectRef,
    pub target_api_version: Name,
    pub max_replicas: Replicas,
    pub custom_metrics: Vec<CustomMetric>,
    pub spec: Result<Arc<ScalingSpec>, String>,
    /// The value of `plimsoll.dev/accelerate`.
    pub accelerate: Option<Name>,
    pub controller: Option<Arc<ControllerRef>>,
    pub has_pause_annotation: bool,
    pub status: HpaStatus,
}

/// The metrics' values are left out, since they change at nearly every evaluation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HpaStatus {
    pub desired_replicas: Replicas,
    pub last_scale_time: Option<WallTime>,
    pub conditions: Vec<ScalerCondition>,
}
