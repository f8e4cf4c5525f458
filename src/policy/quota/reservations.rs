//! Room that is spoken for by a write of a quota that may be under way.
//!
//! Each such write is conditional on one version of the quota. Once the quota has another, the
//! write has landed or never will, and the reservation is void.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Book;
use crate::model::{
    Name,
    quota::{Amounts, Both, Quota},
};

/// By namespace. This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservations(BTreeMap<Name, Reservation>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reservation {
    quota_version: String,
    amounts: Amounts,
}

impl Reservations {
    /// Drops the void ones. `quotas` must have been read after the reservations were.
    pub fn retain_live<'a>(&mut self, quotas: impl IntoIterator<Item = &'a Quota>) {
        let managed = quotas.into_iter().filter(|it| it.is_managed());
        let live = managed.filter_map(|quota| {
            let (namespace, it) = self.0.remove_entry(&quota.namespace)?;
            (it.quota_version == quota.resource_version).then_some((namespace, it))
        });
        self.0 = live.collect();
    }

    /// Of two writes from one version, either may be the one that lands.
    pub fn add(&mut self, quota: &Quota, amounts: Amounts) {
        let rival = (self.0.remove(&quota.namespace))
            .filter(|it| it.quota_version == quota.resource_version)
            .map_or(amounts, |it| it.amounts);
        let reservation = Reservation {
            quota_version: quota.resource_version.clone(),
            amounts: Both::from_fn(|it| amounts[it].max(rival[it])),
        };
        self.0.insert(quota.namespace.clone(), reservation);
    }

    /// For when the namespace's quota is known to have moved on.
    pub fn remove(&mut self, namespace: &str) {
        self.0.remove(namespace);
    }

    /// Each namespace, with the version of its quota.
    pub fn versions(&self) -> impl Iterator<Item = (&Name, &str)> {
        (self.0.iter()).map(|(namespace, it)| (namespace, &*it.quota_version))
    }

    pub fn charge_to(&self, book: &mut Book) {
        for (namespace, reservation) in &self.0 {
            book.promise(namespace, reservation.amounts);
        }
    }
}
