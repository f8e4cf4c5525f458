//! Decides claims. The watches say when there is work; a [`Round`] then does it on fresh facts.

mod counters;
mod round;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use kube::runtime::events::EventType;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::warn;

pub use self::counters::Counters;
use self::round::Round;
use super::Context;
use crate::{
    cluster::{CallError, Index, quota::claim_reference},
    model::{
        Controller, Mode, Name, Uid, WallTime,
        quota::{Amounts, Claim, ClaimPhase, Config},
    },
    policy::quota::{Book, Step, Verdict, lacking_a_claim, queue, requests},
};

/// Changes come in bursts, and each look costs a scan of the quotas.
const PACE: Duration = Duration::from_millis(200);
/// For what no watch announces: a retry, the numbers of a waiting claim, a grace period's end.
const SECOND_LOOK: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Settings {
    /// Where the ledger is.
    pub home: String,
    pub counters: Arc<Counters>,
}

/// Runs for ever.
pub async fn run(context: Context, settings: Settings) {
    let (index, watched) = (&context.index, &context.index.quota);
    tokio::join!(
        index.synced(),
        watched.use_quotas(),
        watched.use_namespaces(),
        watched.use_claims()
    );
    let mut desk = Desk {
        context: &context,
        settings: &settings,
        last_round: Instant::now(),
        resting: HashMap::new(),
        rehearsed: HashSet::new(),
    };
    let (mut complained, mut switches) = (None, context.switches.clone());
    loop {
        context.until_active(Controller::Quota).await;
        // Taken before the look, so that what changes during it wakes the next one.
        let (mut claims, mut quotas) = (watched.claims.changes(), watched.quotas.changes());
        let (mut namespaces, mut config) = (watched.namespaces.changes(), watched.config_changes());
        let (mut pods, mut nodes) = (index.pods.changes(), index.nodes.changes());

        let complaint = watched.complaint();
        if let Some(it) = complaint.as_ref().filter(|_| complaint != complained) {
            (context.writer).event(it.about.clone(), EventType::Warning, it.reason, &it.note);
        }
        complained = complaint;
        let has_work = match watched.config() {
            Some(config) => desk.look(&config).await,
            None => false,
        };

        let second_look = Instant::now() + SECOND_LOOK;
        sleep(PACE).await;
        tokio::select! {
            _ = claims.changed() => {}
            _ = quotas.changed() => {}
            _ = namespaces.changed() => {}
            _ = config.changed() => {}
            () = switches.changed() => {}
            _ = pods.changed(), if has_work => {}
            _ = nodes.changed(), if has_work => {}
            () = sleep_until(second_look), if has_work => {}
        }
    }
}

struct Desk<'a> {
    context: &'a Context,
    settings: &'a Settings,
    last_round: Instant,
    /// The namespaces in which a write has failed, and when. They hold up no other.
    resting: HashMap<Name, Instant>,
    /// What a dry run has reported.
    rehearsed: HashSet<(Uid, i64, &'static str)>,
}

impl Desk<'_> {
    /// Does what is due. Returns whether there was any open claim, or a namespace without one.
    async fn look(&mut self, config: &Config) -> bool {
        let (index, watched) = (&self.context.index, &self.context.index.quota);
        let claims: Vec<_> = watched.claims.scan(None, |_| true).collect();
        // The nodes matter only once there is a claim.
        let nodes = (!claims.is_empty()).then(|| index.nodes.scan(None, |_| true));
        let quotas = watched.quotas.scan(None, |_| true);
        let book = Book::new(config, nodes.into_iter().flatten(), quotas);
        let steps = queue(&claims, &book);
        let lacking = lacking_a_claim(watched.namespaces.scan(None, |_| true), &claims, &book);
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
        if steps.any(is_due) || lacking.iter().any(|it| self.attends_to(it)) {
            self.last_round = Instant::now();
            if let Err(CallError::Failed(error)) = Box::pin(Round::run(self, config)).await {
                warn!(error, "cannot decide quota claims");
                sleep(PACE * 5).await;
            }
        }
        has_work
    }

    fn attends_to(&self, namespace: &str) -> bool {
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

    fn event(&self, claim: &Claim, kind: EventType, reason: &str, note: &str) {
        (self.context.writer).event(claim_reference(claim), kind, reason, note);
    }
}

fn cached_requests(index: &Index, namespace: &Name) -> Amounts {
    let pods = index.pods.scan(Some(namespace.clone()), |_| true);
    requests(pods, WallTime::now())
}
