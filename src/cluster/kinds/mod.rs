//! How each watched kind is decoded.

pub mod api_service;
pub mod autoscaler;
pub mod disruption_budget;
pub mod hpa;
pub mod hpa_acceleration;
pub mod monitor;
pub mod node;
pub mod pod;
mod records;
pub mod scaler;
pub mod service;
pub mod workload;
