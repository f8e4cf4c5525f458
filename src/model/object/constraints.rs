//! What a pod asks of the node that it runs on.

use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use crate::model::{Name, Resources, Selector, Toleration, bare};

/// Replicas of one workload share one of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// As the scheduler and a quota count them.
    pub requests: Resources,
    pub node_rules: NodeRules,
    pub tolerations: Arc<[Toleration]>,
    pub host_ports: Vec<HostPort>,
    /// The pods that it will not share a node with.
    pub repels: Vec<PodGroup>,
    /// A further constraint, which only the scheduler can judge.
    pub unmodelled: Option<Unmodelled>,
    pub priority: i32,
    /// The time that it asks for to stop.
    pub grace: Duration,
    /// From the annotation `plimsoll.dev/surge`.
    pub wants_surge: bool,
    /// From the annotation `plimsoll.dev/node-affinity`.
    pub enforcement: Option<Enforcement>,
}

/// A node must match the selector, and one of the terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeRules {
    pub selector: Selector,
    /// The required node affinity, if there is one. A term that is `None` is empty or malformed.
    pub terms: Option<Vec<Option<NodeTerm>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeTerm {
    pub labels: Selector,
    pub fields: Selector,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    /// `None` stands for all of the node's addresses.
    pub address: Option<IpAddr>,
    pub protocol: Name,
    pub port: u16,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.zip(other.address)).is_none_or(|(own, other)| own == other)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodGroup {
    /// `None` stands for all namespaces.
    pub namespaces: Option<Vec<Name>>,
    pub selector: Selector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unmodelled {
    PodAffinity,
    WideAntiAffinity,
    TopologySpread,
    PersistentVolume,
    ResourceClaim,
}

impl fmt::Display for Unmodelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PodAffinity => "required pod affinity",
            Self::WideAntiAffinity => {
                "required pod anti-affinity by a topology other than the node, or by namespace labels"
            }
            Self::TopologySpread => "a topology spread constraint with DoNotSchedule",
            Self::PersistentVolume => "a persistent volume",
            Self::ResourceClaim => "a resource claim",
        })
    }
}

/// What happens to a pod whose node no longer matches its rules.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Enforcement {
    Evict,
    EvictIfReplaceable,
    /// The start of a value that means nothing.
    Unknown(Name),
}

impl Enforcement {
    pub const EVICT: &str = "RequiredDuringExecution";
    pub const EVICT_IF_REPLACEABLE: &str = "RequiredDuringExecutionIfReplaceable";
}

impl From<&str> for Enforcement {
    fn from(text: &str) -> Self {
        let word = bare(text);
        if word.eq_ignore_ascii_case(Self::EVICT) {
            Self::Evict
        } else if word.eq_ignore_ascii_case(Self::EVICT_IF_REPLACEABLE) {
            Self::EvictIfReplaceable
        } else {
            Self::Unknown(word[..word.floor_char_boundary(100)].into())
        }
    }
}
