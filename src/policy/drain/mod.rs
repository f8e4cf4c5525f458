//! How a node is emptied before its machine ends: when, in which order, and with how much grace.

mod config;
mod marks;
mod order;
mod plan;
mod stage;
mod surge;
#[cfg(test)]
mod tests;
mod timetable;

pub use self::{
    config::Rules,
    marks::marks_for,
    order::{Tier, is_server, tier},
    plan::{History, Standing, Step, plan},
    stage::{Case, Stage, stages},
    surge::{detached_from, spare},
    timetable::Allowance,
};
