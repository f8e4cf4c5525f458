//! Claims and the quota API, with no rights but the shipped ones.

mod api;
mod contention;
mod defaults;
mod kotary;
mod life;
pub mod stage;
mod writes;
