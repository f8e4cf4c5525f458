//! The nodes controller's flags, which are cluster-autoscaler's.

use std::{num::NonZero, time::Duration};

use clap::{ArgAction, Args};

use crate::{
    cli::go_flags::{BoolFlag, parse_duration, parse_positive_duration},
    control::nodes::NodeScalingSettings,
    model::{
        Name,
        node_group::{Fraction, parse_label_key},
        trim_quotes,
    },
    policy::{
        drain,
        nodes::{BackOffConfig, BalancingConfig, Expander, NodeScalingConfig, TaintConfig},
    },
};

#[derive(Args)]
#[command(next_help_heading = "Scaling nodes")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct NodeScalingFlags {
    /// How the node group for a scale-up is chosen.
    ///
    /// The expanders are `least-waste`, `most-pods`, `least-nodes`, `priority` and `random`. In a
    /// list such as `priority,least-waste`, each one breaks the ties that the previous ones leave.
    #[arg(long, default_value = "least-waste", value_delimiter = ',', action = ArgAction::Set, value_name = "LIST")]
    expander: Vec<Expander>,

    /// Split a scale-up among similar node groups, starting with the smallest.
    #[arg(long, accept_go_bool_syntax = false)]
    balance_similar_node_groups: bool,

    /// A label that decides whether node groups are similar.
    ///
    /// Groups are then similar if they have the same values for these labels, whatever else
    /// differs. Repeat the flag for more labels.
    #[arg(long, value_parser = parse_label_key, conflicts_with = "balancing_ignore_label", value_name = "KEY")]
    balancing_label: Vec<Name>,

    /// An additional label in which similar node groups may differ.
    ///
    /// Repeat the flag for more labels. It cannot be combined with `--balancing-label`.
    #[arg(long, value_parser = parse_label_key, value_name = "KEY")]
    balancing_ignore_label: Vec<Name>,

    /// How old a pending pod must be before it can cause a scale-up.
    #[arg(long, default_value = "0s", value_parser = parse_duration, value_name = "DURATION")]
    new_pod_scale_up_delay: Duration,

    /// Pods with a priority below this neither cause a scale-up nor prevent a scale-down.
    #[arg(
        long,
        default_value = "-10",
        allow_negative_numbers = true,
        value_name = "PRIORITY"
    )]
    expendable_pods_priority_cutoff: i32,

    /// The number of nodes beyond which the cluster is not scaled up.
    ///
    /// `0` means no limit.
    #[arg(long, default_value = "0", value_name = "NUMBER")]
    max_nodes_total: usize,

    /// Scale up a node group that is below its minimum size.
    #[arg(long, accept_go_bool_syntax = false)]
    enforce_node_group_min_size: bool,

    /// The key of a taint that a node has only while it starts.
    ///
    /// Repeat the flag for more taints.
    #[arg(long, visible_alias = "ignore-taint", value_parser = parse_label_key, value_name = "KEY")]
    startup_taint: Vec<Name>,

    /// The key of a taint that marks the state of one node, and is not expected on a new node.
    ///
    /// Repeat the flag for more taints.
    #[arg(long, value_parser = parse_label_key, value_name = "KEY")]
    status_taint: Vec<Name>,

    /// How long a node group is not scaled up after its first failed scale-up.
    ///
    /// The time doubles with each further failure, up to `--max-node-group-backoff-duration`.
    #[arg(long, default_value = "5m", value_parser = parse_positive_duration, value_name = "DURATION")]
    initial_node_group_backoff_duration: Duration,

    /// The longest time for which a node group is not scaled up after repeated failures.
    #[arg(long, default_value = "30m", value_parser = parse_positive_duration, value_name = "DURATION")]
    max_node_group_backoff_duration: Duration,

    /// The time without a failure after which a node group's backoff returns to its initial
    /// duration.
    #[arg(long, default_value = "3h", value_parser = parse_duration, value_name = "DURATION")]
    node_group_backoff_reset_timeout: Duration,

    /// How often node usage and the scale-down timers are evaluated.
    ///
    /// Pending pods are noticed immediately, whatever this interval is. Less than 1s counts as 1s.
    #[arg(long, default_value = "10s", value_parser = parse_duration, value_name = "DURATION")]
    scan_interval: Duration,

    /// How long a new node may take to join before the scale-up counts as failed.
    #[arg(long, default_value = "15m", value_parser = parse_positive_duration, value_name = "DURATION")]
    max_node_provision_time: Duration,

    /// Remove nodes that are not needed.
    #[arg(long, accept_go_bool_syntax = true)]
    scale_down_enabled: bool,

    /// The utilization at or below which a node can be removed.
    ///
    /// It is a fraction of the node's allocatable capacity. For both CPU and memory, the requests
    /// and the live usage must be at or below it.
    #[arg(long, default_value = "0.5", value_name = "SHARE")]
    scale_down_utilization_threshold: Fraction,

    /// The GPU utilization at or below which a node with GPUs can be removed.
    ///
    /// On such a node, the requested fraction of its GPUs is compared with this value, instead of
    /// its CPU and memory requests.
    #[arg(long, default_value = "0.5", value_name = "SHARE")]
    scale_down_gpu_utilization_threshold: Fraction,

    /// How long a node must stay at or below the utilization threshold before it is removed.
    #[arg(long, default_value = "10m", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_unneeded_time: Duration,

    /// Leave the requests of DaemonSet pods out of a node's utilization.
    #[arg(long, accept_go_bool_syntax = false)]
    ignore_daemonsets_utilization: bool,

    /// Leave the requests of static (mirror) pods out of a node's utilization.
    #[arg(long, accept_go_bool_syntax = false)]
    ignore_mirror_pods_utilization: bool,

    /// Remove nodes that stay unready.
    #[arg(long, accept_go_bool_syntax = true)]
    scale_down_unready_enabled: bool,

    /// How long a node must stay unready and at or below the threshold before it is removed.
    #[arg(long, default_value = "20m", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_unready_time: Duration,

    /// The percentage of unready nodes above which scale-down stops.
    ///
    /// Scale-down stops only while the unready nodes also exceed `--ok-total-unready-count`.
    #[arg(long, default_value = "45", value_parser = parse_percentage, value_name = "PERCENT")]
    max_total_unready_percentage: Fraction,

    /// The number of unready nodes that never stops scale-down, whatever their percentage.
    #[arg(long, default_value = "3", value_name = "NUMBER")]
    ok_total_unready_count: usize,

    /// How long scale-down is paused after a node is removed.
    #[arg(long, default_value = "0s", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_delay_after_delete: Duration,

    /// How long scale-down is paused after a scale-up.
    #[arg(long, default_value = "10m", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_delay_after_add: Duration,

    /// How long scale-down is paused after the removal of a node fails.
    #[arg(long, default_value = "3m", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_delay_after_failure: Duration,

    /// The time between tainting a node for removal and evicting its first pod.
    #[arg(long, default_value = "5s", value_parser = parse_duration, value_name = "DURATION")]
    node_delete_delay_after_taint: Duration,

    /// How long refused evictions are retried before the removal of a node is abandoned.
    #[arg(long, default_value = "2m", value_parser = parse_positive_duration, value_name = "DURATION")]
    max_pod_eviction_time: Duration,

    /// How many more seconds evicted pods may take to terminate.
    ///
    /// After that, the removal is abandoned and the node is kept. No pod's grace period is
    /// shortened.
    #[arg(long, default_value = "600", value_name = "SECONDS")]
    max_graceful_termination_sec: u32,

    /// How long an annotation can delay the deletion of a drained node.
    ///
    /// This applies to annotations with the prefix
    /// `delay-deletion.cluster-autoscaler.kubernetes.io/`.
    #[arg(long, default_value = "2m", value_parser = parse_duration, value_name = "DURATION")]
    node_deletion_delay_timeout: Duration,

    /// The maximum number of nodes that are removed at the same time.
    #[arg(
        long,
        alias = "max-empty-bulk-delete",
        default_value = "10",
        value_name = "NUMBER"
    )]
    max_scale_down_parallelism: NonZero<usize>,

    /// The maximum number of nodes with pods to evict that are removed at the same time.
    #[arg(long, default_value = "1", value_name = "NUMBER")]
    max_drain_parallelism: NonZero<usize>,

    /// Do not remove a node that runs a `kube-system` pod without a `PodDisruptionBudget`.
    ///
    /// This applies only until the pod is as old as `--blocking-system-pod-distruption-timeout`.
    #[arg(long, accept_go_bool_syntax = true)]
    skip_nodes_with_system_pods: bool,

    /// The age at which a `kube-system` pod without a `PodDisruptionBudget` stops preventing
    /// scale-down.
    ///
    /// The misspelling in the flag's name is cluster-autoscaler's.
    #[arg(long = "blocking-system-pod-distruption-timeout", alias = "blocking-system-pod-disruption-timeout", default_value = "1h", value_parser = parse_duration, value_name = "DURATION")]
    blocking_system_pod_disruption_timeout: Duration,

    /// Do not remove a node that runs a pod whose controller is not built into Kubernetes.
    #[arg(long, accept_go_bool_syntax = true)]
    skip_nodes_with_custom_controller_pods: bool,

    /// Do not remove a node that runs a pod with a `hostPath` volume or an `emptyDir` volume on
    /// disk.
    #[arg(long, accept_go_bool_syntax = true)]
    skip_nodes_with_local_storage: bool,
}

impl NodeScalingFlags {
    pub fn into_settings(self, drain: drain::DrainConfig) -> NodeScalingSettings {
        NodeScalingSettings {
            scan_interval: self.scan_interval,
            rules: NodeScalingConfig {
                threshold: self.scale_down_utilization_threshold,
                gpu_threshold: self.scale_down_gpu_utilization_threshold,
                unneeded_time: self.scale_down_unneeded_time,
                provision_time: self.max_node_provision_time,
                unready_time: self.scale_down_unready_time,
                ignore_daemon_set_requests: self.ignore_daemonsets_utilization,
                ignore_mirror_pod_requests: self.ignore_mirror_pods_utilization,
                expanders: self.expander,
                balancing: self.balance_similar_node_groups.then_some(BalancingConfig {
                    labels: self.balancing_label,
                    ignored_labels: self.balancing_ignore_label,
                }),
                new_pod_delay: self.new_pod_scale_up_delay,
                max_nodes_total: Some(self.max_nodes_total).filter(|it| *it > 0),
                enforce_min_size: self.enforce_node_group_min_size,
                back_off: BackOffConfig {
                    initial: self.initial_node_group_backoff_duration,
                    max: self.max_node_group_backoff_duration,
                    reset_after: self.node_group_backoff_reset_timeout,
                },
                taints: TaintConfig {
                    startup: self.startup_taint,
                    status: self.status_taint,
                },
                expendable_priority_cutoff: self.expendable_pods_priority_cutoff,
                scale_down_enabled: self.scale_down_enabled,
                scale_down_unready_enabled: self.scale_down_unready_enabled,
                ok_unready_count: self.ok_total_unready_count,
                max_unready: self.max_total_unready_percentage,
                delay_after_delete: self.scale_down_delay_after_delete,
                termination_timeout: Duration::from_secs(self.max_graceful_termination_sec.into()),
                deletion_delay_timeout: self.node_deletion_delay_timeout,
                max_parallel_removals: self.max_scale_down_parallelism.get(),
                delay_after_add: self.scale_down_delay_after_add,
                delay_after_failure: self.scale_down_delay_after_failure,
                delay_after_taint: self.node_delete_delay_after_taint,
                eviction_timeout: self.max_pod_eviction_time,
                max_drain_parallelism: self.max_drain_parallelism.get(),
                min_system_pod_age: if self.skip_nodes_with_system_pods {
                    self.blocking_system_pod_disruption_timeout
                } else {
                    Duration::ZERO
                },
                skip_custom_controller_pods: self.skip_nodes_with_custom_controller_pods,
                skip_local_storage: self.skip_nodes_with_local_storage,
                drain,
            },
        }
    }
}

fn parse_percentage(text: &str) -> Result<Fraction, &'static str> {
    let number = trim_quotes(text).trim_end_matches(['%', ' ']);
    (format!("{number}%").parse()).map_err(|_| "expected a number from 0 to 100")
}
