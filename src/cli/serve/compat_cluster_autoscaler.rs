//! The flags of cluster-autoscaler that have no counterpart here.

use super::ignored_flags::IgnoredFlags;

pub const TUNING: IgnoredFlags = IgnoredFlags {
    reason: "\
        Accepted without effect, because they tune cluster-autoscaler's own loop, caches, leader \
        election and status ConfigMap, or enable what Plimsoll always does.",
    bools: &[
        "debugging-snapshot-enabled",
        "dynamic-node-delete-delay-after-taint-enabled",
        "emit-per-nodegroup-metrics",
        "enable-csi-node-aware-scheduling",
        "enable-dynamic-resource-allocation",
        "force-ds",
        "frequent-loops-enabled",
        "leader-elect",
        "parallel-drain",
        "parallel-scale-up",
        "record-duplicated-events",
        "scale-from-unschedulable",
        "write-status-configmap",
    ],
    values: &[
        "cluster-name",
        "cluster-snapshot-parallelism",
        "estimator",
        "kube-api-content-type",
        "kube-client-burst",
        "kube-client-qps",
        "leader-elect-lease-duration",
        "leader-elect-renew-deadline",
        "leader-elect-resource-lock",
        "leader-elect-resource-name",
        "leader-elect-retry-period",
        "max-binpacking-time",
        "max-bulk-soft-taint-count",
        "max-bulk-soft-taint-time",
        "max-failing-time",
        "max-inactivity",
        "max-nodegroup-binpacking-duration",
        "max-nodes-per-scaleup",
        "node-deletion-batcher-interval",
        "node-deletion-candidate-ttl",
        "node-info-cache-expire-time",
        "predicate-parallelism",
        "scale-down-candidates-pool-min-count",
        "scale-down-candidates-pool-ratio",
        "scale-down-non-empty-candidates-count",
        "scale-down-simulation-timeout",
        "status-config-map-name",
        "unremovable-node-recheck-timeout",
        "user-agent",
    ],
};

pub const FIXED_BEHAVIOUR: IgnoredFlags = IgnoredFlags {
    reason: "\
        Accepted without effect. Plimsoll taints a node without cordoning it, never evicts \
        DaemonSet pods, and applies each scale-down delay to all node groups.",
    bools: &[
        "cordon-node-before-terminating",
        "daemonset-eviction-for-empty-nodes",
        "daemonset-eviction-for-occupied-nodes",
        "scale-down-delay-type-local",
    ],
    values: &[],
};

const USE_NODE_LIMITS: &str =
    "limit the cluster with --max-nodes-total and the node groups' maximum sizes";
const USE_BALANCING_LABEL: &str = "define which node groups are similar with --balancing-label";

/// Someone who passes one of these relies on a rule that Plimsoll would not keep.
pub const REFUSED_FLAGS: &[(&str, &str)] = &[
    ("cores-total", USE_NODE_LIMITS),
    ("memory-total", USE_NODE_LIMITS),
    ("gpu-total", USE_NODE_LIMITS),
    ("max-allocatable-difference-ratio", USE_BALANCING_LABEL),
    ("max-free-difference-ratio", USE_BALANCING_LABEL),
    ("memory-difference-ratio", USE_BALANCING_LABEL),
    (
        "min-replica-count",
        "protect small workloads with a PodDisruptionBudget",
    ),
    (
        "drain-priority-config",
        "a node's pods are evicted together, each with its own grace period",
    ),
    (
        "scheduler-config-file",
        "only the default scheduler's filters are simulated",
    ),
    ("grpc-expander-url", "use --expander=priority"),
];
