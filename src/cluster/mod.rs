//! The API server's side: one watch per kind, folded into a shared index of slim records.

mod cache;
mod client;
mod cluster_api;
mod decode;
mod election;
mod kinds;
pub mod quota;
mod watch;

#[cfg(test)]
pub use self::decode::partial::from_json;
pub use self::{
    cache::{
        cluster_cache::Index,
        described_objects::{ScrapeSources, Subject},
        object_cache::{Mirror, Record, Revision},
    },
    client::{
        api_client::Writer,
        discovery::{MetricsApi, discover_kind},
        error::{CallError, call, call_within},
        eviction::{Eviction, PodId},
        list::{confirm_pods_on, list_kind, list_pods, list_quotas, list_replica_sets},
        pod_metrics::PodMetrics,
        read::{read_node, read_pod},
        scale::{Scale, Scaler},
        utf8::replace_invalid_utf8,
    },
    cluster_api::ClusterApi,
    decode::partial::without_bookkeeping,
    election::{
        lease::{Candidate, Leadership},
        modes::Switches,
    },
    kinds::{
        api_service::Registration,
        autoscaler::{AutoscalerKind, reference_to},
    },
    watch::{Freshness, follow_one, follow_settings, mirror},
};
