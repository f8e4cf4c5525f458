//! The vocabulary of custom metrics: what is asked for, where it is found, and why it may not be.

mod cadvisor;
mod endpoint;
mod hint;
mod inspect;
mod missing;
mod naming;
mod records;
mod want;

#[cfg(test)]
pub use self::endpoint::EndpointSource;
pub use self::{
    cadvisor::{cadvisor_metrics, cadvisor_recipe},
    endpoint::{PodEndpoint, endpoints_of},
    hint::{PortRef, Scheme, ScrapeHint},
    inspect::{Inspect, name_suggestions},
    missing::Missing,
    naming::{Formula, Recipe, metrics_from, metrics_on_page, recipes},
    records::{Monitor, MonitorTarget, Service},
    want::{Kind, Pick, Query, Scope, Want},
};
pub use super::object::pod::Port;
