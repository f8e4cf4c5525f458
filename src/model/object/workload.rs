//! The cached fields of a Deployment, a StatefulSet or a ReplicaSet.

use std::sync::Arc;

use crate::model::{ControllerRef, Labels, Name, Selector, scaling::Replicas};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub namespace: Name,
    pub name: Name,
    pub labels: Labels,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub owner: Option<Arc<ControllerRef>>,
    pub replicas: Replicas,
    pub resource_version: Option<String>,
}
