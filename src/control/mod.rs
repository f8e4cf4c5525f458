//! The controllers. Each is a thin loop: read the caches, ask `policy`, write.

pub mod affinity;
pub mod autoscaler;
pub mod drain;
pub mod hpa;
pub mod nodes;
pub mod proportional;
pub mod quota;
mod rescales;

pub use self::rescales::RescaleCounter;
