//! The parts of a pod's spec that decide which nodes it can run on.

use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use crate::model::{Labels, Name, Node, Resources, Selector, Toleration, trim_quotes};

/// The replicas of one workload share one allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SchedulingConstraints {
    /// These are summed as the scheduler and a `ResourceQuota` do it.
    pub requests: Resources,
    pub node_affinity: RequiredNodeAffinity,
    pub tolerations: Arc<[Toleration]>,
    pub host_ports: Vec<HostPort>,
    /// The required terms of `podAffinity`.
    pub affinity: Box<[PodAffinityTerm]>,
    /// The required terms of `podAntiAffinity`.
    pub anti_affinity: Box<[PodAffinityTerm]>,
    /// The topology spread constraints with `DoNotSchedule`.
    pub spread: Box<[SpreadConstraint]>,
    /// What the node must list in `status.declaredFeatures`.
    pub node_feature: Option<&'static str>,
    /// What the spec alone shows to be beyond the simulation.
    pub unmodelled: Option<UnmodelledConstraint>,
    /// From the annotation `cluster-autoscaler.kubernetes.io/pod-scale-up-delay`.
    pub scale_up_delay: Option<Duration>,
    pub priority: i32,
    pub grace_period: Duration,
    /// From the annotation `plimsoll.dev/surge`.
    pub wants_surge: bool,
    /// From the annotation `plimsoll.dev/node-affinity`.
    pub affinity_enforcement: Option<AffinityEnforcement>,
}

impl SchedulingConstraints {
    /// The API sets no limit, and a pod's affinity terms cost the square of their number. Further
    /// terms of one kind are left out.
    pub const MAX_TERMS: usize = 32;
}

/// A node must match the selector, and one of the terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RequiredNodeAffinity {
    pub selector: Selector,
    /// The required node affinity, if there is one. A term that is `None` is empty or malformed.
    pub terms: Option<Vec<Option<NodeAffinityTerm>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeAffinityTerm {
    pub labels: Selector,
    pub fields: Selector,
}

impl RequiredNodeAffinity {
    pub fn matches(&self, node: &Node) -> bool {
        let is_met = |term: &NodeAffinityTerm| {
            term.labels.matches(&node.labels)
                && term.fields.matches_by_lookup(|key| Some(node.field(key)))
        };
        self.selector.matches(&node.labels)
            && (self.terms.as_ref()).is_none_or(|terms| terms.iter().flatten().any(is_met))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    /// `None` means all of the node's addresses.
    pub address: Option<IpAddr>,
    pub protocol: Name,
    pub port: u16,
}

impl HostPort {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.zip(other.address)).is_none_or(|(own, other)| own == other)
    }
}

/// Selects pods by their namespace and their labels.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodSelector {
    pub namespaces: Vec<Name>,
    /// Selects further namespaces.
    pub namespace_selector: Option<Selector>,
    /// `None` selects no pod.
    pub labels: Option<Selector>,
}

impl PodSelector {
    /// A namespace whose labels are unknown passes every `namespace_selector`.
    pub fn matches(
        &self,
        namespace: &Name,
        namespace_labels: Option<&Labels>,
        labels: &Labels,
    ) -> bool {
        let selects_namespace = |it: &Selector| namespace_labels.is_none_or(|own| it.matches(own));
        (self.namespaces.contains(namespace)
            || (self.namespace_selector.as_ref()).is_some_and(selects_namespace))
            && self.labels.as_ref().is_some_and(|it| it.matches(labels))
    }

    pub fn needs_namespace_labels(&self) -> bool {
        (self.namespace_selector.as_ref()).is_some_and(|it| *it != Selector::default())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodAffinityTerm {
    pub pods: PodSelector,
    pub topology_key: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SpreadConstraint {
    /// This includes the pod's values of `matchLabelKeys`.
    pub pods: PodSelector,
    pub topology_key: Name,
    pub max_skew: u32,
    pub min_domains: u32,
    /// Whether `nodeAffinityPolicy` is `Honor`.
    pub honors_node_affinity: bool,
    /// Whether `nodeTaintsPolicy` is `Honor`.
    pub honors_taints: bool,
}

/// The claims that a pod names. They differ between the replicas of a `StatefulSet`, so they are not
/// among the [`SchedulingConstraints`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodClaims {
    pub volumes: Box<[VolumeClaimRef]>,
    /// The names of `ResourceClaim`s. One that has yet to be made from its template is `None`.
    pub devices: Box<[Option<Name>]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeClaimRef {
    pub name: Name,
    /// The claim of a generic ephemeral volume ends with its pod.
    pub is_ephemeral: bool,
}

/// Something that decides where a pod can run, and that Plimsoll's simulation leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnmodelledConstraint {
    InlineDisk,
    TooManyTerms,
    /// The cluster does not serve `resource.k8s.io/v1`, or has no `DeviceClass`.
    ResourceClaim,
    DeviceSelector,
    DeviceRequestOption,
    SharedDevice,
}

impl fmt::Display for UnmodelledConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InlineDisk => "a disk that is named in its spec and not through a claim",
            Self::TooManyTerms => {
                return write!(f, "more than {} spread constraints or affinity terms of one kind", SchedulingConstraints::MAX_TERMS);
            }
            Self::ResourceClaim => "a resource claim without a DeviceClass in resource.k8s.io/v1",
            Self::DeviceSelector => "a device selector in CEL that is more than comparisons",
            Self::DeviceRequestOption => {
                "a resource claim with constraints, alternatives, capacity, admin access or the mode All"
            }
            Self::SharedDevice => {
                "a claim for devices that are shared, partitioned, tainted or not local to a node"
            }
        })
    }
}

/// What happens to a pod whose node no longer matches its required node affinity.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AffinityEnforcement {
    Evict,
    EvictIfReplaceable,
    /// Holds the start of an unrecognized value.
    Unknown(Name),
}

impl AffinityEnforcement {
    pub const EVICT: &str = "RequiredDuringExecution";
    pub const EVICT_IF_REPLACEABLE: &str = "RequiredDuringExecutionIfReplaceable";
}

impl From<&str> for AffinityEnforcement {
    fn from(text: &str) -> Self {
        let word = trim_quotes(text);
        if word.eq_ignore_ascii_case(Self::EVICT) {
            Self::Evict
        } else if word.eq_ignore_ascii_case(Self::EVICT_IF_REPLACEABLE) {
            Self::EvictIfReplaceable
        } else {
            Self::Unknown(word[..word.floor_char_boundary(100)].into())
        }
    }
}
