//! Plimsoll against a real control plane. Tests that need a real kubelet, and so root, are
//! ignored by default: `cargo test -- --ignored` runs them.

mod acceleration;
mod affinity;
mod agent;
mod auth;
mod custom;
mod diagnostics;
mod doctor;
mod drain;
mod explain;
mod guides;
mod hpa;
mod install;
mod kubelets;
mod metrics_api;
mod nodes;
mod own_metrics;
mod planning;
mod quota;
mod real_kubelet;
mod replicas;
mod samples;
mod scaled_objects;
mod scaling;
mod serving;
mod status;
mod support;
mod triggers;
mod upgrade;
