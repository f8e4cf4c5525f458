//! Node groups and their instances, in the same form for every provider.

mod asg_discovery;
pub mod cluster_api;
mod filter;
mod fraction;
mod options;
mod priorities;
mod tags;

use std::{fmt, sync::Arc};

pub use self::{
    asg_discovery::{AsgDiscovery, NamedGroup, TagFilter},
    filter::{DiscoveryFilter, DiscoveryFilters},
    fraction::Fraction,
    options::{InvalidOption, NodeGroupOptions, parse_label_key},
    priorities::ExpanderPriorities,
    tags::NODE_TEMPLATE_TAG_PREFIX,
};
use super::{Name, Resources, Taint, Uid, WallTime, scaling::Replicas};

/// The taint of a node that is being removed. Load balancers and kube-proxy know this name.
pub const TO_BE_DELETED_TAINT: &str = "ToBeDeletedByClusterAutoscaler";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeGroup {
    /// What the provider calls it, such as `MachineDeployment`.
    pub kind: &'static str,
    /// Empty for a group that is not a Kubernetes object.
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    /// Where the provider has one, a resize is conditional on it.
    pub resource_version: Option<String>,
    /// The desired size.
    pub replicas: Replicas,
    /// Also true while the group is being deleted, or has no size yet. This causes no warning.
    pub is_paused: bool,
    /// Why the group must not be resized, to be reported. Completes "it is left alone, since …".
    pub not_resizable_reason: Option<Name>,
    /// Whether the provider is replacing the group's instances.
    pub is_rolling_out: bool,
    /// `None` for a group that has not opted in.
    pub options: Result<Option<NodeGroupOptions>, InvalidOption>,
    pub template: InstanceTemplate,
    pub instances: Vec<Arc<Instance>>,
    /// Why the instances that are missing from the present size could not be launched. A failure
    /// of an earlier scale-up is not given here.
    pub launch_failure: Option<Name>,
}

/// What the provider knows about a group's next node. [`NodeGroupOptions`] override it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceTemplate {
    /// Opaque. It changes when new nodes may differ from the present ones.
    pub id: Name,
    /// An amount that is not known is zero.
    pub capacity: Resources,
    pub os: Option<Name>,
    pub architecture: Option<Name>,
    pub labels: Vec<(Name, Name)>,
    pub taints: Vec<Taint>,
    /// For when the capacity is not known. Completes "the group has no node to copy, and …".
    pub missing_capacity_hint: Name,
}

/// One machine of a group, from its launch until it is gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Instance {
    pub name: Name,
    pub uid: Uid,
    pub created: WallTime,
    pub provider_id: Option<Name>,
    /// Set if no other cluster can have this ID. A node whose provider ID ends in `/ID` is then its node.
    pub unique_id: Option<Name>,
    /// The name of its node, if the provider knows that.
    pub node: Option<Name>,
    /// Whether it has had a node in some cluster, or the provider cannot rule that out.
    pub may_have_registered: bool,
    pub failure: Option<Name>,
    pub is_deleting: bool,
    /// Who marked it as the first to be deleted when its group shrinks.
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

/// An empty group that has not opted in.
impl Default for NodeGroup {
    fn default() -> Self {
        Self {
            kind: "",
            namespace: Name::default(),
            name: Name::default(),
            uid: Uid::default(),
            resource_version: None,
            replicas: 0,
            is_paused: false,
            not_resizable_reason: None,
            is_rolling_out: false,
            options: Ok(None),
            template: InstanceTemplate::default(),
            instances: Vec::new(),
            launch_failure: None,
        }
    }
}

impl fmt::Display for NodeGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(&self.name)
    }
}
