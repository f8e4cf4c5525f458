//! The drain controller, with no rights but the shipped ones.

mod order;
mod real_kubelet;
pub mod stage;
mod stages;
mod surge;
