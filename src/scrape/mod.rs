//! Reads metrics from kubelets, agents and pods into the store.

mod agent;
mod attempt;
mod body;
mod custom;
mod dial;
mod exposition;
mod fetch;
mod kubelet;
mod lines;
mod schedule;
mod telemetry;
mod timer;
mod tls;
mod tls_stream;
mod warm_up;

pub use agent::{AgentConnector, AgentSupervisor};
pub use custom::{CustomMetricScraper, PodMetricLister, PodScrapeClient, ScrapeExecutor};
pub use exposition::{Format, SeriesLine};
pub use kubelet::{KubeletClient, KubeletCredentials, KubeletOptions, KubeletSecurity};
pub use schedule::KubeletScraper;
pub use telemetry::ScrapeMetrics;
pub use tls::ServerTrust;
