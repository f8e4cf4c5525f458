//! Plimsoll measures a Kubernetes cluster's load and acts on it.
//!
//! `docs/development/architecture.md` says what each module is for and which others it may use.

mod agent;
mod api;
mod aws;
mod certs;
mod cli;
mod cluster;
mod control;
mod engine;
mod explain;
mod model;
mod plan;
mod policy;
mod runner;
mod scrape;
mod setup;
mod sources;
mod status;
mod store;
#[cfg(test)]
mod testing;
mod triggers;
mod usage_protocol;

fn main() -> std::process::ExitCode {
    cli::run()
}
