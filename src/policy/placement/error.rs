//! Why a pod does not fit.

use std::{fmt, sync::Arc};

use super::{
    AffinityMismatch,
    ids::{DomainId, KeyId},
};
use crate::model::{Name, Taint};

/// Why a pod fits no node, present or future.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PreFilterError {
    /// Objects that it depends on cannot be read, for this reason.
    Unknown(Arc<str>),
    VolumeClaim(Name, ClaimProblem),
    ResourceClaim(Name, ClaimProblem),
    ResourceClaimNotCreated,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClaimProblem {
    Missing,
    Deleting,
    Lost,
    NotOwned,
    NotBound,
    MissingVolume(Name),
    MissingClass(Name),
    InUse,
}

/// Why a pod does not fit one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FitError<'a> {
    Cordoned,
    UntoleratedTaint(&'a Taint),
    NodeAffinity(AffinityMismatch<'a>),
    MissingFeature(&'a str),
    Insufficient(&'a str),
    HostPortInUse(u16),
    MissingTopologyLabel(&'a str),
    /// These three hold a topology key.
    PodAffinity(&'a str),
    PodAntiAffinity(&'a str),
    ExistingAntiAffinity(&'a str),
    MaxSkew(ExceededSkew<'a>),
    /// These hold a claim's name.
    VolumeInUse(&'a str),
    VolumeTopology(&'a str),
    NoVolume(&'a str),
    StorageCapacity(&'a str),
    AllocatedElsewhere(&'a str),
    /// These two hold a CSI driver's name.
    MissingCsiDriver(&'a str),
    AttachLimit(&'a str),
    /// Holds the name of a `DeviceClass`.
    InsufficientDevices(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExceededSkew<'a> {
    pub(super) topology_key: &'a str,
    pub(super) max_skew: u32,
    /// The place among the pod's spread constraints.
    pub(super) constraint: usize,
    pub(super) key: KeyId,
    pub(super) domain: DomainId,
}

impl PreFilterError {
    /// Its name in `explain -o json`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unknown(_) => "Unknown",
            Self::VolumeClaim(..) => "UnusableVolumeClaim",
            Self::ResourceClaim(..) | Self::ResourceClaimNotCreated => "UnusableResourceClaim",
        }
    }
}

impl FitError<'_> {
    /// Its name in `explain -o json`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Cordoned => "Cordoned",
            Self::UntoleratedTaint(_) => "UntoleratedTaint",
            Self::NodeAffinity(_) => "NodeAffinity",
            Self::MissingFeature(_) => "MissingNodeFeature",
            Self::Insufficient(_) => "InsufficientResource",
            Self::HostPortInUse(_) => "HostPortInUse",
            Self::MissingTopologyLabel(_) => "MissingTopologyLabel",
            Self::PodAffinity(_) => "PodAffinity",
            Self::PodAntiAffinity(_) => "PodAntiAffinity",
            Self::ExistingAntiAffinity(_) => "ExistingPodAntiAffinity",
            Self::MaxSkew(_) => "MaxSkew",
            Self::VolumeInUse(_) => "VolumeInUse",
            Self::VolumeTopology(_) => "VolumeTopology",
            Self::NoVolume(_) => "NoVolume",
            Self::StorageCapacity(_) => "StorageCapacity",
            Self::AllocatedElsewhere(_) => "DevicesAllocatedElsewhere",
            Self::MissingCsiDriver(_) => "MissingCSIDriver",
            Self::AttachLimit(_) => "AttachLimit",
            Self::InsufficientDevices(_) => "InsufficientDevices",
        }
    }
}

impl fmt::Display for PreFilterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(cause) => write!(f, "it depends on objects that are not known: {cause}"),
            Self::VolumeClaim(name, problem) => {
                write!(f, "its PersistentVolumeClaim {name} {problem}")
            }
            Self::ResourceClaim(name, problem) => write!(f, "its ResourceClaim {name} {problem}"),
            Self::ResourceClaimNotCreated => {
                f.write_str("a ResourceClaim has not been created from its template yet")
            }
        }
    }
}

/// Completes "the claim …".
impl fmt::Display for ClaimProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("does not exist"),
            Self::Deleting => f.write_str("is being deleted"),
            Self::Lost => f.write_str("has lost its volume"),
            Self::NotOwned => f.write_str("was not created for this pod"),
            Self::NotBound => f.write_str("is not bound, and does not wait for a first consumer"),
            Self::MissingVolume(name) => write!(f, "is bound to {name}, which does not exist"),
            Self::MissingClass(name) => write!(f, "names the class {name}, which does not exist"),
            Self::InUse => f.write_str("is in use by as many pods as it allows"),
        }
    }
}

/// Completes "the node …".
impl fmt::Display for FitError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cordoned => f.write_str("is cordoned"),
            Self::UntoleratedTaint(taint) => write!(f, "has the taint {taint}"),
            Self::NodeAffinity(mismatch) => write!(f, "does not match: {mismatch}"),
            Self::MissingFeature(feature) => write!(f, "does not declare the feature {feature}"),
            Self::Insufficient(resource) => write!(f, "has too little {resource}"),
            Self::HostPortInUse(port) => write!(f, "has the host port {port} in use"),
            Self::MissingTopologyLabel(key) => write!(f, "lacks the topology label {key}"),
            Self::PodAffinity(key) => {
                write!(f, "has no pod in its {key} that the pod affinity asks for")
            }
            Self::PodAntiAffinity(key) => {
                write!(
                    f,
                    "has a pod in its {key} that the pod anti-affinity rules out"
                )
            }
            Self::ExistingAntiAffinity(key) => {
                write!(
                    f,
                    "has a pod in its {key} whose anti-affinity rules this one out"
                )
            }
            Self::MaxSkew(ExceededSkew {
                topology_key,
                max_skew,
                ..
            }) => {
                write!(
                    f,
                    "would exceed maxSkew {max_skew} of the spread over {topology_key}"
                )
            }
            Self::VolumeInUse(claim) => {
                write!(
                    f,
                    "cannot use the ReadWriteOncePod claim {claim}, which another pod uses"
                )
            }
            Self::VolumeTopology(claim) => {
                write!(
                    f,
                    "is outside the topology of the volume of the claim {claim}"
                )
            }
            Self::NoVolume(claim) => {
                write!(
                    f,
                    "has no available volume for the claim {claim}, and cannot provision one"
                )
            }
            Self::StorageCapacity(claim) => {
                write!(f, "has too little storage capacity for the claim {claim}")
            }
            Self::AllocatedElsewhere(claim) => {
                write!(
                    f,
                    "cannot reach the devices that are allocated to the claim {claim}"
                )
            }
            Self::MissingCsiDriver(driver) => write!(f, "lacks the CSI driver {driver}"),
            Self::AttachLimit(driver) => write!(f, "can attach no more volumes of {driver}"),
            Self::InsufficientDevices(class) => {
                write!(f, "has too few free devices of the class {class}")
            }
        }
    }
}
