//! The API server's side: one watch per kind, folded into a shared index of slim records.

mod api_service;
mod autoscaler;
mod cluster_api;
mod condition;
mod decode;
mod disruption_budget;
mod eviction;
mod index;
mod lease;
mod list;
mod metadata;
mod mirror;
mod monitor;
mod node;
mod node_marks;
mod pod;
mod pod_metrics;
mod pool;
pub mod quota;
mod read;
mod service;
mod subjects;
mod surge;
mod switches;
mod watch;
mod workload;
mod writer;

pub use api_service::Registration;
pub use cluster_api::ClusterApi;
#[cfg(test)]
pub use decode::from_json;
pub use eviction::{Eviction, PodId};
pub use index::Index;
pub use lease::{Candidate, Leadership};
pub use list::{confirm_pods_on, list_kind, list_pods};
pub use mirror::{Mirror, Record};
pub use pod_metrics::PodMetrics;
pub use read::{read_node, read_pod};
pub use subjects::{ScrapeSources, Subject};
pub use switches::Switches;
pub use watch::{Freshness, follow_one, follow_settings, mirror};
pub use writer::{CallError, Scale, Scaler, Writer, call, call_within, reference_to};
