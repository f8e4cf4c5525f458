//! The drain controller, with no rights but the shipped ones.

mod order;
mod real_kubelet;
mod stage;
mod stages;
mod surge;
