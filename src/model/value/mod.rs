//! Kubernetes' value types: names, labels, quantities and times.

pub mod backoff;
pub mod error;
pub mod field_selector;
pub mod labels;
pub mod name;
pub mod namespace_filter;
pub mod protobuf;
pub mod quantity;
pub mod syntax;
pub mod table;
pub mod text;
pub mod time;
pub mod uid;
pub mod units;
