//! Scrapes custom metrics, from pods and from cAdvisor, for as long as they are wanted.

mod cadvisor_page;
mod inspect;
mod page;
mod plan;
mod pod_client;
mod pod_page;
mod schedule;
mod wants;

pub use inspect::Inspector;
pub use pod_client::PodClient;
pub use schedule::CustomScraper;
