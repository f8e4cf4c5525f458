//! What Plimsoll keeps of Cluster API's objects.

mod filter;
mod share;
mod terms;

use std::fmt;

pub use self::{
    filter::{GroupFilter, GroupFilters},
    share::Share,
    terms::{Mistake, Terms},
};
use super::{Labels, Name, Resources, Taint, Uid, WallTime, scaling::Replicas};

pub const API_GROUP: &str = "cluster.x-k8s.io";
/// The newest first.
pub const API_VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
/// An annotation on a Machine: when its group shrinks, it goes first.
pub const DELETE_MACHINE: &str = "cluster.x-k8s.io/delete-machine";
/// The value of [`DELETE_MACHINE`] by which Plimsoll knows the annotation for its own.
pub const OWN_MARK: &str = "plimsoll";
/// The taint of a node that is being removed. Load balancers and kube-proxy know this name.
pub const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";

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
    /// Also while it is being deleted, or has no count yet.
    pub is_paused: bool,
    /// `None` for a group that has not opted in.
    pub terms: Result<Option<Terms>, Mistake>,
    /// Those of its template that Cluster API passes on to nodes.
    pub node_labels: Vec<(Name, Name)>,
    pub node_taints: Vec<Taint>,
    pub infrastructure: Option<TemplateRef>,
}

/// Names a provider's machine template.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TemplateRef {
    pub api_group: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
}

/// What a provider's template says of its machines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MachineShape {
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
    /// Whether it has, or wants, any Machine.
    pub is_in_use: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub set: Option<Name>,
    pub created: WallTime,
    pub provider_id: Option<Name>,
    pub node: Option<Name>,
    pub failure: Option<Name>,
    pub is_deleting: bool,
    /// Who set [`DELETE_MACHINE`].
    pub marked_by: Option<Marker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Plimsoll,
    Other,
}

impl NodeGroup {
    pub fn terms(&self) -> Option<&Terms> {
        self.terms.as_ref().ok()?.as_ref()
    }
}

impl fmt::Display for NodeGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
