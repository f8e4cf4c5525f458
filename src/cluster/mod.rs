//! The API server's side: watches and their caches, writes, and the leader election.

mod cache;
mod client;
mod cluster_api;
mod decode;
mod election;
mod kinds;
pub mod quota;
mod watch;

pub use self::{
    cache::{
        changes::Changes,
        cluster_cache::Index,
        described_objects::Subject,
        object_cache::{Mirror, Record, Revision},
        scrape_sources::ScrapeSources,
        workloads::WorkloadCache,
    },
    client::{
        api_client::Writer,
        autoscaler_status::AutoscalerStatusClient,
        config_map::ConfigMapClient,
        discovery::{MetricsApi, discover_kind},
        error::{CallError, call, call_within},
        events::EventRecorder,
        eviction::{Eviction, EvictionClient, PodId},
        external_metrics::read_external_metric,
        list::{list_kind, list_pods, list_quotas, list_replica_sets},
        node_marks::NodeClient,
        pod_metrics::PodMetrics,
        read::UncachedReader,
        scale::{Scale, ScaleClient, ScalePath},
        surge::SurgeClient,
        utf8::replace_invalid_utf8,
        write_queue::Priority,
    },
    cluster_api::{ClusterApi, NodeGroupCache, NodeGroupClient},
    decode::partial::without_bookkeeping,
    election::{
        gate::{ControllerGate, Suspension},
        lease::{Candidate, Leadership},
        modes::Switches,
    },
    kinds::{
        api_service::Registration,
        autoscaler::{AutoscalerKind, reference_to},
    },
    watch::{Freshness, StaleWatch, follow_one, follow_settings, mirror, publish_object},
};
#[cfg(test)]
pub use self::{client::read::PodsPredicate, decode::partial::from_json};
