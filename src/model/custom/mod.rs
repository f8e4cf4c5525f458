//! The vocabulary of custom metrics: what is asked for, where it is found, and why it may not be.

mod cadvisor;
mod endpoint;
mod missing;
mod naming;
mod want;

pub use cadvisor::{cadvisor_metrics, cadvisor_recipe};
pub use endpoint::{
    Monitor, MonitorTarget, PodEndpoint, Port, PortRef, Scheme, ScrapeHint, Service, endpoints_of,
};
pub use missing::Missing;
pub use naming::{Formula, Recipe, metrics_from, recipes};
pub use want::{Kind, Pick, Query, Scope, Want};
