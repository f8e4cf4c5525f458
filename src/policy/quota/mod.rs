//! Who gets how much of the cluster. The controller, the quota API and the planner all ask here.
//!
//! Make a [`Book`] from a configuration, nodes and quotas; then [`Book::decide`] each claim, and
//! [`Book::grant`] those that pass.

mod book;
mod headroom;
mod plan;
mod queue;
mod reservations;
#[cfg(test)]
mod tests;
mod verdict;

pub use book::{Book, requests};
pub use headroom::shortfall;
pub use plan::{Proposal, plan};
pub use queue::{Step, lacking_a_claim, queue};
pub use reservations::Reservations;
pub use verdict::Verdict;
