//! The cached fields of a `ResourceQuota` and of a Namespace.

use super::{Amounts, OptionalAmounts, PerResource};
use crate::model::{Labels, Name};

/// The name of the `ResourceQuota` that accepted claims are written to.
pub const MANAGED_QUOTA: &str = "managed-quota";
pub const RESERVATIONS_LEASE: &str = "plimsoll-quota";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    pub namespace: Name,
    pub name: Name,
    /// Empty in the cache, because no write may be based on a cached quota.
    pub resource_version: String,
    /// The limits on requests in `spec.hard`. If `cpu` and `requests.cpu` are both set, the smaller.
    pub hard: OptionalAmounts,
    pub max_pods: Option<u64>,
    /// Whether it covers only some of the pods.
    pub is_scoped: bool,
    /// It limits a namespace to its pods' current requests, until a claim is granted.
    pub is_provisional: bool,
}

impl Quota {
    /// The annotation of a provisional quota.
    pub const PROVISIONAL: &str = "plimsoll.dev/provisional-limits";

    /// The value repeats the limits, so that an edit of the limits makes the quota final.
    pub fn provisional_annotation_value(hard: Amounts) -> String {
        let PerResource { cpu, memory } = hard.format_exact();
        format!("cpu={cpu},memory={memory}")
    }

    pub fn is_managed(&self) -> bool {
        *self.name == *MANAGED_QUOTA
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub name: Name,
    pub labels: Labels,
    pub is_terminating: bool,
    /// The value of `plimsoll.dev/accelerate`.
    pub accelerate: Option<Name>,
}

impl Namespace {
    /// Such a namespace gets the default claim.
    pub fn has_managed_label(&self) -> bool {
        self.labels.get("quota") == Some("managed")
    }
}
