//! Tells from the watches whether a round is due, and stands in for the rounds of a dry run.

use std::collections::{HashMap, HashSet};

use kube::runtime::events::EventType;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::{PACE, SECOND_LOOK, Settings, round::Round};
use crate::{
    cluster::{CallError, Index, quota::claim_reference},
    control::Context,
    model::{
        Controller, Mode, Name, Uid, WallTime,
        quota::{Amounts, Claim, ClaimPhase, Config},
    },
    policy::quota::{AwaitingDefault, Book, Step, Verdict, awaiting_default, queue, requests},
};

pub struct Desk<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    last_round: Instant,
    /// The namespaces in which a write has failed, and when. They hold up no other.
    resting: HashMap<Name, Instant>,
    /// What a dry run has reported.
    rehearsed: HashSet<(Uid, i64, &'static str)>,
}

impl<'a> Desk<'a> {
    pub fn new(context: &'a Context, settings: &'a Settings) -> Self {
        Self {
            context,
            settings,
            last_round: Instant::now(),
            resting: HashMap::new(),
            rehearsed: HashSet::new(),
        }
    }

    /// Does what is due. Returns whether there was any open claim, or a namespace without one.
    pub async fn look(&mut self, config: &Config) -> bool {
        let (index, watched) = (&self.context.index, &self.context.index.quota);
        let claims: Vec<_> = watched.claims.scan(None, |_| true).collect();
        // The nodes matter only once there is a claim.
        let nodes = (!claims.is_empty()).then(|| index.nodes.scan(None, |_| true));
        let quotas = watched.quotas.scan(None, |_| true);
        let book = Book::new(config, nodes.into_iter().flatten(), quotas);
        let steps = queue(&claims, &book);
        let lacking = awaiting_default(watched.namespaces.scan(None, |_| true), &claims, &book);
        let has_work = !steps.is_empty() || !lacking.is_empty();

        if self.context.mode(Controller::Quota) == Mode::DryRun {
            self.rehearse(&steps, book);
            return has_work;
        }
        self.resting.retain(|_, at| at.elapsed() < SECOND_LOOK);
        let is_due = |step: &Step| {
            let Some((ClaimPhase::Pending, details)) = &step.claim.decision else {
                return true;
            };
            let verdict = step.verdict(&book, cached_requests(index, &step.claim.namespace));
            verdict.is_none_or(|it| {
                it.phase() != ClaimPhase::Pending
                    || self.last_round.elapsed() >= SECOND_LOOK && it.to_string() != *details
            })
        };
        let mut steps = (steps.iter()).filter(|it| self.attends_to(&it.claim.namespace));
        let is_default_due = |it: &AwaitingDefault| {
            let name = &it.namespace;
            let verdict = || book.decide_default(name, cached_requests(index, name));
            self.attends_to(name)
                && (!it.has_claim
                    || !book.is_provisional(name)
                    || verdict().phase() == ClaimPhase::Accepted)
        };
        if steps.any(is_due) || lacking.iter().any(is_default_due) {
            self.last_round = Instant::now();
            if let Err(CallError::Failed(error)) = Box::pin(Round::run(self, config)).await {
                warn!(error, "cannot decide quota claims");
                sleep(PACE * 5).await;
            }
        }
        has_work
    }

    /// Leaves the namespace alone until the second look.
    pub fn rest(&mut self, namespace: Name) {
        self.resting.insert(namespace, Instant::now());
    }

    pub fn attends_to(&self, namespace: &str) -> bool {
        let known = self.context.index.quota.namespaces.get(None, namespace);
        known.is_some_and(|it| !it.is_terminating) && !self.resting.contains_key(namespace)
    }

    /// Tells what would become of each claim, once.
    fn rehearse(&mut self, steps: &[Step], mut book: Book) {
        let before = std::mem::take(&mut self.rehearsed);
        for step in steps {
            let claim = &step.claim;
            let requests = cached_requests(&self.context.index, &claim.namespace);
            let Some(verdict) = step.verdict(&book, requests) else {
                continue;
            };
            if let Verdict::Accepted(amounts) = verdict {
                book.grant(&claim.namespace, amounts);
            }
            let phase = verdict.phase().name();
            let key = (claim.uid.clone(), claim.generation, phase);
            if !before.contains(&key) {
                let note = format!("would be {phase}: {verdict}");
                self.event(claim, EventType::Normal, "DryRun", &note);
            }
            self.rehearsed.insert(key);
        }
    }

    pub fn event(&self, claim: &Claim, kind: EventType, reason: &str, note: &str) {
        (self.context.writer).event(claim_reference(claim), kind, reason, note);
    }
}

pub fn cached_requests(index: &Index, namespace: &Name) -> Amounts {
    let pods = index.pods.scan(Some(namespace.clone()), |_| true);
    requests(pods, WallTime::now())
}
