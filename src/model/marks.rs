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
/// An annotation on a Node: what its drain has set, and when that began.
pub const DRAIN: &str = "plimsoll.dev/drain";
/// Kubernetes' label for a Node that cloud load balancers are to leave out.
pub const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// An annotation on a Pod that is to serve until its replacement is Ready.
pub const SURGE: &str = "plimsoll.dev/surge";
/// Kubernetes' label that ties a Pod to one ReplicaSet of a Deployment.
pub const TEMPLATE_HASH: &str = "pod-template-hash";
/// A label that takes the place of [`TEMPLATE_HASH`], with its value, while a Pod surges.
pub const DETACHED: &str = "plimsoll.dev/detached";
