//! The parts of a pod's spec that decide which nodes it can run on.

use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use crate::model::{Name, Resources, Selector, Toleration, trim_quotes};

/// The replicas of one workload share one allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SchedulingConstraints {
    /// These are summed as the scheduler and a `ResourceQuota` do it.
    pub requests: Resources,
    pub node_affinity: RequiredNodeAffinity,
    pub tolerations: Arc<[Toleration]>,
    pub host_ports: Vec<HostPort>,
    /// Required anti-affinity, with the node as its topology.
    pub anti_affinity: Vec<AntiAffinityTerm>,
    /// A further constraint that Plimsoll cannot simulate.
    pub unmodelled: Option<UnmodelledConstraint>,
    pub priority: i32,
    pub grace_period: Duration,
    /// From the annotation `plimsoll.dev/surge`.
    pub wants_surge: bool,
    /// From the annotation `plimsoll.dev/node-affinity`.
    pub affinity_enforcement: Option<AffinityEnforcement>,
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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AntiAffinityTerm {
    /// `None` means all namespaces.
    pub namespaces: Option<Vec<Name>>,
    pub selector: Selector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnmodelledConstraint {
    PodAffinity,
    NonHostAntiAffinity,
    TopologySpread,
    PersistentVolume,
    ResourceClaim,
}

impl fmt::Display for UnmodelledConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PodAffinity => "required pod affinity",
            Self::NonHostAntiAffinity => {
                "required pod anti-affinity by a topology other than the node, or by namespace labels"
            }
            Self::TopologySpread => "a topology spread constraint with DoNotSchedule",
            Self::PersistentVolume => "a persistent volume",
            Self::ResourceClaim => "a resource claim",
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
