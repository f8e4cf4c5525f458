//! The cached fields of Cluster API's objects.

mod filter;
mod fraction;
mod options;

use std::fmt;

pub use self::{
    filter::{DiscoveryFilter, DiscoveryFilters},
    fraction::Fraction,
    options::{InvalidAnnotation, NodeGroupOptions},
};
use super::{Labels, Name, Resources, Taint, Uid, WallTime, scaling::Replicas};

pub const API_GROUP: &str = "cluster.x-k8s.io";
/// The newest first.
pub const API_VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
/// An annotation on a Machine, which is then deleted first when its group scales down.
pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
/// The value by which Plimsoll recognizes a [`DELETE_MACHINE`] annotation that it set itself.
pub const DELETE_MACHINE_VALUE: &str = "plimsoll";
/// The taint of a node that is being removed. Load balancers and kube-proxy know this name.
pub const TO_BE_DELETED_TAINT: &str = "ToBeDeletedByClusterAutoscaler";

/// A `MachineDeployment`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeGroup {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub resource_version: Option<String>,
    pub labels: Labels,
    pub cluster: Name,
    pub replicas: Replicas,
    /// Also true while the group is being deleted, or has no replica count yet.
    pub is_paused: bool,
    /// `None` for a group that has not opted in.
    pub options: Result<Option<NodeGroupOptions>, InvalidAnnotation>,
    /// The labels in its template that Cluster API propagates to nodes.
    pub node_labels: Vec<(Name, Name)>,
    pub node_taints: Vec<Taint>,
    pub infrastructure: Option<MachineTemplateRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MachineTemplateRef {
    pub api_group: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MachineTemplateStatus {
    pub capacity: Resources,
    pub os: Option<Name>,
    pub architecture: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineSet {
    pub namespace: Name,
    pub name: Name,
    pub group: Option<Uid>,
    pub revision: u64,
    /// Whether its current or desired number of Machines is above zero.
    pub is_in_use: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub owner_set: Option<Name>,
    pub created: WallTime,
    pub provider_id: Option<Name>,
    pub node: Option<Name>,
    pub failure: Option<Name>,
    pub is_deleting: bool,
    /// Who set [`DELETE_MACHINE`].
    pub delete_requester: Option<DeleteRequester>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeleteRequester {
    Plimsoll,
    Other,
}

impl NodeGroup {
    pub fn options(&self) -> Option<&NodeGroupOptions> {
        self.options.as_ref().ok()?.as_ref()
    }
}

impl fmt::Display for NodeGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
