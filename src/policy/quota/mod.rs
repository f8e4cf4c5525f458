//! Decides quota claims. The controller, the quota API and the planner all use this module.
//!
//! Build a [`QuotaAccounting`] from a configuration, nodes and quotas. Then call `decide_claim` for
//! each claim, and `record_grant` for those that are accepted.

mod accounting;
mod decision;
mod headroom;
mod plan;
mod queue;
mod reservations;
#[cfg(test)]
mod tests;

pub use self::{
    accounting::{QuotaAccounting, sum_pod_requests},
    decision::ClaimDecision,
    headroom::{MissingPods, find_quota_shortfall},
    plan::{NamespaceRequests, ProposedClaim, plan_claims},
    queue::{
        NamespaceAwaitingDefault, QueuedClaim, namespaces_awaiting_default, queue_undecided_claims,
    },
    reservations::Reservations,
};
