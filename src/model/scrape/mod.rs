//! How a scrape went.

pub mod fault;
pub mod status;
