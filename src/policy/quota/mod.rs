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
pub use headroom::{Growth, shortfall};
pub use plan::{Proposal, Requests, plan};
pub use queue::{AwaitingDefault, Step, awaiting_default, queue};
pub use reservations::Reservations;
pub use verdict::Verdict;
