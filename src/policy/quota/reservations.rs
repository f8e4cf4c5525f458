//! Capacity that is reserved for quota writes that may be in flight.
//!
//! Each such write is conditional on one resource version of the quota. Once the quota has another,
//! the write has succeeded or never will, and the reservation expires.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::QuotaAccounting;
use crate::model::{
    Name,
    quota::{Amounts, PerResource, Quota},
};

/// The key is the namespace. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservations(BTreeMap<Name, Reservation>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reservation {
    quota_version: String,
    amounts: Amounts,
}

impl Reservations {
    /// `quotas` must have been read after the reservations were.
    pub fn retain_not_yet_applied<'a>(&mut self, quotas: impl IntoIterator<Item = &'a Quota>) {
        let managed = quotas.into_iter().filter(|it| it.is_managed());
        let live = managed.filter_map(|quota| {
            let (namespace, it) = self.0.remove_entry(&quota.namespace)?;
            (it.quota_version == quota.resource_version).then_some((namespace, it))
        });
        self.0 = live.collect();
    }

    /// If two writes are based on one version, either may succeed, so the larger amounts are kept.
    pub fn add(&mut self, quota: &Quota, amounts: Amounts) {
        let rival = (self.0.remove(&quota.namespace))
            .filter(|it| it.quota_version == quota.resource_version)
            .map_or(amounts, |it| it.amounts);
        let reservation = Reservation {
            quota_version: quota.resource_version.clone(),
            amounts: PerResource::from_fn(|it| amounts[it].max(rival[it])),
        };
        self.0.insert(quota.namespace.clone(), reservation);
    }

    /// Call this when the namespace's quota is known to have a newer version.
    pub fn remove(&mut self, namespace: &str) {
        self.0.remove(namespace);
    }

    pub fn quota_versions(&self) -> impl Iterator<Item = (&Name, &str)> {
        (self.0.iter()).map(|(namespace, it)| (namespace, &*it.quota_version))
    }

    pub fn apply_to(&self, accounting: &mut QuotaAccounting) {
        for (namespace, reservation) in &self.0 {
            accounting.record_in_flight(namespace, reservation.amounts);
        }
    }
}
