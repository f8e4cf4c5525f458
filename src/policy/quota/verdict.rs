//! What becomes of a claim, and why. The words are Kotary's, which people's scripts match on.

use std::fmt;

use crate::model::{
    Name,
    quota::{Amount, Amounts, Both, ClaimError, ClaimPhase},
    scaling::Resource,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With what the quota becomes.
    Accepted(Amounts),
    Blocked {
        obstacle: Obstacle,
        resource: Resource,
        claimed: Amount,
        bound: Amount,
    },
    Invalid(ClaimError),
    NamespaceTerminating,
    /// By the claim of this name.
    Superseded(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The pods request more than the claim.
    Requests,
    /// A cluster in which no node counts is sick or new, and not full.
    NoWorkers,
    NamespaceLimit,
    /// The other namespaces leave too little.
    Room,
}

impl Verdict {
    pub fn phase(&self) -> ClaimPhase {
        match self {
            Self::Accepted(_) => ClaimPhase::Accepted,
            Self::Blocked {
                obstacle: Obstacle::Requests | Obstacle::NoWorkers,
                ..
            } => ClaimPhase::Pending,
            _ => ClaimPhase::Rejected,
        }
    }
}

/// A claim's `status.details`.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accepted(amounts) => {
                let Both { cpu, memory } = amounts.as_written();
                write!(f, "Granted {cpu} of CPU and {memory} of Memory")
            }
            Self::Blocked {
                obstacle,
                resource,
                claimed,
                bound,
            } => f.write_str(&obstacle.explain(*resource, *claimed, *bound)),
            Self::Invalid(error) => write!(f, "Invalid claim: {error}"),
            Self::NamespaceTerminating => f.write_str("The namespace is terminating"),
            Self::Superseded(newer) => write!(f, "Superseded by the newer claim {newer}"),
        }
    }
}

impl Obstacle {
    fn explain(self, resource: Resource, claimed: Amount, bound: Amount) -> String {
        let (name, request) = match resource {
            Resource::Cpu => ("CPU", "CPU request"),
            Resource::Memory => ("Memory", "request"),
        };
        let (exact, bound) = (claimed.as_written(resource), bound.readable(resource));
        match self {
            Self::Requests => format!(
                "Awaiting lower {name} consumption claiming {} but current total of {request} is {bound}",
                claimed.readable(resource)
            ),
            Self::NoWorkers => {
                format!("Awaiting {name} capacity claiming {exact} but no worker node is ready")
            }
            Self::NamespaceLimit => {
                format!("Exceeded {name} allocation limit claiming {exact} but limited to {bound}")
            }
            Self::Room => {
                format!("Not enough {name} claiming {exact} but {bound} currently available")
            }
        }
    }
}
