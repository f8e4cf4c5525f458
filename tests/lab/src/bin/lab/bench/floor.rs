//! The least that any server could take: the same bytes over the same TLS, with no work done on them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use http::header::ACCEPT;
use http_body_util::BodyExt;
use plimsoll_lab::{Cpu, FixedReplyServer, Https, Server};
use rustix::time::{ClockId, clock_gettime};
use tokio::{task::spawn_blocking, time::interval};

use super::{
    Bench, GO_ACCEPT, RESOLUTION, REST, collect_garbage, hpa_client,
    latency::Latency,
    report,
    run::{FULL_LISTS, HPA_QUERIES},
    workload,
};

/// Plimsoll begins its scrapes in batches, this far apart.
const TICK: Duration = Duration::from_millis(500);

/// Takes the replies from the server, and then stops it.
pub async fn measure(bench: &Bench, server: Server) -> Result<()> {
    let hpa = hpa_client(&server);
    let query = hpa.get(&workload::hpa_query(0)).await?.success()?;
    let list = hpa.get(&workload::all_pods()).await?.success()?;
    drop(server);
    report("floor", "the same bytes, with no work");
    let replay = FixedReplyServer::start(query.body).await?;
    let mut client = replay.https().http2().connect().await?;
    let latency = Latency::of(HPA_QUERIES, async |_| client.get("/").await?.success());
    report("  an HPA's query", latency.await?);

    let replay = FixedReplyServer::start(list.body).await?;
    let mut client = replay.https().http2().connect().await?;
    let latency = Latency::of(FULL_LISTS, async |_| client.get("/").await?.success());
    report("  list of all pods", latency.await?);
    let latency = Latency::of(FULL_LISTS, async |_| client.get_and_discard("/").await);
    report("    discarded as read", latency.await?);

    if bench.stand_in.is_none() {
        report(
            "  API server's CPU, two lists",
            format!("{:.2?}", list_nodes_and_pods(bench).await?),
        );
    }
    let kubelets =
        bench.fleet.nodes().iter().map(|node| {
            (Https::to(node.address()).bearer("any")).header("accept-encoding", "gzip")
        });
    let kubelets: Vec<_> = kubelets.collect();
    // On a thread of its own, so that its CPU time is not the fleet's.
    let scrapes = spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(fetch_and_discard(&kubelets))
    });
    report("  CPU at rest", scrapes.await??);
    Ok(())
}

/// From the API server's cache and in protobuf, which is the cheapest form that has the pods' status.
async fn list_nodes_and_pods(bench: &Bench) -> Result<Duration> {
    collect_garbage(&bench.lab).await?;
    let before = bench.lab.api_server_usage()?.cpu_time;
    for resource in ["nodes", "pods"] {
        let request = http::Request::get(format!("/api/v1/{resource}?resourceVersion=0"));
        let request = request.header(ACCEPT, GO_ACCEPT).body(Vec::new().into())?;
        bench.lab.client().send(request).await?.collect().await?;
    }
    Ok(bench
        .lab
        .api_server_usage()?
        .cpu_time
        .saturating_sub(before))
}

/// The pages are not even inflated.
async fn fetch_and_discard(kubelets: &[Https]) -> Result<Cpu> {
    let mut connections = Vec::new();
    for kubelet in kubelets {
        connections.push(kubelet.connect().await?);
    }
    let thread_time =
        || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).context("no clock");
    let batches = usize::try_from(RESOLUTION.as_millis() / TICK.as_millis())?;
    let (began, before, mut ticks) = (Instant::now(), thread_time()?, interval(TICK));
    for batch in (0..batches).cycle() {
        ticks.tick().await;
        if began.elapsed() >= REST {
            break;
        }
        let due = connections.iter_mut().skip(batch).step_by(batches);
        try_join_all(due.map(async |it| it.get("/metrics/resource").await?.success())).await?;
    }
    Ok(Cpu::mean(
        thread_time()?.saturating_sub(before),
        began.elapsed(),
    ))
}
