//! What the quota controller reads and writes.

use std::{collections::HashMap, sync::Arc};

use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::counters::Counters;
use crate::{
    cluster::{
        ControllerGate, EventRecorder, Mirror,
        quota::{QuotaClient, QuotaIndex, claim_reference},
    },
    model::{
        Name, Node, Pod, WallTime,
        quota::{Amounts, Claim},
    },
    policy::quota::requests,
};

pub struct QuotaController {
    pub quota: Arc<QuotaIndex>,
    pub nodes: Arc<Mirror<Node>>,
    pub pods: Arc<Mirror<Pod>>,
    pub client: Arc<dyn QuotaControllerClient>,
    pub gate: ControllerGate,
    /// Of the Lease that holds the reservations.
    pub lease_namespace: String,
    pub counters: Arc<Counters>,
}

pub trait QuotaControllerClient: QuotaClient + EventRecorder {}

impl<T: QuotaClient + EventRecorder> QuotaControllerClient for T {}

/// The namespaces in which a write has failed, and when. They are skipped for a while, so that they
/// hold up no other.
pub type FailedNamespaces = HashMap<Name, Instant>;

impl QuotaController {
    pub(super) fn should_process(&self, namespace: &str, failed: &FailedNamespaces) -> bool {
        let known = self.quota.namespaces.get(None, namespace);
        known.is_some_and(|it| !it.is_terminating) && !failed.contains_key(namespace)
    }

    pub(super) fn cached_requests(&self, namespace: &Name) -> Amounts {
        requests(
            self.pods.scan(Some(namespace.clone()), |_| true),
            WallTime::now(),
        )
    }

    pub(super) fn publish_claim_event(
        &self,
        claim: &Claim,
        kind: EventType,
        reason: &str,
        note: &str,
    ) {
        self.client
            .publish_event(claim_reference(claim), kind, reason, note);
    }
}
