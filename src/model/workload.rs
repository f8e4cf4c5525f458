//! What Plimsoll keeps of a Deployment, a StatefulSet or a ReplicaSet.

use super::{Labels, Name, Selector, scaling::Replicas};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub namespace: Name,
    pub name: Name,
    pub labels: Labels,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub replicas: Replicas,
    pub resource_version: Option<String>,
}
