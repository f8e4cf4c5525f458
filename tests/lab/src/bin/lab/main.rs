//! The demo and the benchmarks: `cargo demo` and `cargo lab`.

mod agent_cost;
mod bench;
mod cluster;
mod demo;
mod drain;
mod install;
mod product;
mod reaction;
mod soak;
mod triggers;

use anyhow::Result;
use clap::Parser;

/// The API that `kubectl top` and the HPA read.
const RESOURCE_METRICS: &str = "metrics.k8s.io/v1beta1";

const DIAGNOSTICS: &str = "diagnostics.plimsoll.dev/v1";

/// Runs Plimsoll on a real control plane with simulated nodes.
#[derive(Parser)]
#[command(name = "lab")]
enum Command {
    /// Show Plimsoll at work, and leave a cluster to play with.
    Demo(demo::Args),
    /// Start an empty cluster with a real node that has the release image. Needs root.
    Cluster(cluster::Args),
    /// Measure a server's memory, CPU, latency and correctness.
    Bench(bench::Args),
    /// Compare the time of a list of all pods between two sizes of fleet.
    ListGrowth(bench::list_growth::Args),
    /// Time a plain HPA, an accelerated one and an `Autoscaler`, on a real node. Needs root.
    Reaction(reaction::Args),
    /// Measure the agent that reads usage, on a full real node. Needs root.
    AgentCost(agent_cost::Args),
    /// Time a full node's drain, from each cloud's notice.
    Drain(drain::Args),
    /// Check two replicas through a seeded series of faults.
    Soak(soak::Args),
    /// Time the decision to add nodes for many pending pods.
    ScaleUp(bench::scale_up::Args),
    /// Time one namespace's queries and scaling, beside another with very large pages.
    NoisyTenant(bench::noisy_tenant::Args),
    /// Time a `ScaledObject` at zero, from a push to its Redis list.
    QueueReaction(triggers::reaction::Args),
    /// Measure many `ScaledObject`s on one Redis, at rest.
    TriggerCost(triggers::cost::Args),
    /// Install Kubernetes and the servers that triggers read, ahead of the tests.
    Install(install::Args),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Command::parse() {
        Command::Demo(args) => demo::run(args).await,
        Command::Cluster(args) => cluster::run(args).await,
        Command::AgentCost(args) => agent_cost::run(args).await,
        Command::Bench(args) => bench::run(args).await,
        Command::ListGrowth(args) => Box::pin(bench::list_growth::run(args)).await,
        Command::Drain(args) => drain::run(args).await,
        Command::Soak(args) => Box::pin(soak::run(args)).await,
        Command::Reaction(args) => reaction::run(args).await,
        Command::ScaleUp(args) => bench::scale_up::run(args).await,
        Command::NoisyTenant(args) => bench::noisy_tenant::run(args).await,
        Command::QueueReaction(args) => Box::pin(triggers::reaction::run(args)).await,
        Command::TriggerCost(args) => Box::pin(triggers::cost::run(args)).await,
        Command::Install(args) => install::run(args).await,
    }
}
