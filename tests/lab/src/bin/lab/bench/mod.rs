//! Measures any server that takes metrics-server's flags, on a fleet at a real kubelet's pace.

mod census;
mod demand;
mod latency;
mod workload;

use std::{
    fmt::Display,
    num::NonZero,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Cpu, Lab, Refresh, Server};
use tokio::time::sleep;

use self::{census::Census, demand::Demanded, latency::Latency};
use crate::{
    RESOURCE_METRICS,
    product::{self, Profile},
};

const RESOLUTION: Duration = Duration::from_secs(15);
/// A whole number of scrape periods, so that a server that works in rounds is measured fairly.
const REST: Duration = RESOLUTION.saturating_mul(4);
const START_UP_LIMIT: Duration = Duration::from_mins(10);

const HPA_USER: &str = "system:serviceaccount:kube-system:horizontal-pod-autoscaler";
const HPA_QUERIES: usize = 500;
const FULL_LISTS: usize = 10;
const KUBECTL_RUNS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// How many nodes to simulate.
    #[arg(long)]
    nodes: NonZero<u16>,
    /// How many pods, of two containers each, run on a node.
    #[arg(long, default_value = "30")]
    pods_per_node: NonZero<u16>,
    /// Instead of timing queries, measure what it adds when an HPA wants one metric of this many
    /// more pods, each with 1,000 series.
    #[arg(long, value_name = "PODS")]
    demanded_pods: Option<NonZero<u16>>,
    /// The server's command, split at spaces [default: a release build of `plimsoll serve`]
    #[arg(long, value_name = "COMMAND")]
    server: Option<String>,
}

pub async fn run(args: Args) -> Result<()> {
    let (program, arguments) = match &args.server {
        Some(command) => {
            let mut words = command.split_whitespace();
            (
                PathBuf::from(words.next().context("--server is empty")?),
                words.collect(),
            )
        }
        None => (product::build(Profile::Release).await?, vec!["serve"]),
    };
    let nodes = args.nodes.get();
    let pods = usize::from(nodes) * usize::from(args.pods_per_node.get());

    eprintln!("Creating {nodes} nodes and {pods} pods...");
    let lab = Lab::start().await?;
    let fleet = lab
        .fleet()
        .nodes(nodes)
        .refresh(Refresh::KUBELET)
        .start()
        .await?;
    let mut running = fleet.run((0..pods).map(workload::pod)).await?;
    let demanded = match args.demanded_pods {
        Some(count) => Some(Demanded::start(&fleet, count.get()).await?),
        None => None,
    };
    running.extend(demanded.iter().flat_map(|it| it.pods.clone()));
    let census = Census::take(&fleet, &running)?;
    lab.grant_custom_metrics().await?;

    eprintln!("Measuring, for about three minutes...\n");
    // Until its second sample a container's counter is zero, as it is not in a settled cluster.
    sleep(Refresh::KUBELET.longest()).await;
    report("server", args.server.as_deref().unwrap_or("plimsoll serve"));
    report(
        "fleet",
        format!(
            "{nodes} nodes, {} pods, scraped every {RESOLUTION:?}",
            running.len()
        ),
    );
    let api_server_before = lab.api_server_footprint()?.cpu_time;
    let started = Instant::now();
    let server = lab
        .server_command(program, &arguments)
        .resolution(RESOLUTION)
        .flags(demanded.is_some().then_some(Server::SCRAPE_LOOPBACK))
        .quiet();
    let server = server.spawn().await?;
    wait_until_all_served(&server, &census).await?;
    report("all served after", format!("{:.1?}", started.elapsed()));
    let api_server = lab
        .api_server_footprint()?
        .cpu_time
        .saturating_sub(api_server_before);
    report("API server's CPU until then", format!("{api_server:.1?}"));

    server.register(&[RESOURCE_METRICS]).await?;
    if let Some(demanded) = &demanded {
        demanded.measure(&lab, &server).await?;
    } else {
        report("CPU at rest", cpu_at_rest(&server).await?);
        report("memory at rest", server.footprint()?.resident);
        measure_queries(&lab, &server, pods).await?;
    }

    let verdict = census.verify(&server).await;
    report("peak memory", server.footprint()?.peak_resident);
    report(
        "correct within 1 %",
        if verdict.is_ok() { "yes" } else { "NO" },
    );
    verdict
}

fn report(what: &str, value: impl Display) {
    println!("{what:<32}{value}");
}

async fn wait_until_all_served(server: &Server, census: &Census) -> Result<()> {
    server.ready().await?;
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        let Err(missing) = census.ensure_complete(server).await else {
            return Ok(());
        };
        ensure!(
            server.exit_status()?.is_none(),
            "the server exited:\n{}",
            server.log()
        );
        ensure!(
            started.elapsed() < START_UP_LIMIT,
            "after {START_UP_LIMIT:?}: {missing:#}"
        );
        // Long lists are costly, and asking must not hold up what it waits for.
        sleep((asked.elapsed() * 2).max(Duration::from_millis(500))).await;
    }
}

async fn cpu_at_rest(server: &Server) -> Result<Cpu> {
    let before = server.footprint()?.cpu_time;
    sleep(REST).await;
    let used = server.footprint()?.cpu_time.saturating_sub(before);
    Ok(Cpu {
        nanocores: u64::try_from(used.as_nanos())? / REST.as_secs(),
    })
}

async fn measure_queries(lab: &Lab, server: &Server, pods: usize) -> Result<()> {
    let mut hpa = server.https_as(HPA_USER).http2().connect().await?;
    let deployments = (pods / workload::REPLICAS).max(1);
    let latency = Latency::of(HPA_QUERIES, async |run| {
        hpa.get(&workload::hpa_query(run % deployments))
            .await?
            .success()
    });
    report("an HPA's query, direct", latency.await?);

    let all_pods = format!("/apis/{RESOURCE_METRICS}/pods");
    let latency = Latency::of(FULL_LISTS, async |_| hpa.get(&all_pods).await?.success());
    report("list of all pods, direct", latency.await?);

    let latency = Latency::of(KUBECTL_RUNS, async |_| {
        lab.kubectl(["top", "pods", "-A"]).await
    });
    report("kubectl top pods -A", latency.await?);
    Ok(())
}
