//! The `Autoscaler` and proportional scaling, with no rights but the shipped ones.

mod agreement;
mod autoscaler;
mod causes;
mod faults;
mod load_step;
mod proportional;
mod schema;
mod situation;
pub mod stage;
