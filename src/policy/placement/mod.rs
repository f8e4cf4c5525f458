//! Whether the scheduler would put a pod on a node: its default filters, over a snapshot of the cluster.
//!
//! As in the scheduler, [`ClusterSnapshot::pre_filter`] does once for a pod what is the same for every
//! node, and [`ClusterSnapshot::check_fit`] then decides for one node.

mod device_matching;
mod devices;
mod domain_counts;
mod domains;
mod error;
mod first_fit;
mod ids;
mod node_affinity;
mod node_info;
mod pod_index;
mod snapshot;
#[cfg(test)]
mod tests;
mod topology;
mod volumes;

pub use self::{
    error::{FitError, PreFilterError},
    first_fit::{FirstFitNodes, are_equivalent_pods},
    ids::NodeId,
    node_affinity::{AffinityMismatch, find_affinity_mismatch},
    node_info::{NodeInfo, check_taints_and_affinity},
    snapshot::{ClusterSnapshot, PreFilterState},
};
