//! The decision on a claim, and its reason. The messages are Kotary's, which users' scripts match.

use std::fmt;

use crate::model::{
    Name,
    quota::{Amount, Amounts, ClaimPhase, ClaimSpecError, PerResource},
    scaling::ResourceName,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimDecision {
    /// Holds the quota's new limits.
    Accepted(Amounts),
    Blocked {
        obstacle: ClaimBlocker,
        resource: ResourceName,
        claimed: Amount,
        bound: Amount,
    },
    Invalid(ClaimSpecError),
    NamespaceTerminating,
    /// Holds the name of the newer claim.
    Superseded(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimBlocker {
    /// The pods request more than the claim.
    PodRequests,
    /// A cluster with no schedulable worker is unhealthy or new, and not full, so the claim waits.
    NoWorkers,
    NamespaceLimit,
    /// The other namespaces leave too little.
    ClusterCapacity,
}

impl ClaimDecision {
    pub fn phase(&self) -> ClaimPhase {
        match self {
            Self::Accepted(_) => ClaimPhase::Accepted,
            Self::Blocked {
                obstacle: ClaimBlocker::PodRequests | ClaimBlocker::NoWorkers,
                ..
            } => ClaimPhase::Pending,
            _ => ClaimPhase::Rejected,
        }
    }
}

/// A claim's `status.details`.
impl fmt::Display for ClaimDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accepted(amounts) => {
                let PerResource { cpu, memory } = amounts.format_lossless();
                write!(f, "Granted {cpu} of CPU and {memory} of Memory")
            }
            Self::Blocked {
                obstacle,
                resource,
                claimed,
                bound,
            } => f.write_str(&obstacle.status_message(*resource, *claimed, *bound)),
            Self::Invalid(error) => write!(f, "Invalid claim: {error}"),
            Self::NamespaceTerminating => f.write_str("The namespace is terminating"),
            Self::Superseded(newer) => write!(f, "Superseded by the newer claim {newer}"),
        }
    }
}

impl ClaimBlocker {
    fn status_message(self, resource: ResourceName, claimed: Amount, bound: Amount) -> String {
        let (name, request) = match resource {
            ResourceName::Cpu => ("CPU", "CPU request"),
            ResourceName::Memory => ("Memory", "request"),
        };
        let (exact, bound) = (
            claimed.format_lossless(resource),
            bound.format_rounded(resource),
        );
        match self {
            Self::PodRequests => format!(
                "Awaiting lower {name} consumption claiming {} but current total of {request} is {bound}",
                claimed.format_rounded(resource)
            ),
            Self::NoWorkers => {
                format!("Awaiting {name} capacity claiming {exact} but no worker node is ready")
            }
            Self::NamespaceLimit => {
                format!("Exceeded {name} allocation limit claiming {exact} but limited to {bound}")
            }
            Self::ClusterCapacity => {
                format!("Not enough {name} claiming {exact} but {bound} currently available")
            }
        }
    }
}
