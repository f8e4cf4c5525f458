//! The keys of the taints, labels, annotations and headers that the agent, the controllers and users share.

pub const TERMINATING_TAINT: &str = "plimsoll.dev/terminating";
/// An annotation on a Node: the RFC 3339 time by which it must be drained.
pub const TERMINATES_AT: &str = "plimsoll.dev/terminates-at";
/// An annotation on a Node whose drain is over: the value of [`TERMINATES_AT`] that it was for.
pub const DRAINED: &str = "plimsoll.dev/drained";
/// An annotation on a Node: the agent's notices, and the taints and annotations that it has set.
pub const NOTICE_RECORD: &str = "plimsoll.dev/notices";
/// An annotation on a Pod that is to be evicted once its node stops matching.
pub const NODE_AFFINITY: &str = "plimsoll.dev/node-affinity";
/// An annotation on an HPA, or a label on its Namespace, that has Plimsoll scale its target up.
pub const ACCELERATE: &str = "plimsoll.dev/accelerate";
/// An annotation on a Node: what the drain controller has set, and when the drain began.
pub const DRAIN_RECORD: &str = "plimsoll.dev/drain";
/// An annotation on a `ClusterTriggerAuthentication`: the namespaces whose triggers may use it.
pub const ALLOWED_NAMESPACES: &str = "plimsoll.dev/allowed-namespaces";
/// The same, for the servers that such a trigger may name.
pub const ALLOWED_HOSTS: &str = "plimsoll.dev/allowed-hosts";
/// KEDA's finalizer, on each of its kinds.
pub const KEDA_FINALIZER: &str = "finalizer.keda.sh";
/// Where KEDA is usually installed.
pub const KEDA_NAMESPACE: &str = "keda";
/// The label by which an HPA asks for the triggers of one `ScaledObject`.
pub const SCALED_OBJECT_NAME: &str = "scaledobject.keda.sh/name";
/// The kubelet's label for its Node.
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
/// Kubernetes' label for a Node.
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str =
    "node.kubernetes.io/exclude-from-external-load-balancers";
/// An annotation on a Pod that is to serve until its replacement is Ready.
pub const SURGE: &str = "plimsoll.dev/surge";
/// Kubernetes' label that ties a Pod to one ReplicaSet of a Deployment.
pub const POD_TEMPLATE_HASH: &str = "pod-template-hash";
/// A label that replaces [`POD_TEMPLATE_HASH`], with the same value, while a Pod surges.
pub const DETACHED: &str = "plimsoll.dev/detached";
/// A header of discovery replies, by which Plimsoll recognizes its own APIs behind the aggregator.
pub const VERSION_HEADER: &str = "plimsoll-version";

/// Lists the fingerprints of the server's certificates, for the agents.
pub const FINGERPRINTS_CONFIG_MAP: &str = "plimsoll-server-fingerprints";
/// The name of the agent's DaemonSet and ServiceAccount, and its pods' `app.kubernetes.io/name`.
pub const AGENT_NAME: &str = "plimsoll-agent";
