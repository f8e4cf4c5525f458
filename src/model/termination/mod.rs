//! The end of a machine: what its cloud announces, and the marks of its drain.

pub mod drain;
pub mod notice;
