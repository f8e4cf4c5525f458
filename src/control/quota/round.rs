//! One pass over the open claims, which never grants the same room twice.
//!
//! 1. Read the ledger, and only then list the claims and quotas, from the API server.
//! 2. For each grant, swap a reservation into the ledger. That fails if anyone else has made one
//!    since step 1, so the list and this round's own grants are all that there is.
//! 3. Write the quota, conditional on the version that the reservation names.
//! 4. Delete the claim. If that is lost, the claim asks for what it has, and passes again.
//!
//! A leader that stops between 2 and 3 may still wake and write. Its successor finds the
//! reservation in step 1 and moves that quota to another version, or else counts the room as taken.

use std::sync::Arc;

use kube::runtime::events::EventType;
use tracing::{info, warn};

use super::desk::{Desk, cached_requests};
use crate::{
    cluster::{
        CallError,
        quota::{Ledger, QuotaClient},
    },
    model::{
        Controller, Name, WallTime,
        quota::{Amounts, Both, Claim, ClaimPhase, Config, Quota},
    },
    policy::quota::{
        AwaitingDefault, Book, Reservations, Step, Verdict, awaiting_default, queue, requests,
    },
};

/// Each pod that is admitted gives its quota a new version.
const QUOTA_WRITE_TRIES: usize = 5;

pub struct Round<'a, 'b> {
    desk: &'a mut Desk<'b>,
    client: QuotaClient,
    ledger: Ledger,
    reservations: Reservations,
    book: Book,
}

/// Why a claim's turn did not come to an end.
enum Setback {
    /// The ledger or the lead is lost, or the facts are outdated.
    Round(CallError),
    /// A write in the claim's namespace failed.
    Namespace(CallError),
}

/// Fails with an error that ends the round, and returns one that costs only its namespace.
fn namespace_error(result: Result<(), Setback>) -> Result<Option<String>, CallError> {
    match result {
        Ok(()) => Ok(None),
        Err(Setback::Round(error) | Setback::Namespace(error @ CallError::Conflict)) => Err(error),
        Err(Setback::Namespace(CallError::Failed(error))) => Ok(Some(error)),
    }
}

impl<'a, 'b> Round<'a, 'b> {
    pub async fn run(desk: &'a mut Desk<'b>, config: &Config) -> Result<(), CallError> {
        let (mut round, claims) = Self::open(desk, config).await?;
        for step in queue(&claims, &round.book) {
            let namespace = &step.claim.namespace;
            if !round.desk.attends_to(namespace) {
                continue;
            }
            if let Some(error) = namespace_error(round.take(&step).await)? {
                round.set_aside(&step, &error).await?;
            }
        }
        let namespaces = (round.desk.context.index.quota.namespaces).scan(None, |_| true);
        for awaiting in awaiting_default(namespaces, &claims, &round.book) {
            if !round.desk.attends_to(&awaiting.namespace) {
                continue;
            }
            if let Some(error) = namespace_error(round.give_default(&awaiting).await)? {
                warn!(namespace = %awaiting.namespace, error, "cannot give a namespace its first quota");
                round.desk.rest(awaiting.namespace);
            }
        }
        Ok(())
    }

    async fn open(
        desk: &'a mut Desk<'b>,
        config: &Config,
    ) -> Result<(Self, Vec<Arc<Claim>>), CallError> {
        let client = QuotaClient(desk.context.writer.client());
        let ledger = Ledger::read(client.0.clone(), &desk.settings.home).await?;
        let mut reservations: Reservations = ledger.entries()?;
        // Claims first: one that is gone from this list has its quota in the next.
        let claims = client.claims().await?;
        let mut quotas = client.quotas().await?;
        reservations.retain_live(quotas.iter().map(|it| &**it));
        if reservations != Reservations::default() {
            for (namespace, version) in reservations.versions() {
                desk.context.ensure_on(Controller::Quota)?;
                if let Err(CallError::Failed(error)) = client.fence(namespace, version).await {
                    warn!(%namespace, error, "room stays reserved for a quota");
                }
            }
            quotas = client.quotas().await?;
            reservations.retain_live(quotas.iter().map(|it| &**it));
        }
        let nodes = desk.context.index.nodes.scan(None, |_| true);
        let mut book = Book::new(config, nodes, quotas);
        reservations.charge_to(&mut book);
        let round = Self {
            desk,
            client,
            ledger,
            reservations,
            book,
        };
        Ok((round, claims))
    }

    async fn take(&mut self, step: &Step) -> Result<(), Setback> {
        let (claim, namespace) = (&*step.claim, &step.claim.namespace);
        let cached = cached_requests(&self.desk.context.index, namespace);
        let mut verdict = step.verdict(&self.book, cached);
        // The watch may not show the newest pods yet, and an acceptance is final.
        if matches!(verdict, Some(Verdict::Accepted(it)) if self.book.tightens(namespace, it)) {
            let pods = self.client.pods(namespace).await;
            let pods = pods.map_err(Setback::Namespace)?;
            verdict = step.verdict(&self.book, requests(pods, WallTime::now()));
        }
        if let Some(Verdict::Accepted(amounts)) = verdict {
            self.grant(namespace, amounts).await?;
        }
        self.ensure_on().map_err(Setback::Round)?;
        let concluded = match &verdict {
            Some(verdict) => self.conclude(claim, verdict).await,
            None => self.client.delete_claim(claim).await,
        };
        match concluded {
            // The claim has been edited, and is a new arrival.
            Err(CallError::Conflict) if step.newer.is_none() => Ok(()),
            other => other.map_err(Setback::Namespace),
        }
    }

    async fn grant(&mut self, namespace: &Name, amounts: Amounts) -> Result<(), Setback> {
        let before = self.book.managed(namespace);
        if self.book.granted(namespace) == amounts.some() {
            return Ok(());
        }
        for _ in 0..QUOTA_WRITE_TRIES {
            self.ensure_on().map_err(Setback::Round)?;
            let quota = self.client.managed_quota(namespace).await;
            let quota = quota.map_err(Setback::Namespace)?;
            if quota.record.hard != before {
                return Err(Setback::Round(CallError::Conflict));
            }
            self.reservations.add(&quota.record, amounts);
            let reserved = self.ledger.swap(&self.reservations).await;
            reserved.map_err(Setback::Round)?;
            match self.client.set_limits(&quota, amounts).await {
                Ok(()) => {
                    self.reservations.remove(namespace);
                    self.book.grant(namespace, amounts);
                    return Ok(());
                }
                Err(CallError::Conflict) => {}
                Err(error) => {
                    self.retract(&quota.record).await;
                    return Err(Setback::Namespace(error));
                }
            }
        }
        let error = CallError::Failed("the quota keeps changing".into());
        Err(Setback::Namespace(error))
    }

    /// A write that failed, by a timeout for one, may still land.
    async fn retract(&mut self, quota: &Quota) {
        let fenced = self.client.fence(&quota.namespace, &quota.resource_version);
        if fenced.await.is_ok() {
            self.reservations.remove(&quota.namespace);
        } else {
            self.reservations.charge_to(&mut self.book);
            self.desk.rest(quota.namespace.clone());
        }
    }

    /// Shows the verdict on the claim, and reports it if it is a new one.
    async fn conclude(&self, claim: &Claim, verdict: &Verdict) -> Result<(), CallError> {
        let (phase, details) = (verdict.phase(), verdict.to_string());
        if phase == ClaimPhase::Accepted && !claim.is_kept {
            self.client.delete_claim(claim).await?;
        } else if claim.decision != Some((phase, details.clone())) {
            self.client.set_status(claim, phase, &details).await?;
        }
        if phase == ClaimPhase::Pending && claim.phase() == Some(phase) {
            return Ok(());
        }
        let kind = match phase {
            ClaimPhase::Accepted => EventType::Normal,
            ClaimPhase::Pending | ClaimPhase::Rejected => EventType::Warning,
        };
        self.desk.event(claim, kind, phase.name(), &details);
        self.desk.settings.counters.count_claim(phase);
        info!(namespace = %claim.namespace, claim = %claim.name, details, "{}", phase.name());
        Ok(())
    }

    /// A claim that cannot be carried out gives way to a newer one, or is tried again later.
    async fn set_aside(&mut self, step: &Step, error: &str) -> Result<(), CallError> {
        let claim = &*step.claim;
        warn!(namespace = %claim.namespace, claim = %claim.name, error, "cannot carry out a claim");
        (self.desk).event(claim, EventType::Warning, "FailedClaim", error);
        self.ensure_on()?;
        if let Some(newer) = step.newer.clone()
            && (self.conclude(claim, &Verdict::Superseded(newer)).await).is_ok()
        {
            return Ok(());
        }
        self.desk.rest(claim.namespace.clone());
        Ok(())
    }

    /// Leaves the namespace with a default claim to decide, with the default, or else with a
    /// provisional quota.
    async fn give_default(&mut self, awaiting: &AwaitingDefault) -> Result<(), Setback> {
        let namespace = &awaiting.namespace;
        if !awaiting.has_claim && self.claim_default(namespace).await? {
            return Ok(());
        }
        let cached = cached_requests(&self.desk.context.index, namespace);
        let may_fit = self.book.decide_default(namespace, cached).phase() == ClaimPhase::Accepted;
        if self.book.is_provisional(namespace) && !may_fit {
            return Ok(());
        }
        let pods = self.client.pods(namespace).await;
        let requests = requests(pods.map_err(Setback::Namespace)?, WallTime::now());
        match self.book.decide_default(namespace, requests) {
            Verdict::Accepted(amounts) => {
                self.grant(namespace, amounts).await?;
                info!(%namespace, "granted the default quota");
                self.desk
                    .settings
                    .counters
                    .count_claim(ClaimPhase::Accepted);
                Ok(())
            }
            _ if self.book.is_provisional(namespace) => Ok(()),
            verdict => self.limit_to(namespace, requests, &verdict).await,
        }
    }

    /// Whether there is a default claim now.
    async fn claim_default(&mut self, namespace: &Name) -> Result<bool, Setback> {
        self.ensure_on().map_err(Setback::Round)?;
        let (amounts, counters) = (self.book.config.default_claim, &self.desk.settings.counters);
        match self.client.create_default_claim(namespace, amounts).await {
            Ok(()) => counters.count_default_claim(true),
            Err(CallError::Conflict) => {}
            Err(CallError::Failed(error)) => {
                warn!(%namespace, error, "cannot create the default claim");
                counters.count_default_claim(false);
                self.desk.rest(namespace.clone());
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The pods have this room already, so it needs no reservation.
    async fn limit_to(
        &mut self,
        namespace: &Name,
        requests: Amounts,
        default: &Verdict,
    ) -> Result<(), Setback> {
        self.ensure_on().map_err(Setback::Round)?;
        let quota = self.client.managed_quota(namespace).await;
        let quota = quota.map_err(Setback::Namespace)?;
        if !quota.record.hard.is_empty() {
            return Err(Setback::Round(CallError::Conflict));
        }
        let written = self.client.set_provisional_limits(&quota, requests).await;
        written.map_err(Setback::Namespace)?;
        self.book.limit_provisionally(namespace, requests);
        let Both { cpu, memory } = requests.as_written();
        let note = format!(
            "Limited to what the pods request now, {cpu} of CPU and {memory} of memory, until the \
             default fits or a claim is granted. The default: {default}"
        );
        info!(%namespace, note, "wrote a provisional quota");
        (self.desk.context.writer).event(
            quota.reference,
            EventType::Warning,
            "ProvisionalQuota",
            &note,
        );
        Ok(())
    }

    fn ensure_on(&self) -> Result<(), CallError> {
        self.desk.context.ensure_on(Controller::Quota)
    }
}
