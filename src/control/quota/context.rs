//! What the quota controller reads and writes.

use std::{collections::HashMap, sync::Arc};

use kube::runtime::events::EventType;
use tokio::time::Instant;

use super::counters::ClaimCounters;
use crate::{
    cluster::{
        Cache, ControllerGate, EventRecorder,
        quota::{QuotaCache, QuotaClient, claim_reference},
    },
    model::{
        Name, Node, Pod, WallTime,
        quota::{Amounts, QuotaClaim},
    },
    policy::quota::sum_pod_requests,
};

pub struct QuotaController {
    pub quota: Arc<QuotaCache>,
    pub nodes: Arc<Cache<Node>>,
    pub pods: Arc<Cache<Pod>>,
    pub client: Arc<dyn QuotaControllerClient>,
    pub gate: ControllerGate,
    /// Of the Lease that holds the reservations.
    pub lease_namespace: String,
    pub counters: Arc<ClaimCounters>,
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
        sum_pod_requests(
            self.pods.scan(Some(namespace.clone()), |_| true),
            WallTime::now(),
        )
    }

    pub(super) fn publish_claim_event(
        &self,
        claim: &QuotaClaim,
        kind: EventType,
        reason: &str,
        note: &str,
    ) {
        self.client
            .publish_event(claim_reference(claim), kind, reason, note);
    }
}
