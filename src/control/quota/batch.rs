//! One batch over the open claims, which never grants the same capacity twice.
//!
//! 1. Read the reservations' Lease, and only then list the claims and quotas, from the API server.
//! 2. For each grant, write a reservation into that Lease. That fails if anyone else has made one
//!    since step 1, so the list and this batch's own grants are all that there is.
//! 3. Write the quota, conditional on the version that the reservation names.
//! 4. Delete the claim. If that is lost, the claim asks for what it has, and passes again.
//!
//! A leader that stops between 2 and 3 may still wake and write. Its successor finds the
//! reservation in step 1 and moves that quota to another version, or else counts the room as taken.

use std::sync::Arc;

use kube::runtime::events::EventType;
use tokio::time::Instant;
use tracing::{info, warn};

use super::context::{FailedNamespaces, QuotaController, QuotaControllerClient};
use crate::{
    cluster::{RequestError, quota::ReservationLease},
    model::{
        Name, WallTime,
        quota::{Amounts, ClaimPhase, PerResource, Quota, QuotaClaim, QuotaConfig},
    },
    policy::quota::{
        ClaimDecision, NamespaceAwaitingDefault, QueuedClaim, QuotaAccounting, Reservations,
        namespaces_awaiting_default, queue_undecided_claims, sum_pod_requests,
    },
};

/// Each pod that is admitted gives its quota a new version.
const QUOTA_WRITE_TRIES: usize = 5;

pub struct ClaimBatch<'a> {
    controller: &'a QuotaController,
    client: &'a dyn QuotaControllerClient,
    failed: &'a mut FailedNamespaces,
    lease: ReservationLease,
    reservations: Reservations,
    accounting: QuotaAccounting,
}

#[derive(Debug, thiserror::Error)]
#[error("the quota keeps changing")]
struct TooManyQuotaConflicts;

/// Why a claim was not processed to its end.
enum ClaimFailure {
    /// Another has written the Lease, this replica no longer leads, or what was read is outdated.
    AbortsPass(RequestError),
    /// A write in the claim's namespace failed.
    InNamespace(RequestError),
}

/// Fails with an error that ends the batch, and returns one that costs only its namespace.
fn namespace_error(result: Result<(), ClaimFailure>) -> Result<Option<RequestError>, RequestError> {
    match result {
        Ok(()) => Ok(None),
        Err(
            ClaimFailure::AbortsPass(error)
            | ClaimFailure::InNamespace(error @ RequestError::Conflict),
        ) => Err(error),
        Err(ClaimFailure::InNamespace(error)) => Ok(Some(error)),
    }
}

impl<'a> ClaimBatch<'a> {
    pub async fn run(
        controller: &'a QuotaController,
        failed: &'a mut FailedNamespaces,
        config: &QuotaConfig,
    ) -> Result<(), RequestError> {
        let (mut batch, claims) = Self::load(controller, failed, config).await?;
        for step in queue_undecided_claims(&claims, &batch.accounting) {
            let namespace = &step.claim.namespace;
            if !controller.should_process(namespace, batch.failed) {
                continue;
            }
            if let Some(error) = namespace_error(batch.process_claim(&step).await)? {
                batch.handle_failed_claim(&step, &error).await?;
            }
        }
        let namespaces = controller.quota.namespaces.scan(None, |_| true);
        for awaiting in namespaces_awaiting_default(namespaces, &claims, &batch.accounting) {
            if !controller.should_process(&awaiting.namespace, batch.failed) {
                continue;
            }
            if let Some(error) = namespace_error(batch.ensure_default_quota(&awaiting).await)? {
                warn!(namespace = %awaiting.namespace, error = error.to_string(), "cannot give a namespace its first quota");
                batch.postpone_namespace(awaiting.namespace);
            }
        }
        Ok(())
    }

    async fn load(
        controller: &'a QuotaController,
        failed: &'a mut FailedNamespaces,
        config: &QuotaConfig,
    ) -> Result<(Self, Vec<Arc<QuotaClaim>>), RequestError> {
        let client = &*controller.client;
        let lease = client
            .get_reservation_lease(&controller.lease_namespace)
            .await?;
        let mut reservations: Reservations = lease.reservations()?;
        // Claims first: one that is gone from this list has its quota in the next.
        let claims = client.list_claims().await?;
        let mut quotas = client.list_quotas().await?;
        reservations.retain_not_yet_applied(quotas.iter().map(|it| &**it));
        if reservations != Reservations::default() {
            for (namespace, version) in reservations.quota_versions() {
                controller.gate.ensure_may_write()?;
                match client.bump_quota_resource_version(namespace, version).await {
                    Ok(()) | Err(RequestError::Conflict) => {}
                    Err(error) => {
                        warn!(%namespace, error = error.to_string(), "cannot update a ResourceQuota, so the capacity reserved for it is not released");
                    }
                }
            }
            quotas = client.list_quotas().await?;
            reservations.retain_not_yet_applied(quotas.iter().map(|it| &**it));
        }
        let nodes = controller.nodes.scan(None, |_| true);
        let mut accounting = QuotaAccounting::new(config, nodes, quotas);
        reservations.apply_to(&mut accounting);
        let batch = Self {
            controller,
            client,
            failed,
            lease,
            reservations,
            accounting,
        };
        Ok((batch, claims))
    }

    async fn process_claim(&mut self, step: &QueuedClaim) -> Result<(), ClaimFailure> {
        let (claim, namespace) = (&*step.claim, &step.claim.namespace);
        let cached = self.controller.cached_requests(namespace);
        let mut verdict = step.decide(&self.accounting, cached);
        // The watch may not show the newest pods yet, and an acceptance is final.
        if matches!(verdict, Some(ClaimDecision::Accepted(it)) if self.accounting.would_lower_limit(namespace, it))
        {
            let pods = self.client.list_pods(namespace).await;
            let pods = pods.map_err(ClaimFailure::InNamespace)?;
            verdict = step.decide(&self.accounting, sum_pod_requests(pods, WallTime::now()));
        }
        if let Some(ClaimDecision::Accepted(amounts)) = verdict {
            self.grant(namespace, amounts).await?;
        }
        self.controller
            .gate
            .ensure_may_write()
            .map_err(ClaimFailure::AbortsPass)?;
        let concluded = match &verdict {
            Some(verdict) => self.record_verdict(claim, verdict).await,
            None => self.client.delete_claim(claim).await,
        };
        match concluded {
            // The claim has been edited, and is a new arrival.
            Err(RequestError::Conflict) if step.newer_claim.is_none() => Ok(()),
            other => other.map_err(ClaimFailure::InNamespace),
        }
    }

    async fn grant(&mut self, namespace: &Name, amounts: Amounts) -> Result<(), ClaimFailure> {
        let before = self.accounting.managed_limits(namespace);
        if self.accounting.granted_limits(namespace) == amounts.to_optional() {
            return Ok(());
        }
        for _ in 0..QUOTA_WRITE_TRIES {
            self.controller
                .gate
                .ensure_may_write()
                .map_err(ClaimFailure::AbortsPass)?;
            let quota = self.client.get_or_create_managed_quota(namespace).await;
            let quota = quota.map_err(ClaimFailure::InNamespace)?;
            if quota.record.hard != before {
                return Err(ClaimFailure::AbortsPass(RequestError::Conflict));
            }
            self.reservations.add(&quota.record, amounts);
            self.store_reservations()
                .await
                .map_err(ClaimFailure::AbortsPass)?;
            match self.client.set_limits(&quota, amounts).await {
                Ok(()) => {
                    self.reservations.remove(namespace);
                    self.accounting.record_grant(namespace, amounts);
                    return Ok(());
                }
                Err(RequestError::Conflict) => {}
                Err(error) => {
                    self.cancel_failed_write(&quota.record).await;
                    return Err(ClaimFailure::InNamespace(error));
                }
            }
        }
        let error = RequestError::other(TooManyQuotaConflicts);
        Err(ClaimFailure::InNamespace(error))
    }

    /// A write that failed, by a timeout for one, may still land.
    async fn cancel_failed_write(&mut self, quota: &Quota) {
        let bumped = self
            .client
            .bump_quota_resource_version(&quota.namespace, &quota.resource_version);
        if bumped.await.is_ok() {
            self.reservations.remove(&quota.namespace);
        } else {
            self.reservations.apply_to(&mut self.accounting);
            self.postpone_namespace(quota.namespace.clone());
        }
    }

    /// Shows the verdict on the claim, and reports it if it is a new one.
    async fn record_verdict(
        &self,
        claim: &QuotaClaim,
        verdict: &ClaimDecision,
    ) -> Result<(), RequestError> {
        let (phase, details) = (verdict.phase(), verdict.to_string());
        if phase == ClaimPhase::Accepted && !claim.has_keep_annotation {
            self.client.delete_claim(claim).await?;
        } else if claim.decision != Some((phase, details.clone())) {
            self.client.set_claim_status(claim, phase, &details).await?;
        }
        if phase == ClaimPhase::Pending && claim.phase() == Some(phase) {
            return Ok(());
        }
        let kind = match phase {
            ClaimPhase::Accepted => EventType::Normal,
            ClaimPhase::Pending | ClaimPhase::Rejected => EventType::Warning,
        };
        self.controller
            .publish_claim_event(claim, kind, phase.name(), &details);
        self.controller.counters.count_claim(phase);
        info!(namespace = %claim.namespace, claim = %claim.name, details, "{}", phase.name());
        Ok(())
    }

    /// A claim that cannot be carried out gives way to a newer one, or is tried again later.
    async fn handle_failed_claim(
        &mut self,
        step: &QueuedClaim,
        error: &RequestError,
    ) -> Result<(), RequestError> {
        let (claim, error) = (&*step.claim, error.to_string());
        warn!(namespace = %claim.namespace, claim = %claim.name, error, "cannot apply a claim");
        self.controller
            .publish_claim_event(claim, EventType::Warning, "FailedClaim", &error);
        self.controller.gate.ensure_may_write()?;
        if let Some(newer) = step.newer_claim.clone()
            && (self
                .record_verdict(claim, &ClaimDecision::Superseded(newer))
                .await)
                .is_ok()
        {
            return Ok(());
        }
        self.postpone_namespace(claim.namespace.clone());
        Ok(())
    }

    /// Leaves the namespace with a default claim to decide, with the default, or else with a
    /// provisional quota.
    async fn ensure_default_quota(
        &mut self,
        awaiting: &NamespaceAwaitingDefault,
    ) -> Result<(), ClaimFailure> {
        let namespace = &awaiting.namespace;
        if !awaiting.has_claim && self.create_default_claim(namespace).await? {
            return Ok(());
        }
        let cached = self.controller.cached_requests(namespace);
        let may_fit = self
            .accounting
            .decide_default_claim(namespace, cached)
            .phase()
            == ClaimPhase::Accepted;
        if self.accounting.has_provisional_limit(namespace) && !may_fit {
            return Ok(());
        }
        let pods = self.client.list_pods(namespace).await;
        let requests = sum_pod_requests(pods.map_err(ClaimFailure::InNamespace)?, WallTime::now());
        match self.accounting.decide_default_claim(namespace, requests) {
            ClaimDecision::Accepted(amounts) => {
                self.grant(namespace, amounts).await?;
                info!(%namespace, "granted the default quota");
                self.controller.counters.count_claim(ClaimPhase::Accepted);
                Ok(())
            }
            _ if self.accounting.has_provisional_limit(namespace) => Ok(()),
            verdict => {
                self.write_provisional_quota(namespace, requests, &verdict)
                    .await
            }
        }
    }

    /// Whether there is a default claim now.
    async fn create_default_claim(&mut self, namespace: &Name) -> Result<bool, ClaimFailure> {
        self.controller
            .gate
            .ensure_may_write()
            .map_err(ClaimFailure::AbortsPass)?;
        let (amounts, counters) = (
            self.accounting.config.default_claim,
            &self.controller.counters,
        );
        match self.client.create_default_claim(namespace, amounts).await {
            Ok(()) => counters.count_default_claim(true),
            Err(RequestError::Conflict) => {}
            Err(error) => {
                warn!(%namespace, error = error.to_string(), "cannot create the default claim");
                counters.count_default_claim(false);
                self.postpone_namespace(namespace.clone());
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The pods have this room already, so it needs no reservation.
    async fn write_provisional_quota(
        &mut self,
        namespace: &Name,
        requests: Amounts,
        default: &ClaimDecision,
    ) -> Result<(), ClaimFailure> {
        self.controller
            .gate
            .ensure_may_write()
            .map_err(ClaimFailure::AbortsPass)?;
        let quota = self.client.get_or_create_managed_quota(namespace).await;
        let quota = quota.map_err(ClaimFailure::InNamespace)?;
        if !quota.record.hard.is_empty() {
            return Err(ClaimFailure::AbortsPass(RequestError::Conflict));
        }
        let written = self.client.set_provisional_limits(&quota, requests).await;
        written.map_err(ClaimFailure::InNamespace)?;
        self.accounting
            .record_provisional_limit(namespace, requests);
        let PerResource { cpu, memory } = requests.format_lossless();
        let note = format!(
            "Limited to what the pods request now, {cpu} of CPU and {memory} of memory, until the \
             default fits or a claim is granted. The default claim: {default}"
        );
        info!(%namespace, note, "wrote a provisional quota");
        self.client.publish_event(
            quota.reference,
            EventType::Warning,
            "ProvisionalQuota",
            &note,
        );
        Ok(())
    }

    fn postpone_namespace(&mut self, namespace: Name) {
        self.failed.insert(namespace, Instant::now());
    }

    async fn store_reservations(&mut self) -> Result<(), RequestError> {
        let (namespace, lease) = (
            &self.controller.lease_namespace,
            self.lease.with_reservations(&self.reservations)?,
        );
        self.lease = self
            .client
            .replace_reservation_lease(namespace, &lease)
            .await?;
        Ok(())
    }
}
