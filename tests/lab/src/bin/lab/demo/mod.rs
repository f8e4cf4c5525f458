//! A guided look at Plimsoll. Each scene is a module with a `play` function.

mod affinity;
mod cpu_step;
mod custom;
mod drain;
mod nodes;
mod quota;
mod top;

use std::path::PathBuf;

use anyhow::Result;
use plimsoll_lab::{ClusterApiVersion, Fleet, Lab, Program, Server};

use crate::{
    DIAGNOSTICS, RESOURCE_METRICS,
    product::{self, Profile},
};

#[derive(clap::Args)]
pub struct Args {
    /// Exit after the last scene.
    #[arg(long)]
    once: bool,
    /// Run this plimsoll binary instead of building one.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

/// What the scenes share.
struct DemoContext<'a> {
    lab: &'a Lab,
    fleet: &'a Fleet,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = product::given_or_built(args.binary, Profile::Dev).await?;
    println!("Starting a real Kubernetes control plane, three simulated nodes and Plimsoll...");
    let lab = Lab::builder().controllers().start().await?;
    let fleet = lab.fleet().nodes(3).start().await?;
    lab.grant_custom_metrics().await?;
    lab.grant_autoscalers().await?;
    lab.grant_quotas().await?;
    lab.grant_drains().await?;
    lab.grant_nodes().await?;
    lab.grant_agent_usage().await?;
    let _agents = fleet.start_usage_agents(&lab).await?;
    let provider = fleet.provider(&lab, ClusterApiVersion::V1Beta2).await?;
    let quick = ["--pod-scrape-interval=1s", "--rate-window=5s"];
    let server = lab
        .server(&binary)
        .flag(Server::SCRAPE_LOOPBACK)
        .flag("--controllers=*,quota,nodes")
        .flags(nodes::FLAGS)
        .flags(quick);
    let server = server.quiet().start().await?;
    server
        .register(&[
            RESOURCE_METRICS,
            "metrics.k8s.io/v1",
            "custom.metrics.k8s.io/v1beta1",
            "custom.metrics.k8s.io/v1beta2",
            DIAGNOSTICS,
            "quota.plimsoll.dev/v1",
        ])
        .await?;

    let stage = DemoContext {
        lab: &lab,
        fleet: &fleet,
    };
    cpu_step::play(&stage, &binary).await?;
    top::play(&stage).await?;
    let _pod_servers = custom::play(&stage).await?;
    quota::play(&stage).await?;
    drain::play(&stage, &binary).await?;
    affinity::play(&stage).await?;
    nodes::play(&stage, &provider).await?;

    if !args.once {
        println!("\nThe cluster is yours until Ctrl-C. In another terminal:\n");
        println!("  export KUBECONFIG={}", lab.kubeconfig().display());
        println!("  {} top pods -A", lab.program(Program::Kubectl).display());
        println!("  tail -f {}", server.dir().join("server.log").display());
        tokio::signal::ctrl_c().await?;
    }
    Ok(())
}

impl DemoContext<'_> {
    /// Shows a kubectl command and its output.
    async fn show(&self, args: &str) -> Result<()> {
        let output = self.lab.kubectl(args.split_whitespace()).await?;
        println!("\n$ kubectl {args}\n{}", output.trim_end());
        Ok(())
    }
}
