//! One server, from its start to its last query.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Server, StandIn};
use tokio::time::sleep;

use super::{
    Bench, HPA_USER, RESOLUTION, agents, collect_garbage, cpu_at_rest, expected_usage::Kind, floor,
    hpa_client, latency::Latency, moving, overload, report, tenants, workload,
};
use crate::{
    RESOURCE_METRICS,
    product::{self, Profile},
};

const START_UP_LIMIT: Duration = Duration::from_mins(10);
pub const HPA_QUERIES: usize = 500;
pub const FULL_LISTS: usize = 10;
const KUBECTL_RUNS: usize = 10;

#[derive(clap::Parser)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct Run {
    /// Then measure the same requests and replies over the same TLS, with no work on either side.
    #[arg(long)]
    floor: bool,
    /// Then give each Deployment an Autoscaler or an accelerated HPA, and measure what those add
    /// while all usage moves by 10 % from scrape to scrape.
    #[arg(long)]
    moving: bool,
    /// Then measure what an Autoscaler for each Deployment adds, with as many quota namespaces.
    /// The server needs --controllers=*,quota.
    #[arg(long)]
    tenants: bool,
    /// Then measure what it adds when simulated agents report on every pod. Their pods stay, so it
    /// must be a fleet's last run.
    #[arg(long)]
    agents: bool,
    /// Then list all pods from 200 clients at once, under a cap on memory.
    #[arg(long)]
    overload: bool,
    /// The server's command, last [default: a release build of `plimsoll serve`]
    #[arg(long, num_args = 1.., allow_hyphen_values = true, value_name = "COMMAND")]
    server: Vec<String>,
}

impl Run {
    pub async fn command(&self) -> Result<Vec<String>> {
        if self.server.is_empty() {
            let binary = product::build(Profile::Release).await?;
            let mut command = serve_command(&binary)?;
            command.extend(self.tenants.then(|| "--controllers=*,quota".into()));
            return Ok(command);
        }
        let words = self.server.iter().flat_map(|it| it.split_whitespace());
        Ok(words.map(String::from).collect())
    }

    pub(super) async fn measure(&self, bench: &Bench, command: &[String]) -> Result<()> {
        println!();
        report("server", command.join(" "));
        let server = start_server(bench, command).await?;
        server.register(&[RESOURCE_METRICS]).await?;
        let mut at_rest = None;
        if let Some(demanded) = &bench.demanded {
            demanded.measure(&bench.lab, &server).await?;
        } else {
            let cpu = cpu_at_rest(&server).await?;
            let (cpu, memory) = *at_rest.insert((cpu, server.process_usage()?.resident));
            report("CPU at rest", cpu);
            report("memory at rest", memory);
            measure_queries(bench, &server).await?;
        }
        let verdict = bench.expected_usage.clone().verify(&server).await;
        let usage = server.process_usage()?;
        report("peak memory", usage.peak_resident);
        report("  not mapped from a file, now", usage.anonymous);
        report(
            "correct within 1 %",
            if verdict.is_ok() { "yes" } else { "NO" },
        );
        if self.moving {
            let (cpu, _) = at_rest.context("--moving cannot follow --demanded-pods")?;
            moving::measure(bench, &server, cpu).await?;
        }
        if self.agents {
            agents::measure(
                bench,
                &server,
                at_rest.context("--agents cannot follow --demanded-pods")?,
            )
            .await?;
        }
        if self.tenants {
            tenants::measure(bench, &server).await?;
        }
        if self.overload {
            overload::measure(&server, bench.pods).await?;
        }
        if self.floor {
            floor::measure(bench, server).await?;
        }
        verdict
    }
}

pub(super) fn serve_command(plimsoll: &Path) -> Result<Vec<String>> {
    let program = plimsoll
        .to_str()
        .context("the binary's path is not UTF-8")?;
    Ok(vec![program.into(), "serve".into()])
}

/// Returns once the server lists every node and pod.
pub(super) async fn start_server(bench: &Bench, command: &[String]) -> Result<Server> {
    let (program, arguments) = command.split_first().context("--server is empty")?;
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let server = (bench.lab.server_command(program, &arguments))
        .resolution(RESOLUTION)
        .flags(bench.demanded.is_some().then_some(Server::SCRAPE_LOOPBACK))
        .flags(bench.stand_in.as_ref().map(StandIn::flag))
        .quiet();
    collect_garbage(&bench.lab).await?;
    let server = server.spawn().await?;
    let (started, before) = (Instant::now(), bench.lab.api_server_usage()?.cpu_time);
    await_all(bench, &server, Kind::Nodes).await?;
    report(
        "all nodes served after",
        format!("{:.1?}", started.elapsed()),
    );
    let spent = bench
        .lab
        .api_server_usage()?
        .cpu_time
        .saturating_sub(before);
    report("API server's CPU until then", format!("{spent:.2?}"));
    await_all(bench, &server, Kind::Pods).await?;
    report(
        "all pods served after",
        format!("{:.1?}", started.elapsed()),
    );
    server.ready().await?;
    Ok(server)
}

async fn await_all(bench: &Bench, server: &Server, kind: Kind) -> Result<()> {
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        let Err(missing) = bench.expected_usage.ensure_complete(server, kind).await else {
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

async fn measure_queries(bench: &Bench, server: &Server) -> Result<()> {
    let mut json = server.https_as(HPA_USER).http2().connect().await?;
    let mut hpa = hpa_client(server).http2().connect().await?;
    let deployments = (bench.pods / bench.replicas).max(1);
    let latency = Latency::of(HPA_QUERIES, async |run| {
        hpa.get(&workload::hpa_query(run % deployments))
            .await?
            .success()
    });
    report("an HPA's query, direct", latency.await?);

    let all_pods = workload::all_pods();
    let latency = Latency::of(FULL_LISTS, async |_| hpa.get(&all_pods).await?.success());
    report("list of all pods, direct", latency.await?);
    let latency = Latency::of(FULL_LISTS, async |_| hpa.get_and_discard(&all_pods).await);
    report("the same, discarded as read", latency.await?);
    let latency = Latency::of(FULL_LISTS, async |_| json.get(&all_pods).await?.success());
    report("the same in JSON", latency.await?);

    let top = async |_| bench.lab.kubectl(["top", "pods", "-A"]).await;
    report("kubectl top pods -A", Latency::of(KUBECTL_RUNS, top).await?);
    Ok(())
}
