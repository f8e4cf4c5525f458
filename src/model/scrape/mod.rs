//! The status and errors of scrapes.

pub mod error;
pub mod status;
