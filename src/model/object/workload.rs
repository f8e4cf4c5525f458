//! What Plimsoll keeps of a Deployment, a StatefulSet or a ReplicaSet.

use std::sync::Arc;

use crate::model::{Labels, Name, Owner, Selector, scaling::Replicas};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub namespace: Name,
    pub name: Name,
    pub labels: Labels,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    /// The object that controls it.
    pub owner: Option<Arc<Owner>>,
    pub replicas: Replicas,
    pub resource_version: Option<String>,
}
