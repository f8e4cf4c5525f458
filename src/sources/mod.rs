//! The scaling engine's metric sources, one in each file.

mod custom;
mod external;
mod kubelet_time;
mod name_suggestions;
mod polled;
mod resource;
mod unsupported;

use std::sync::Arc;

use crate::{
    cluster::ClusterCache, engine::MetricSource, model::custom::ListPodMetricNamesFn,
    runner::Runner, store::MetricStore,
};

/// `inspect` is `None` when custom metrics are switched off.
pub fn all(
    cache: &Arc<ClusterCache>,
    store: &Arc<MetricStore>,
    client: &kube::Client,
    runner: &Runner,
    inspect: Option<ListPodMetricNamesFn>,
) -> Vec<Box<dyn MetricSource>> {
    vec![
        Box::new(resource::ResourceSource::new(store)),
        Box::new(custom::CustomSource::new(cache, store, inspect)),
        Box::new(external::ExternalSource::new(client, runner)),
        Box::new(unsupported::UnsupportedSource),
    ]
}
