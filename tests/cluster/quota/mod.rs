//! Claims and the quota API, with no rights but the shipped ones.

mod api;
mod contention;
mod defaults;
pub mod fixture;
mod kotary;
mod lifecycle;
mod writes;
