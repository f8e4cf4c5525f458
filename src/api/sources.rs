//! What the API groups answer from.

use std::sync::Arc;

use crate::{cluster::ClusterCache, store::MetricStore};

#[derive(Clone)]
pub struct DataSources {
    pub cache: Arc<ClusterCache>,
    pub store: Arc<MetricStore>,
}
