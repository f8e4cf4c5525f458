//! Decodes the API's JSON and protobuf into cached types that keep only what Plimsoll uses.

pub mod condition;
pub mod interner;
pub mod item;
pub mod metadata;
pub mod partial;
