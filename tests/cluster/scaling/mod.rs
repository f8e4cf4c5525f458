//! The `Autoscaler` and proportional scaling, with no rights but the shipped ones.

mod agreement;
mod autoscaler;
mod causes;
mod faults;
pub mod fixture;
mod load_step;
mod proportional;
mod schema;
mod situation;
