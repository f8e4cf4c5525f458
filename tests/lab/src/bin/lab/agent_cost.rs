//! What the agent costs on a full node, with every pod watched by two replicas of the server.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use plimsoll_lab::{AgentPod, Cpu, Demand, Exporter, Lab, Program, eventually, objects};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    DIAGNOSTICS,
    product::{self, Profile},
};

const SET_UP_LIMIT: Duration = Duration::from_mins(10);
const MEASURED: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
pub struct Args {
    /// How many pods to watch, of one container each.
    #[arg(long, default_value = "110")]
    pods: usize,
    /// Run this plimsoll binary instead of a release build.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = product::given_or_built(args.binary, Profile::Release).await?;
    eprintln!("Starting a real node and {} pods...", args.pods);
    let lab = Lab::builder()
        .real_node()
        .flag(Program::Kubelet, format!("--max-pods={}", args.pods + 1));
    let lab = &lab.start().await?;
    Exporter::load(lab).await?;
    let start_server = || {
        lab.server(&binary)
            .resolution(Duration::from_secs(15))
            .flag("--controllers=none")
            .quiet()
            .start()
    };
    let servers = [start_server().await?, start_server().await?];
    servers[0].register(&[DIAGNOSTICS]).await?;
    let agent = AgentPod::start(lab, &binary).await?;

    let mut hpa = objects::hpa("default", "web", &[objects::cpu_metric(50)]);
    hpa["spec"]["maxReplicas"] = args.pods.into();
    let template = Exporter::template("web", Demand::new(0.0, 0.0));
    lab.apply(&json!([
        objects::deployment("default", "web", args.pods, &template),
        hpa
    ]))
    .await?;
    eventually("the agent measures every pod", SET_UP_LIMIT, async || {
        sleep(Duration::from_secs(5)).await;
        let served = lab
            .kubectl(["get", "nodetargets", "-o=jsonpath={..agent.servedPods}"])
            .await?;
        ensure!(served == args.pods.to_string(), "it measures {served}");
        Ok(())
    })
    .await?;

    let before = agent.process_usage().await?;
    sleep(MEASURED).await;
    let after = agent.process_usage().await?;
    println!(
        "{:32}{}",
        "CPU",
        Cpu::mean(after.cpu_time.saturating_sub(before.cpu_time), MEASURED)
    );
    println!("{:32}{}", "peak memory", after.peak_resident);
    println!("{:32}{}", "  not mapped from a file", after.anonymous);
    Ok(())
}
