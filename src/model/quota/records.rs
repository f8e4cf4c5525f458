//! What Plimsoll keeps of a `ResourceQuota` and of a Namespace.

use super::{Amounts, Both, SomeAmounts};
use crate::model::{Labels, Name};

/// The quota that claims write.
pub const MANAGED_QUOTA: &str = "managed-quota";
/// The Lease in which grants are reserved.
pub const LEDGER: &str = "plimsoll-quota";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    pub namespace: Name,
    pub name: Name,
    /// Empty in the index, whose quotas no write may rest on.
    pub resource_version: String,
    /// The limits on requests in `spec.hard`: of `cpu` and `requests.cpu`, the smaller.
    pub hard: SomeAmounts,
    pub max_pods: Option<u64>,
    /// Whether it covers only some of the pods.
    pub is_scoped: bool,
    /// It only holds a namespace to its pods' requests, until a claim is granted.
    pub is_provisional: bool,
}

impl Quota {
    /// The annotation of a provisional quota.
    pub const PROVISIONAL: &str = "plimsoll.dev/provisional-limits";

    /// Its value. It repeats the limits, so that whoever changes those makes the quota a final one.
    pub fn provisional_value(hard: Amounts) -> String {
        let Both { cpu, memory } = hard.exact();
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
}

impl Namespace {
    /// Whether it gets the default claim.
    pub fn is_labelled(&self) -> bool {
        self.labels.get("quota") == Some("managed")
    }
}
