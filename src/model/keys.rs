//! The keys of the taints, labels and annotations that the agent, the controllers and users share.

pub const TERMINATING_TAINT: &str = "plimsoll.dev/terminating";
/// An annotation on a Node: the RFC 3339 time by which it must be drained.
pub const TERMINATES_AT: &str = "plimsoll.dev/terminates-at";
/// An annotation on a Node whose drain is over: the value of [`TERMINATES_AT`] that it was for.
pub const DRAINED: &str = "plimsoll.dev/drained";
/// An annotation on a Node: the agent's notices, and the taints and annotations that it has set.
pub const NOTICE_RECORD: &str = "plimsoll.dev/notices";
/// An annotation on a Pod that is to be evicted once its node stops matching.
pub const NODE_AFFINITY: &str = "plimsoll.dev/node-affinity";
/// An annotation on a Node: what the drain controller has set, and when the drain began.
pub const DRAIN_RECORD: &str = "plimsoll.dev/drain";
/// Kubernetes' label for a Node.
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str =
    "node.kubernetes.io/exclude-from-external-load-balancers";
/// An annotation on a Pod that is to serve until its replacement is Ready.
pub const SURGE: &str = "plimsoll.dev/surge";
/// Kubernetes' label that ties a Pod to one ReplicaSet of a Deployment.
pub const POD_TEMPLATE_HASH: &str = "pod-template-hash";
/// A label that replaces [`POD_TEMPLATE_HASH`], with the same value, while a Pod surges.
pub const DETACHED: &str = "plimsoll.dev/detached";
