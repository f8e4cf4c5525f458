//! The one object through which every grant passes, by compare-and-swap.
//!
//! It is a Lease, since RBAC can limit the creation of one to a single name. Nobody holds it.

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, ResourceExt, api::PostParams};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    cluster::{CallError, call},
    model::quota::LEDGER,
};

const ANNOTATION: &str = "plimsoll.dev/reservations";

/// The Lease as it was last read or written.
pub struct Ledger {
    api: Api<Lease>,
    lease: Lease,
}

impl Ledger {
    pub async fn read(client: Client, namespace: &str) -> Result<Self, CallError> {
        let api = Api::<Lease>::namespaced(client, namespace);
        let mut lease = call(api.get_opt(LEDGER)).await?.unwrap_or_default();
        lease.metadata.name = Some(LEDGER.into());
        Ok(Self { api, lease })
    }

    pub fn entries<T: DeserializeOwned + Default>(&self) -> Result<T, CallError> {
        let Some(text) = self.lease.annotations().get(ANNOTATION) else {
            return Ok(T::default());
        };
        serde_json::from_str(text).map_err(|error| {
            CallError::Failed(format!("the Lease {LEDGER} is damaged; delete it: {error}"))
        })
    }

    /// Fails if anyone else has written since.
    pub async fn swap(&mut self, entries: &impl Serialize) -> Result<(), CallError> {
        let text = serde_json::to_string(entries);
        let text = text.map_err(|error| CallError::Failed(error.to_string()))?;
        let mut lease = self.lease.clone();
        lease.annotations_mut().insert(ANNOTATION.into(), text);
        // A write that changed nothing would keep the version.
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        // Without a resourceVersion, this can only create.
        self.lease = call(self.api.replace(LEDGER, &PostParams::default(), &lease)).await?;
        Ok(())
    }
}
