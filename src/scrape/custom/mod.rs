//! Scrapes custom metrics, from pods and from cAdvisor, for as long as they are requested.

mod cadvisor_page;
mod cpu_debts;
mod executor;
mod inspect;
mod page;
mod plan;
mod pod_client;
mod pod_page;
mod requests;
mod schedule;
mod selector_index;

pub use executor::ScrapeExecutor;
pub use inspect::PodMetricLister;
pub use pod_client::PodScrapeClient;
pub use schedule::CustomMetricScraper;
