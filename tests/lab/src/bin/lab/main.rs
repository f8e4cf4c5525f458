//! The demo and the benchmarks: `cargo demo`, `cargo lab bench` and `cargo lab reaction`.

mod bench;
mod demo;
mod product;
mod reaction;

use anyhow::Result;
use clap::Parser;

/// The API that `kubectl top` and the HPA read.
const RESOURCE_METRICS: &str = "metrics.k8s.io/v1beta1";

/// Runs Plimsoll on a real control plane with simulated nodes.
#[derive(Parser)]
#[command(name = "lab")]
enum Command {
    /// Show Plimsoll at work, and leave a cluster to play with.
    Demo(demo::Args),
    /// Measure a server's memory, CPU, latency and correctness.
    Bench(bench::Args),
    /// Time an `Autoscaler` beside the built-in HPA, on a real node. Needs root.
    Reaction(reaction::Args),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Demo(args) => demo::run(args).await,
        Command::Bench(args) => bench::run(args).await,
        Command::Reaction(args) => reaction::run(args).await,
    }
}
