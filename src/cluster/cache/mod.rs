//! The objects as the watches last saw them.

pub mod changes;
pub mod cluster_cache;
pub mod described_objects;
pub mod object_cache;
pub mod scrape_sources;
pub mod workloads;
