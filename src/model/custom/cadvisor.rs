//! The metrics that come from each kubelet's `/metrics/cadvisor`.

use super::{Recipe, metrics_from, recipes};

/// Without their prefix, `container_`. Series whose sum over containers means nothing are left out.
const SERIES: &[&str] = &[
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

pub fn cadvisor_metrics() -> impl Iterator<Item = String> {
    SERIES.iter().flat_map(|series| metrics_from(series))
}

/// How to get `metric` from cAdvisor, if it is one of cAdvisor's.
pub fn cadvisor_recipe(metric: &str) -> Option<Recipe> {
    let mut recipe = recipes(metric)
        .into_iter()
        .find(|it| SERIES.contains(&&*it.series[0]) && !it.needs_gauge_type())?;
    recipe.series[0].insert_str(0, "container_");
    Some(recipe)
}
