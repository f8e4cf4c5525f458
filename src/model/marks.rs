//! The taints and annotations by which the agent, the controllers and users speak to each other.

/// A taint on a Node that is going away.
pub const TERMINATING: &str = "plimsoll.dev/terminating";
/// An annotation on a Node: the RFC 3339 time by which it must be drained.
pub const TERMINATES_AT: &str = "plimsoll.dev/terminates-at";
/// An annotation on a Node whose drain is over: the value of [`TERMINATES_AT`] that it was for.
pub const DRAINED: &str = "plimsoll.dev/drained";
/// An annotation on a Node: the agent's record of its notices, and of which marks are its own.
pub const NOTICES: &str = "plimsoll.dev/notices";
/// An annotation on a Pod that is to be evicted once its node stops matching.
pub const NODE_AFFINITY: &str = "plimsoll.dev/node-affinity";
