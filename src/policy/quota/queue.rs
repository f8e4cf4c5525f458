//! Which claims are decided, in which order, and which namespaces are owed one.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{Book, Verdict};
use crate::model::{
    Name,
    quota::{Amounts, Claim, ClaimPhase, Namespace},
};

/// One claim's turn.
pub struct Step {
    pub claim: Arc<Claim>,
    /// The last valid claim that its namespace has made since.
    pub newer: Option<Name>,
}

impl Step {
    /// `None` for a default claim that a team's own has overtaken: it is withdrawn.
    pub fn verdict(&self, book: &Book, requests: Amounts) -> Option<Verdict> {
        let Claim {
            namespace, spec, ..
        } = &*self.claim;
        if self.claim.is_default && !book.granted(namespace).is_empty() {
            return None;
        }
        let verdict = book.decide(namespace, spec, requests);
        // Left to wait, it could pass later and undo the newer one.
        let newer = (self.newer.clone()).filter(|_| verdict.phase() == ClaimPhase::Pending);
        Some(newer.map_or(verdict, Verdict::Superseded))
    }
}

/// A rejection is final until the claim is edited. A kept claim restores a deleted quota.
fn is_open(claim: &Claim, book: &Book) -> bool {
    !claim.is_deleting
        && match claim.phase() {
            None | Some(ClaimPhase::Pending) => true,
            Some(ClaimPhase::Accepted) => book.granted(&claim.namespace).is_empty(),
            // A default claim that has been overtaken is yet to be withdrawn.
            Some(ClaimPhase::Rejected) => {
                claim.is_default && !book.granted(&claim.namespace).is_empty()
            }
        }
}

/// The open claims: first come, first served, with an edit as a new arrival. Default claims come
/// last, since one can be made just after the team's own.
pub fn queue(claims: &[Arc<Claim>], book: &Book) -> Vec<Step> {
    let mut open: Vec<_> = claims.iter().filter(|it| is_open(it, book)).collect();
    open.sort_by_key(|claim| {
        // Versions of one kind are decimal numbers that grow with time.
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
    let step = |claim: &&Arc<Claim>| Step {
        claim: Arc::clone(claim),
        newer: (newest.get(&claim.namespace))
            .filter(|newest| !claim.is_default && claim.spec.is_ok() && ***newest != claim.name)
            .map(|newest| Name::clone(newest)),
    };
    open.iter().map(step).collect()
}

/// A labelled namespace that has been granted nothing yet.
pub struct AwaitingDefault {
    pub namespace: Name,
    /// Whether the name of the default claim is in use. The default is then decided without a claim,
    /// at the size that the configuration has now.
    pub has_claim: bool,
}

pub fn awaiting_default(
    namespaces: impl IntoIterator<Item = Arc<Namespace>>,
    claims: &[Arc<Claim>],
    book: &Book,
) -> Vec<AwaitingDefault> {
    let with_claim: HashSet<_> = (claims.iter())
        .filter(|it| *it.name == *Claim::DEFAULT_NAME)
        .map(|it| &it.namespace)
        .collect();
    (namespaces.into_iter())
        .filter(|it| it.is_labelled() && !it.is_terminating && book.granted(&it.name).is_empty())
        .map(|it| AwaitingDefault {
            namespace: it.name.clone(),
            has_claim: with_claim.contains(&it.name),
        })
        .collect()
}
