//! Machine termination: the cloud's notices, and the drain state on the Node.

pub mod drain;
pub mod notice;
