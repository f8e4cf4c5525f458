//! The metrics that come from each kubelet's `/metrics/cadvisor`.

use super::{MetricRule, metric_names_for_series, rules_for_metric};

/// These lack their `container_` prefix. Series that cannot be summed over containers are omitted.
const CADVISOR_SERIES: &[&str] = &[
    "cpu_cfs_periods_total",
    "cpu_cfs_throttled_periods_total",
    "cpu_cfs_throttled_seconds_total",
    "cpu_load_average_10s",
    "cpu_system_seconds_total",
    "cpu_usage_seconds_total",
    "cpu_user_seconds_total",
    "file_descriptors",
    "fs_inodes_free",
    "fs_io_current",
    "fs_io_time_seconds_total",
    "fs_io_time_weighted_seconds_total",
    "fs_limit_bytes",
    "fs_read_seconds_total",
    "fs_reads_bytes_total",
    "fs_reads_merged_total",
    "fs_reads_total",
    "fs_sector_reads_total",
    "fs_sector_writes_total",
    "fs_usage_bytes",
    "fs_write_seconds_total",
    "fs_writes_bytes_total",
    "fs_writes_merged_total",
    "fs_writes_total",
    "memory_cache",
    "memory_failcnt",
    "memory_kernel_usage",
    "memory_mapped_file",
    "memory_max_usage_bytes",
    "memory_rss",
    "memory_swap",
    "memory_usage_bytes",
    "memory_working_set_bytes",
    "network_receive_bytes_total",
    "network_receive_errors_total",
    "network_receive_packets_dropped_total",
    "network_receive_packets_total",
    "network_transmit_bytes_total",
    "network_transmit_errors_total",
    "network_transmit_packets_dropped_total",
    "network_transmit_packets_total",
    "oom_events_total",
    "pressure_cpu_stalled_seconds_total",
    "pressure_cpu_waiting_seconds_total",
    "pressure_io_stalled_seconds_total",
    "pressure_io_waiting_seconds_total",
    "pressure_memory_stalled_seconds_total",
    "pressure_memory_waiting_seconds_total",
    "processes",
    "sockets",
    "spec_cpu_quota",
    "spec_cpu_shares",
    "spec_memory_limit_bytes",
    "tasks_state",
    "threads",
];

pub fn cadvisor_metric_names() -> impl Iterator<Item = String> {
    CADVISOR_SERIES
        .iter()
        .flat_map(|series| metric_names_for_series(series))
}

/// Returns `None` unless `metric` is derived from a cAdvisor series.
pub fn cadvisor_rule_for(metric: &str) -> Option<MetricRule> {
    let mut rule = rules_for_metric(metric)
        .into_iter()
        .find(|it| CADVISOR_SERIES.contains(&&*it.series[0]) && !it.needs_gauge_type())?;
    rule.series[0].insert_str(0, "container_");
    Some(rule)
}
