//! Custom metrics: requests for them, their scrape endpoints, and why one may have no value.

mod cadvisor;
mod endpoint;
mod inspect;
mod missing;
mod naming;
mod records;
mod request;
mod scrape_config;

#[cfg(test)]
pub use self::endpoint::EndpointSource;
pub use self::{
    cadvisor::{cadvisor_metric_names, cadvisor_rule_for},
    endpoint::{PodEndpoint, discover_endpoints},
    inspect::{ListPodMetricNamesFn, suggest_metric_names},
    missing::MissingReason,
    naming::{
        MetricFormula, MetricRule, metric_names_for_series, rules_for_metric,
        unambiguous_metric_names,
    },
    records::{MonitorTarget, PrometheusMonitor, Service},
    request::{MetricQuery, ObjectFilter, ObjectKind, ObjectScope, SeriesRequest},
    scrape_config::{PortRef, Scheme, ScrapeConfig},
};
pub use super::object::pod::Port;
