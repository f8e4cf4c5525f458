//! Reads metrics from kubelets and pods into the store.

mod body;
mod custom;
mod dial;
mod exposition;
mod fetch;
mod kubelet;
mod lines;
mod pace;
mod schedule;
mod start;
mod telemetry;
mod tls;
mod visit;

pub use custom::{CustomScraper, Inspector, PodClient};
pub use kubelet::{Credentials, KubeletClient, KubeletOptions, Security};
pub use schedule::Scraper;
pub use telemetry::ScrapeMetrics;
pub use tls::Trust;
