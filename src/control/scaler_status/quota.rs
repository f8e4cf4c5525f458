//! Tells whether a scaler's next pods fit the quota. It never holds the count back.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::status::Condition;
use crate::{
    cluster::{Cache, ClusterCache, quota::QuotaCache},
    engine::Evaluation,
    model::{Name, Node, Pod, WallTime, quota::ClaimSpec, scaling::Replicas},
    policy::quota::{
        ClaimDecision, MissingPods, QuotaAccounting, find_quota_shortfall, sum_pod_requests,
    },
};

const FITS_QUOTA: &str = "FitsQuota";
/// An answer can cost a scan of all nodes and quotas.
const ANSWER_LIFETIME: Duration = Duration::from_secs(2);

/// Each scaler has a clone.
#[derive(Clone)]
pub struct QuotaCheck {
    quota: Arc<QuotaCache>,
    nodes: Arc<Cache<Node>>,
    pods: Arc<Cache<Pod>>,
    /// With when it was given, and for how many replicas.
    last_answer: Option<(Instant, Replicas, Option<Condition>)>,
}

impl QuotaCheck {
    pub fn new(cache: &ClusterCache) -> Self {
        Self {
            quota: cache.quota.clone(),
            nodes: cache.nodes.clone(),
            pods: cache.pods.clone(),
            last_answer: None,
        }
    }

    /// `None` in a namespace without quotas, until they have been read, and when there is no telling.
    pub(super) fn condition(
        &mut self,
        namespace: &Name,
        evaluation: &Evaluation,
    ) -> Option<Condition> {
        let desired = evaluation.decision.desired_replicas;
        (self.last_answer)
            .take_if(|(at, replicas, _)| *replicas != desired || at.elapsed() >= ANSWER_LIFETIME);
        if self.last_answer.is_none() {
            self.last_answer = Some((
                Instant::now(),
                desired,
                self.check(namespace, &evaluation.pods, desired),
            ));
        }
        self.last_answer.as_ref()?.2.clone()
    }

    fn check(&self, namespace: &Name, own: &[Arc<Pod>], desired: Replicas) -> Option<Condition> {
        drop(self.quota.wait_for_quota_sync());
        let here = || Some(namespace.clone());
        let quotas: Vec<_> = (self.quota.quotas.scan(here(), |it| !it.is_scoped)).collect();
        if quotas.is_empty() || !self.quota.is_synced() {
            return None;
        }
        let all: Vec<_> = self.pods.scan(here(), |_| true).collect();
        let now = WallTime::now();
        let Some(short) = find_quota_shortfall(&quotas, own, &all, desired, now) else {
            // With no pod to measure, the size of the next is unknown.
            MissingPods::for_replica_count(desired, own)?;
            let message = "the quota allows the CPU and memory that the desired pods request";
            return Some(Condition::new(FITS_QUOTA, true, "WithinQuota", message));
        };
        let remedy = short
            .claim
            .map_or("a ResourceQuotaClaim would not help".into(), |claim| {
                let verdict = self.quota.config().map(|config| {
                    let quotas = self.quota.quotas.scan(None, |_| true);
                    let accounting =
                        QuotaAccounting::new(&config, self.nodes.scan(None, |_| true), quotas);
                    accounting.decide_claim(namespace, &Ok(claim), sum_pod_requests(all, now))
                });
                describe_claim(claim, verdict)
            });
        let message = format!(
            "{} of {} more pods fit the quota {}; {remedy}",
            short.fitting, short.missing, short.quota
        );
        Some(Condition::new(FITS_QUOTA, false, "QuotaExceeded", message))
    }
}

fn describe_claim(claim: ClaimSpec, verdict: Option<ClaimDecision>) -> String {
    let outcome = match verdict {
        Some(ClaimDecision::Accepted(_)) => ", and would be ACCEPTED".into(),
        Some(verdict) => format!(", but would be {}: {verdict}", verdict.phase().name()),
        None => String::new(),
    };
    format!("a ResourceQuotaClaim of {claim} would let them all fit{outcome}")
}
