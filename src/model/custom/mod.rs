//! The vocabulary of custom metrics: what is asked for, where it is found, and why it may not be.

mod cadvisor;
mod endpoint;
mod hint;
mod inspect;
mod missing;
mod naming;
mod records;
mod want;

pub use cadvisor::{cadvisor_metrics, cadvisor_recipe};
#[cfg(test)]
pub use endpoint::EndpointSource;
pub use endpoint::{PodEndpoint, endpoints_of};
pub use hint::{PortRef, Scheme, ScrapeHint};
pub use inspect::{Inspect, name_suggestions};
pub use missing::Missing;
pub use naming::{Formula, Recipe, metrics_from, metrics_on_page, recipes};
pub use records::{Monitor, MonitorTarget, Port, Service};
pub use want::{Kind, Pick, Query, Scope, Want};
