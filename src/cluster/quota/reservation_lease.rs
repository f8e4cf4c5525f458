//! The one object through which every grant passes, by compare-and-swap.
//!
//! It is a Lease, since RBAC can limit the creation of one to a single name. Nobody holds it.

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::ResourceExt;
use serde::{Serialize, de::DeserializeOwned};

use crate::{cluster::RequestError, model::quota::RESERVATIONS_LEASE};

const ANNOTATION: &str = "plimsoll.dev/reservations";

/// As it was last read or written.
#[derive(Clone, Default)]
pub struct ReservationLease(pub(super) Lease);

#[derive(Debug, thiserror::Error)]
#[error("the Lease {RESERVATIONS_LEASE} is damaged; delete it")]
struct InvalidReservationLease(#[source] serde_json::Error);

impl ReservationLease {
    pub fn reservations<T: DeserializeOwned + Default>(&self) -> Result<T, RequestError> {
        let Some(text) = self.0.annotations().get(ANNOTATION) else {
            return Ok(T::default());
        };
        serde_json::from_str(text)
            .map_err(|error| RequestError::other(InvalidReservationLease(error)))
    }

    pub fn with_reservations(&self, reservations: &impl Serialize) -> Result<Self, RequestError> {
        let text = serde_json::to_string(reservations).map_err(RequestError::other)?;
        let mut lease = self.0.clone();
        lease.metadata.name = Some(RESERVATIONS_LEASE.into());
        lease.annotations_mut().insert(ANNOTATION.into(), text);
        // A write that changed nothing would keep the version.
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        Ok(Self(lease))
    }
}
