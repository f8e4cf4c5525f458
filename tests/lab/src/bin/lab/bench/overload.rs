//! Many clients that list all pods, beside slow readers and idle connections.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use http::StatusCode;
use plimsoll_lab::{Memory, Server};

use super::{hpa_client, latency::Latency, report, workload};

const CLIENTS: usize = 200;
const ROUNDS: usize = 3;
const STALLED: usize = 30;
const IDLE: usize = 200;
const QUERIES: usize = 100;

/// What the manual allows beyond the memory at rest.
const ALLOWANCE: Memory = Memory::mebibytes(64);
const ALLOWANCE_PER_POD: Memory = Memory { bytes: 2048 };

pub async fn measure(server: &Server, pods: usize) -> Result<()> {
    let allowance = Memory {
        bytes: ALLOWANCE.bytes + ALLOWANCE_PER_POD.bytes * pods as u64,
    };
    server.cap_memory(allowance)?;
    let client = hpa_client(server);
    let all_pods = workload::all_pods();
    let mut hpa = client.clone().http2().connect().await?;
    // One by one, since the server allows only so many on which nobody has authenticated yet.
    let mut connections = Vec::new();
    for _ in 0..CLIENTS + STALLED + IDLE {
        let mut connection = client.connect().await?;
        connection.get(&workload::hpa_query(0)).await?.success()?;
        connections.push(connection);
    }
    let (busy, rest) = connections.split_at_mut(CLIENTS);
    let _unread = try_join_all(rest[..STALLED].iter_mut().map(|it| it.ask(&all_pods))).await?;

    let lists = try_join_all(busy.iter_mut().map(async |connection| {
        let mut refused = 0;
        for _ in 0..ROUNDS {
            let reply = connection.get(&all_pods).await?;
            let is_refused = reply.status == StatusCode::TOO_MANY_REQUESTS;
            ensure!(is_refused || reply.status.is_success(), "{}", reply.status);
            refused += usize::from(is_refused);
        }
        Ok(refused)
    }));
    // On a task of its own, so that reading the lists is not timed with it.
    let queries = tokio::spawn(async move {
        let mut durations = Vec::new();
        for _ in 0..QUERIES {
            hpa.get("/readyz").await?.success()?;
            let started = std::time::Instant::now();
            hpa.get(&workload::hpa_query(0)).await?.success()?;
            durations.push(started.elapsed());
        }
        anyhow::Ok(Latency::from(durations))
    });
    let refused: usize = lists.await?.into_iter().sum();
    report(
        "overload",
        format!("{CLIENTS} clients, {STALLED} stalled, {IDLE} idle"),
    );
    report("  memory capped at", format!("{allowance} more"));
    report(
        "  lists refused with 429",
        format!("{refused} of {}", CLIENTS * ROUNDS),
    );
    report("  an HPA's query", queries.await??);
    report("  peak memory", server.process_usage()?.peak_resident);
    ensure!(
        refused > 0,
        "no list got 429: the fleet is too small for an overload, or the server sheds no load"
    );
    Ok(())
}
