//! Tells whether an `Autoscaler`'s next pods fit the quota. It never holds the count back.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::status::Condition;
use crate::{
    cluster::Index,
    model::{Name, Pod, WallTime, quota::ClaimSpec, scaling::Replicas},
    policy::quota::{Book, Growth, Verdict, requests, shortfall},
};

const FITS: &str = "FitsQuota";
/// An answer can cost a scan of all nodes and quotas.
const LIFETIME: Duration = Duration::from_secs(2);

/// The last answer, with when it was given and for how many replicas.
#[derive(Default)]
pub struct QuotaCheck(Option<(Instant, Replicas, Option<Condition>)>);

impl QuotaCheck {
    /// `None` in a namespace without quotas, until they have been read, and when there is no telling.
    pub fn condition(
        &mut self,
        index: &Index,
        namespace: &Name,
        own: &[Arc<Pod>],
        desired: Replicas,
    ) -> Option<Condition> {
        (self.0).take_if(|(at, replicas, _)| *replicas != desired || at.elapsed() >= LIFETIME);
        let (.., condition) = self.0.get_or_insert_with(|| {
            let condition = check(index, namespace, own, desired);
            (Instant::now(), desired, condition)
        });
        condition.clone()
    }
}

fn check(
    index: &Index,
    namespace: &Name,
    own: &[Arc<Pod>],
    desired: Replicas,
) -> Option<Condition> {
    drop(index.quota.use_quotas());
    let here = || Some(namespace.clone());
    let quotas: Vec<_> = (index.quota.quotas.scan(here(), |it| !it.is_scoped)).collect();
    if quotas.is_empty() || !index.quota.is_synced() {
        return None;
    }
    let all: Vec<_> = index.pods.scan(here(), |_| true).collect();
    let now = WallTime::now();
    let Some(short) = shortfall(&quotas, own, &all, desired, now) else {
        // With no pod to measure, the size of the next is unknown.
        Growth::to(desired, own)?;
        let message = "the quota has room for the CPU and memory that the desired pods request";
        return Some(Condition::new(FITS, true, "WithinQuota", message));
    };
    let remedy = short.claim.map_or("no claim changes that".into(), |claim| {
        let verdict = index.quota.config().map(|config| {
            let quotas = index.quota.quotas.scan(None, |_| true);
            let book = Book::new(&config, index.nodes.scan(None, |_| true), quotas);
            book.decide(namespace, &Ok(claim), requests(all, now))
        });
        remedy(claim, verdict)
    });
    let message = format!(
        "{} of {} more pods fit the quota {}; {remedy}",
        short.fitting, short.missing, short.quota
    );
    Some(Condition::new(FITS, false, "QuotaExceeded", message))
}

fn remedy(claim: ClaimSpec, verdict: Option<Verdict>) -> String {
    let outcome = match verdict {
        Some(Verdict::Accepted(_)) => ", and would be ACCEPTED".into(),
        Some(verdict) => format!(", but would be {}: {verdict}", verdict.phase().name()),
        None => String::new(),
    };
    format!("a ResourceQuotaClaim of {claim} would make room{outcome}")
}
