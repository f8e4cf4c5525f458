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
    /// How a group is chosen: a chain of least-waste, most-pods, least-nodes, priority and random
    #[arg(long, default_value = "least-waste", value_delimiter = ',', action = ArgAction::Set, value_name = "LIST")]
    expander: Vec<Expander>,

    /// Keep the groups that differ only in their zone at the same size, when they grow
    #[arg(long, accept_go_bool_syntax = false)]
    balance_similar_node_groups: bool,

    /// Groups are similar when this label is equal, whatever else differs; may be repeated
    #[arg(long, value_parser = parse_label_key, conflicts_with = "balancing_ignore_label", value_name = "KEY")]
    balancing_label: Vec<Name>,

    /// A further label in which similar groups may differ; may be repeated
    #[arg(long, value_parser = parse_label_key, value_name = "KEY")]
    balancing_ignore_label: Vec<Name>,

    /// How old a pod must be before a node is added for it
    #[arg(long, default_value = "0s", value_parser = parse_duration, value_name = "DURATION")]
    new_pod_scale_up_delay: Duration,

    /// Pods below this priority get no node, and keep none
    #[arg(
        long,
        default_value = "-10",
        allow_negative_numbers = true,
        value_name = "PRIORITY"
    )]
    expendable_pods_priority_cutoff: i32,

    /// No group grows the cluster beyond this many nodes; 0 sets no limit
    #[arg(long, default_value = "0", value_name = "NUMBER")]
    max_nodes_total: usize,

    /// Grow a group that is below its minimum size
    #[arg(long, accept_go_bool_syntax = false)]
    enforce_node_group_min_size: bool,

    /// A taint that a node has only while it starts; may be repeated
    #[arg(long, alias = "ignore-taint", value_parser = parse_label_key, value_name = "KEY")]
    startup_taint: Vec<Name>,

    /// A taint that marks one node's state, and that a new node will not have; may be repeated
    #[arg(long, value_parser = parse_label_key, value_name = "KEY")]
    status_taint: Vec<Name>,

    /// How long a group gets no order after its first failure
    #[arg(long, default_value = "5m", value_parser = parse_positive_duration, value_name = "DURATION")]
    initial_node_group_backoff_duration: Duration,

    /// That time doubles with each further failure, up to this
    #[arg(long, default_value = "30m", value_parser = parse_positive_duration, value_name = "DURATION")]
    max_node_group_backoff_duration: Duration,

    /// After this time without a failure, the next one counts as the first
    #[arg(long, default_value = "3h", value_parser = parse_duration, value_name = "DURATION")]
    node_group_backoff_reset_timeout: Duration,

    /// How often usage and timers are looked at; pending pods are seen at once
    #[arg(long, default_value = "10s", value_parser = parse_duration, value_name = "DURATION")]
    scan_interval: Duration,

    /// How long a node may take to arrive, before its group is backed off
    #[arg(long, default_value = "15m", value_parser = parse_positive_duration, value_name = "DURATION")]
    max_node_provision_time: Duration,

    /// Remove the nodes that are not needed
    #[arg(long, accept_go_bool_syntax = true)]
    scale_down_enabled: bool,

    /// The share of a node, requested and used, up to which it is not needed
    #[arg(long, default_value = "0.5", value_name = "SHARE")]
    scale_down_utilization_threshold: Fraction,

    /// The same for the requests of a node with GPUs, where only those count
    #[arg(long, default_value = "0.5", value_name = "SHARE")]
    scale_down_gpu_utilization_threshold: Fraction,

    /// How long a node must stay under the threshold
    #[arg(long, default_value = "10m", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_unneeded_time: Duration,

    /// Leave the requests of DaemonSet pods out of a node's utilization
    #[arg(long, accept_go_bool_syntax = false)]
    ignore_daemonsets_utilization: bool,

    /// Leave the requests of static pods out of a node's utilization
    #[arg(long, accept_go_bool_syntax = false)]
    ignore_mirror_pods_utilization: bool,

    /// Remove the nodes that stay unready
    #[arg(long, accept_go_bool_syntax = true)]
    scale_down_unready_enabled: bool,

    /// How long a node must stay unready and under the threshold
    #[arg(long, default_value = "20m", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_unready_time: Duration,

    /// No node is removed while more than this percentage is unready
    #[arg(long, default_value = "45", value_parser = parse_percentage, value_name = "PERCENT")]
    max_total_unready_percentage: Fraction,

    /// This many unready nodes are allowed, whatever their percentage
    #[arg(long, default_value = "3", value_name = "NUMBER")]
    ok_total_unready_count: usize,

    /// How long no removal begins after a node was deleted
    #[arg(long, default_value = "0s", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_delay_after_delete: Duration,

    /// How long no removal begins after a group has grown
    #[arg(long, default_value = "10m", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_delay_after_add: Duration,

    /// How long no removal begins after one has failed
    #[arg(long, default_value = "3m", value_parser = parse_duration, value_name = "DURATION")]
    scale_down_delay_after_failure: Duration,

    /// The time between a node's taint and its first eviction
    #[arg(long, default_value = "5s", value_parser = parse_duration, value_name = "DURATION")]
    node_delete_delay_after_taint: Duration,

    /// How long refused evictions are tried again, before the node is kept
    #[arg(long, default_value = "2m", value_parser = parse_positive_duration, value_name = "DURATION")]
    max_pod_eviction_time: Duration,

    /// How many more seconds evicted pods may take to stop, before the node is kept
    #[arg(long, default_value = "600", value_name = "SECONDS")]
    max_graceful_termination_sec: u32,

    /// How long a delay-deletion annotation holds up the deletion of a drained node
    #[arg(long, default_value = "2m", value_parser = parse_duration, value_name = "DURATION")]
    node_deletion_delay_timeout: Duration,

    /// How many nodes are removed at once
    #[arg(
        long,
        alias = "max-empty-bulk-delete",
        default_value = "10",
        value_name = "NUMBER"
    )]
    max_scale_down_parallelism: NonZero<usize>,

    /// How many nodes that have pods are removed at once
    #[arg(long, default_value = "1", value_name = "NUMBER")]
    max_drain_parallelism: NonZero<usize>,

    /// Keep a node with a young kube-system pod that has no disruption budget
    #[arg(long, accept_go_bool_syntax = true)]
    skip_nodes_with_system_pods: bool,

    /// The age from which such a pod no longer keeps its node
    #[arg(long = "blocking-system-pod-distruption-timeout", alias = "blocking-system-pod-disruption-timeout", default_value = "1h", value_parser = parse_duration, value_name = "DURATION")]
    blocking_system_pod_disruption_timeout: Duration,

    /// Keep a node with a pod whose controller is not built into Kubernetes
    #[arg(long, accept_go_bool_syntax = true)]
    skip_nodes_with_custom_controller_pods: bool,

    /// Keep a node with a pod that has a hostPath or an emptyDir on disk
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
