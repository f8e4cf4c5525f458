//! Which claims are decided, in which order, and which namespaces still need the default claim.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{ClaimDecision, QuotaAccounting};
use crate::model::{
    Name,
    quota::{Amounts, ClaimPhase, Namespace, QuotaClaim},
};

pub struct QueuedClaim {
    pub claim: Arc<QuotaClaim>,
    /// The last valid claim that its namespace has made since.
    pub newer_claim: Option<Name>,
}

impl QueuedClaim {
    /// `None` for a default claim in a namespace that has a grant by now. That claim is withdrawn.
    pub fn decide(&self, accounting: &QuotaAccounting, requests: Amounts) -> Option<ClaimDecision> {
        let QuotaClaim {
            namespace, spec, ..
        } = &*self.claim;
        if self.claim.is_default && !accounting.granted_limits(namespace).is_empty() {
            return None;
        }
        let decision = accounting.decide_claim(namespace, spec, requests);
        // If it stayed pending, it could be accepted later and undo the newer claim.
        let newer = (self.newer_claim.clone()).filter(|_| decision.phase() == ClaimPhase::Pending);
        Some(newer.map_or(decision, ClaimDecision::Superseded))
    }
}

/// A rejection is final until the claim is edited. A kept claim restores a deleted quota.
fn needs_decision(claim: &QuotaClaim, accounting: &QuotaAccounting) -> bool {
    !claim.is_deleting
        && match claim.phase() {
            None | Some(ClaimPhase::Pending) => true,
            Some(ClaimPhase::Accepted) => accounting.granted_limits(&claim.namespace).is_empty(),
            // The namespace has a grant by now, so the default claim must be withdrawn.
            Some(ClaimPhase::Rejected) => {
                claim.is_default && !accounting.granted_limits(&claim.namespace).is_empty()
            }
        }
}

/// The order is first come, first served, and an edit counts as a new arrival. Default claims come
/// last, since one can be created just after the team's own.
pub fn queue_undecided_claims(
    claims: &[Arc<QuotaClaim>],
    accounting: &QuotaAccounting,
) -> Vec<QueuedClaim> {
    let mut open: Vec<_> = claims
        .iter()
        .filter(|it| needs_decision(it, accounting))
        .collect();
    open.sort_by_key(|claim| {
        // The resource versions of one kind are decimal numbers that grow with time.
        let version = &claim.resource_version;
        (
            claim.is_default,
            claim.decision.is_none(),
            version.len(),
            version,
        )
    });
    let own = open.iter().filter(|it| !it.is_default && it.spec.is_ok());
    let newest: HashMap<_, _> = own.map(|it| (&it.namespace, &it.name)).collect();
    let step = |claim: &&Arc<QuotaClaim>| QueuedClaim {
        claim: Arc::clone(claim),
        newer_claim: (newest.get(&claim.namespace))
            .filter(|newest| !claim.is_default && claim.spec.is_ok() && ***newest != claim.name)
            .map(|newest| Name::clone(newest)),
    };
    open.iter().map(step).collect()
}

/// A labelled namespace that has been granted nothing yet.
pub struct NamespaceAwaitingDefault {
    pub namespace: Name,
    /// Whether the name of the default claim is in use. The default is then decided without a claim,
    /// at the size that the configuration has now.
    pub has_claim: bool,
}

pub fn namespaces_awaiting_default(
    namespaces: impl IntoIterator<Item = Arc<Namespace>>,
    claims: &[Arc<QuotaClaim>],
    accounting: &QuotaAccounting,
) -> Vec<NamespaceAwaitingDefault> {
    let with_claim: HashSet<_> = (claims.iter())
        .filter(|it| *it.name == *QuotaClaim::DEFAULT_NAME)
        .map(|it| &it.namespace)
        .collect();
    (namespaces.into_iter())
        .filter(|it| {
            it.has_managed_label()
                && !it.is_terminating
                && accounting.granted_limits(&it.name).is_empty()
        })
        .map(|it| NamespaceAwaitingDefault {
            namespace: it.name.clone(),
            has_claim: with_claim.contains(&it.name),
        })
        .collect()
}
