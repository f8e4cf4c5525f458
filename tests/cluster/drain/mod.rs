//! The drain controller, with no rights but the shipped ones.

pub mod fixture;
mod order;
mod real_kubelet;
mod stages;
mod surge;
