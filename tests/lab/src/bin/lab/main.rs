//! The demo and the benchmark: `cargo demo` and `cargo lab bench`.

mod bench;
mod demo;
mod product;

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
}

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Demo(args) => demo::run(args).await,
        Command::Bench(args) => bench::run(args).await,
    }
}
