//! One pass over the open claims, which never grants the same room twice.
//!
//! 1. Read the reservations' Lease, and only then list the claims and quotas, from the API server.
//! 2. For each grant, write a reservation into that Lease. That fails if anyone else has made one
//!    since step 1, so the list and this pass's own grants are all that there is.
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
    cluster::{CallError, quota::ReservationLease},
    model::{
        Name, WallTime,
        quota::{Amounts, Both, Claim, ClaimPhase, Config, Quota},
    },
    policy::quota::{
        AwaitingDefault, Book, Reservations, Step, Verdict, awaiting_default, queue, requests,
    },
};

/// Each pod that is admitted gives its quota a new version.
const QUOTA_WRITE_TRIES: usize = 5;

pub struct ClaimPass<'a> {
    controller: &'a QuotaController,
    client: &'a dyn QuotaControllerClient,
    failed: &'a mut FailedNamespaces,
    lease: ReservationLease,
    reservations: Reservations,
    book: Book,
}

#[derive(Debug, thiserror::Error)]
#[error("the quota keeps changing")]
struct QuotaKeepsChanging;

/// Why a claim was not processed to its end.
enum ClaimFailure {
    /// Another has written the Lease, this replica no longer leads, or what was read is outdated.
    AbortsPass(CallError),
    /// A write in the claim's namespace failed.
    InNamespace(CallError),
}

/// Fails with an error that ends the pass, and returns one that costs only its namespace.
fn namespace_error(result: Result<(), ClaimFailure>) -> Result<Option<CallError>, CallError> {
    match result {
        Ok(()) => Ok(None),
        Err(
            ClaimFailure::AbortsPass(error)
            | ClaimFailure::InNamespace(error @ CallError::Conflict),
        ) => Err(error),
        Err(ClaimFailure::InNamespace(error)) => Ok(Some(error)),
    }
}

impl<'a> ClaimPass<'a> {
    pub async fn run(
        controller: &'a QuotaController,
        failed: &'a mut FailedNamespaces,
        config: &Config,
    ) -> Result<(), CallError> {
        let (mut pass, claims) = Self::begin(controller, failed, config).await?;
        for step in queue(&claims, &pass.book) {
            let namespace = &step.claim.namespace;
            if !controller.should_process(namespace, pass.failed) {
                continue;
            }
            if let Some(error) = namespace_error(pass.process_claim(&step).await)? {
                pass.handle_failed_claim(&step, &error).await?;
            }
        }
        let namespaces = controller.quota.namespaces.scan(None, |_| true);
        for awaiting in awaiting_default(namespaces, &claims, &pass.book) {
            if !controller.should_process(&awaiting.namespace, pass.failed) {
                continue;
            }
            if let Some(error) = namespace_error(pass.ensure_default_quota(&awaiting).await)? {
                warn!(namespace = %awaiting.namespace, error = error.to_string(), "cannot give a namespace its first quota");
                pass.skip_for_now(awaiting.namespace);
            }
        }
        Ok(())
    }

    async fn begin(
        controller: &'a QuotaController,
        failed: &'a mut FailedNamespaces,
        config: &Config,
    ) -> Result<(Self, Vec<Arc<Claim>>), CallError> {
        let client = &*controller.client;
        let lease = client
            .get_reservation_lease(&controller.lease_namespace)
            .await?;
        let mut reservations: Reservations = lease.reservations()?;
        // Claims first: one that is gone from this list has its quota in the next.
        let claims = client.list_claims().await?;
        let mut quotas = client.list_quotas().await?;
        reservations.retain_live(quotas.iter().map(|it| &**it));
        if reservations != Reservations::default() {
            for (namespace, version) in reservations.versions() {
                controller.gate.ensure_may_write()?;
                match client.fence_quota(namespace, version).await {
                    Ok(()) | Err(CallError::Conflict) => {}
                    Err(error) => {
                        warn!(%namespace, error = error.to_string(), "room stays reserved for a quota")
                    }
                }
            }
            quotas = client.list_quotas().await?;
            reservations.retain_live(quotas.iter().map(|it| &**it));
        }
        let nodes = controller.nodes.scan(None, |_| true);
        let mut book = Book::new(config, nodes, quotas);
        reservations.charge_to(&mut book);
        let pass = Self {
            controller,
            client,
            failed,
            lease,
            reservations,
            book,
        };
        Ok((pass, claims))
    }

    async fn process_claim(&mut self, step: &Step) -> Result<(), ClaimFailure> {
        let (claim, namespace) = (&*step.claim, &step.claim.namespace);
        let cached = self.controller.cached_requests(namespace);
        let mut verdict = step.verdict(&self.book, cached);
        // The watch may not show the newest pods yet, and an acceptance is final.
        if matches!(verdict, Some(Verdict::Accepted(it)) if self.book.tightens(namespace, it)) {
            let pods = self.client.list_pods(namespace).await;
            let pods = pods.map_err(ClaimFailure::InNamespace)?;
            verdict = step.verdict(&self.book, requests(pods, WallTime::now()));
        }
        if let Some(Verdict::Accepted(amounts)) = verdict {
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
            Err(CallError::Conflict) if step.newer.is_none() => Ok(()),
            other => other.map_err(ClaimFailure::InNamespace),
        }
    }

    async fn grant(&mut self, namespace: &Name, amounts: Amounts) -> Result<(), ClaimFailure> {
        let before = self.book.managed(namespace);
        if self.book.granted(namespace) == amounts.some() {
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
                return Err(ClaimFailure::AbortsPass(CallError::Conflict));
            }
            self.reservations.add(&quota.record, amounts);
            self.store_reservations()
                .await
                .map_err(ClaimFailure::AbortsPass)?;
            match self.client.set_limits(&quota, amounts).await {
                Ok(()) => {
                    self.reservations.remove(namespace);
                    self.book.grant(namespace, amounts);
                    return Ok(());
                }
                Err(CallError::Conflict) => {}
                Err(error) => {
                    self.cancel_failed_write(&quota.record).await;
                    return Err(ClaimFailure::InNamespace(error));
                }
            }
        }
        let error = CallError::other(QuotaKeepsChanging);
        Err(ClaimFailure::InNamespace(error))
    }

    /// A write that failed, by a timeout for one, may still land.
    async fn cancel_failed_write(&mut self, quota: &Quota) {
        let fenced = self
            .client
            .fence_quota(&quota.namespace, &quota.resource_version);
        if fenced.await.is_ok() {
            self.reservations.remove(&quota.namespace);
        } else {
            self.reservations.charge_to(&mut self.book);
            self.skip_for_now(quota.namespace.clone());
        }
    }

    /// Shows the verdict on the claim, and reports it if it is a new one.
    async fn record_verdict(&self, claim: &Claim, verdict: &Verdict) -> Result<(), CallError> {
        let (phase, details) = (verdict.phase(), verdict.to_string());
        if phase == ClaimPhase::Accepted && !claim.is_kept {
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
        step: &Step,
        error: &CallError,
    ) -> Result<(), CallError> {
        let (claim, error) = (&*step.claim, error.to_string());
        warn!(namespace = %claim.namespace, claim = %claim.name, error, "cannot carry out a claim");
        self.controller
            .publish_claim_event(claim, EventType::Warning, "FailedClaim", &error);
        self.controller.gate.ensure_may_write()?;
        if let Some(newer) = step.newer.clone()
            && (self
                .record_verdict(claim, &Verdict::Superseded(newer))
                .await)
                .is_ok()
        {
            return Ok(());
        }
        self.skip_for_now(claim.namespace.clone());
        Ok(())
    }

    /// Leaves the namespace with a default claim to decide, with the default, or else with a
    /// provisional quota.
    async fn ensure_default_quota(
        &mut self,
        awaiting: &AwaitingDefault,
    ) -> Result<(), ClaimFailure> {
        let namespace = &awaiting.namespace;
        if !awaiting.has_claim && self.create_default_claim(namespace).await? {
            return Ok(());
        }
        let cached = self.controller.cached_requests(namespace);
        let may_fit = self.book.decide_default(namespace, cached).phase() == ClaimPhase::Accepted;
        if self.book.is_provisional(namespace) && !may_fit {
            return Ok(());
        }
        let pods = self.client.list_pods(namespace).await;
        let requests = requests(pods.map_err(ClaimFailure::InNamespace)?, WallTime::now());
        match self.book.decide_default(namespace, requests) {
            Verdict::Accepted(amounts) => {
                self.grant(namespace, amounts).await?;
                info!(%namespace, "granted the default quota");
                self.controller.counters.count_claim(ClaimPhase::Accepted);
                Ok(())
            }
            _ if self.book.is_provisional(namespace) => Ok(()),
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
        let (amounts, counters) = (self.book.config.default_claim, &self.controller.counters);
        match self.client.create_default_claim(namespace, amounts).await {
            Ok(()) => counters.count_default_claim(true),
            Err(CallError::Conflict) => {}
            Err(error) => {
                warn!(%namespace, error = error.to_string(), "cannot create the default claim");
                counters.count_default_claim(false);
                self.skip_for_now(namespace.clone());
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
        default: &Verdict,
    ) -> Result<(), ClaimFailure> {
        self.controller
            .gate
            .ensure_may_write()
            .map_err(ClaimFailure::AbortsPass)?;
        let quota = self.client.get_or_create_managed_quota(namespace).await;
        let quota = quota.map_err(ClaimFailure::InNamespace)?;
        if !quota.record.hard.is_empty() {
            return Err(ClaimFailure::AbortsPass(CallError::Conflict));
        }
        let written = self.client.set_provisional_limits(&quota, requests).await;
        written.map_err(ClaimFailure::InNamespace)?;
        self.book.limit_provisionally(namespace, requests);
        let Both { cpu, memory } = requests.as_written();
        let note = format!(
            "Limited to what the pods request now, {cpu} of CPU and {memory} of memory, until the \
             default fits or a claim is granted. The default: {default}"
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

    fn skip_for_now(&mut self, namespace: Name) {
        self.failed.insert(namespace, Instant::now());
    }

    async fn store_reservations(&mut self) -> Result<(), CallError> {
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
