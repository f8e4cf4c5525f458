//! What one namespace notices while another, within every limit, has pages that are costly to read.

use std::{
    fmt::Write as _,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use plimsoll_lab::{
    Cpu, Demand, Fleet, Lab, PATIENCE, PodPage, PodServer, PodSpec, ReplicaLog, SeededRng, Server,
    Usage, eventually, objects,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{HPA_USER, RESOLUTION, grant_permissions, latency::Latency, report};
use crate::{
    product::{self, Profile},
    reaction::median_and_worst,
};

const NOISY: &str = "noisy";
const NOISY_PODS: usize = 100;
const PAGE_BYTES: usize = 13 << 20;
const SELECTORS: usize = 32;
/// Each selector picks one shard.
const SHARDS: usize = 1000;

const QUIET: &str = "quiet";
/// Half of them have their step before the noisy tenant's `Autoscaler` exists, and half after.
const QUIET_DEPLOYMENTS: usize = 24;
const GAUGE: &str = "queue_length";
const QUERY_PAUSE: Duration = Duration::from_millis(20);
const QUERIES_BETWEEN_STEPS: u64 = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Run this plimsoll binary instead of a release build.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = product::given_or_built(args.binary, Profile::Release).await?;
    let lab = Lab::start().await?;
    grant_permissions(&lab).await?;
    let fleet = lab.fleet().nodes(10).start().await?;
    let page = PodPage::text("").padded_with(large_page()?);
    let _noisy = serve(&fleet, NOISY, &vec![NOISY.to_owned(); NOISY_PODS], &page).await?;
    let apps: Vec<_> = (0..QUIET_DEPLOYMENTS)
        .map(|it| format!("app-{it}"))
        .collect();
    let quiet = serve(&fleet, QUIET, &apps, &PodPage::under(Demand::new(5.0, 0.0))).await?;
    let quiet: Vec<_> = apps.into_iter().zip(quiet).collect();

    let server = lab.server(binary).resolution(RESOLUTION);
    let server = server.flag(Server::SCRAPE_LOOPBACK).quiet().start().await?;
    let log = ReplicaLog::start(&lab, QUIET);
    let scaled = (quiet.iter())
        .flat_map(|(app, _)| scaled_deployment(QUIET, app, 1, &[objects::pods_metric(GAUGE, 10)]));
    lab.apply(&scaled.collect()).await?;
    await_statuses(&lab, QUIET, "ValidMetricFound", QUIET_DEPLOYMENTS).await?;
    let (before, after) = quiet.split_at(QUIET_DEPLOYMENTS / 2);
    report("alone", "");
    measure(&server, &log, before).await?;

    let metrics: Vec<_> = (0..SELECTORS).map(shard_metric).collect();
    lab.apply(&json!(scaled_deployment(
        NOISY, NOISY, NOISY_PODS, &metrics
    )))
    .await?;
    sleep(RESOLUTION).await;
    report("beside the noisy tenant", "");
    measure(&server, &log, after).await?;
    let status = autoscalers(&lab, NOISY).await?;
    for (what, sign) in [
        ("has values", "ValidMetricFound"),
        ("is told", "ScrapesSlowed"),
    ] {
        report(&format!("  the noisy one {what}"), status.contains(sign));
    }
    report("  peak memory", server.process_usage()?.peak_resident);
    Ok(())
}

/// Steps each gauge to four times its target at a random moment, with queries in between.
async fn measure(server: &Server, log: &ReplicaLog, apps: &[(String, PodServer)]) -> Result<()> {
    let mut client = server.https_as(HPA_USER).http2().connect().await?;
    let (began, cpu_time) = (Instant::now(), server.process_usage()?.cpu_time);
    let (mut rng, mut queries, mut steps) = (SeededRng::new(1), Vec::new(), Vec::new());
    for (app, pod) in apps {
        let path = format!(
            "/apis/custom.metrics.k8s.io/v1beta2/namespaces/{QUIET}/pods/%2A/{GAUGE}?labelSelector=app%3D{app}"
        );
        for _ in 0..QUERIES_BETWEEN_STEPS + rng.below(QUERIES_BETWEEN_STEPS) {
            let asked = Instant::now();
            client.get(&path).await?.success()?;
            queries.push(asked.elapsed());
            sleep(QUERY_PAUSE).await;
        }
        steps.push(Instant::now());
        pod.set_demand(Demand::new(40.0, 0.0))?;
    }
    let mut reactions = Vec::new();
    for ((app, _), step) in apps.iter().zip(steps) {
        let change = log.await_change(app, |_| true).await?;
        ensure!(change.at > step, "{app} was scaled before its step");
        reactions.push(change.at - step);
    }
    let used = server.process_usage()?.cpu_time.saturating_sub(cpu_time);
    report("  a query", Latency::from(queries));
    report("  reaction: median, worst", median_and_worst(reactions));
    report("  the server's CPU", Cpu::mean(used, began.elapsed()));
    Ok(())
}

/// Runs a pod for each entry of `apps`, with that as its label.
async fn serve(
    fleet: &Fleet,
    namespace: &str,
    apps: &[String],
    page: &PodPage,
) -> Result<Vec<PodServer>> {
    let spec = |(index, app): (usize, &String)| {
        PodSpec::new(namespace, &format!("pod-{index}"))
            .label("app", app)
            .container("app", Usage::new(100, 128))
            .scraped_at(fleet.port())
    };
    let mut servers = Vec::new();
    for pod in fleet.run(apps.iter().enumerate().map(spec)).await? {
        servers.push(pod.serve(page.clone()).await?);
    }
    Ok(servers)
}

fn scaled_deployment(namespace: &str, app: &str, replicas: usize, metrics: &[Value]) -> [Value; 2] {
    let mut autoscaler = objects::autoscaler(namespace, app, metrics);
    autoscaler["spec"]["minReplicas"] = replicas.into();
    autoscaler["spec"]["maxReplicas"] = (replicas * 4).into();
    [
        objects::deployment(namespace, app, replicas, &objects::template(app)),
        autoscaler,
    ]
}

fn shard_metric(shard: usize) -> Value {
    let mut metric = objects::pods_metric(GAUGE, 1_000_000);
    metric["pods"]["metric"]["selector"] = json!({"matchLabels": {"shard": shard.to_string()}});
    metric
}

/// Every line has the name that the selectors ask for, so none can be skipped by its name.
fn large_page() -> Result<Bytes> {
    let mut text = String::new();
    for line in 0.. {
        if text.len() >= PAGE_BYTES {
            break;
        }
        let (shard, customer) = (line % SHARDS, line / SHARDS);
        writeln!(
            text,
            r#"{GAUGE}{{customer="customer-{customer}",region="eu-west",shard="{shard}"}} 1"#
        )?;
    }
    Ok(text.into())
}

async fn autoscalers(lab: &Lab, namespace: &str) -> Result<String> {
    let path = format!("/apis/plimsoll.dev/v1/namespaces/{namespace}/autoscalers");
    Ok(lab.get(&path).await?.to_string())
}

async fn await_statuses(lab: &Lab, namespace: &str, sign: &str, count: usize) -> Result<()> {
    eventually(&format!("{count} have {sign}"), PATIENCE, async || {
        let found = autoscalers(lab, namespace).await?.matches(sign).count();
        ensure!(found == count, "{found} have");
        Ok(())
    })
    .await
}
