//! Reads metrics from kubelets into the store.

mod dial;
mod exposition;
mod fetch;
mod kubelet;
mod lines;
mod schedule;
mod telemetry;
mod tls;

pub use kubelet::{Credentials, KubeletClient, KubeletOptions, Security};
pub use schedule::Scraper;
pub use telemetry::ScrapeMetrics;
pub use tls::Trust;
