//! The objects as the watches last saw them.

pub mod cluster_cache;
pub mod described_objects;
pub mod object_cache;
