//! What discovery lists for the custom metrics API.

use std::collections::BTreeSet;

/// The custom metrics of one resource. Each is a subresource of it.
pub struct ResourceMetricNames {
    pub resource: String,
    pub namespaced: bool,
    pub names: BTreeSet<String>,
}
