//! How the time of a list of all pods grows with the fleet.
//!
//! Two separate runs give an unreliable ratio: a virtual machine's speed drifts within minutes, and
//! a larger simulated fleet takes more of the cores that it shares with the server. So both fleets
//! run at once here, and their servers take turns.

use std::{num::NonZero, path::PathBuf};

use anyhow::{Context, Result};
use plimsoll_lab::{Connection, FixedReplyServer, Server};
use tokio::time::sleep;

use super::{
    Bench, FleetArgs, PODS_PER_NODE, REPLICAS, REST, hpa_client,
    latency::Latency,
    report,
    run::{FULL_LISTS, serve_command, start_server},
    workload,
};
use crate::product::{self, Profile};

#[derive(clap::Args)]
pub struct Args {
    /// How many nodes the first fleet has.
    #[arg(long, value_name = "NODES", default_value = "1000")]
    from: NonZero<u16>,
    /// How many nodes the second fleet has.
    #[arg(long, value_name = "NODES", default_value = "5000")]
    to: NonZero<u16>,
    /// How many turns each server has, for each ratio.
    #[arg(long, default_value = "10")]
    rounds: NonZero<usize>,
    /// Run this plimsoll binary instead of a release build.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

/// What the client does with a reply.
#[derive(Clone, Copy)]
enum ReplyHandling {
    JoinedIntoOneBuffer,
    DiscardedAsRead,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = product::given_or_built(args.binary, Profile::Release).await?;
    let command = serve_command(&binary)?;
    let (first_bench, first) = start_fleet_and_server(args.from, &command).await?;
    let (second_bench, second) = start_fleet_and_server(args.to, &command).await?;
    // A server scrapes more often just after its start.
    eprintln!("Waiting {REST:?} for both servers to settle...");
    sleep(REST).await;

    let mut plimsoll = [connect(&first).await?, connect(&second).await?];
    let first_floor = serve_same_reply(&mut plimsoll[0]).await?;
    let second_floor = serve_same_reply(&mut plimsoll[1]).await?;
    let mut floor = [
        first_floor.https().http2().connect().await?,
        second_floor.https().http2().connect().await?,
    ];
    for (title, handling) in [
        ("joined into one buffer", ReplyHandling::JoinedIntoOneBuffer),
        ("discarded as read", ReplyHandling::DiscardedAsRead),
    ] {
        for (label, clients) in [("Plimsoll", &mut plimsoll), ("floor", &mut floor)] {
            let [first_latency, second_latency] =
                time_in_turns(clients, handling, args.rounds).await?;
            println!();
            report(label, title);
            report(&format!("  {} nodes", args.from), &first_latency);
            report(&format!("  {} nodes", args.to), &second_latency);
            let ratio = second_latency
                .median()
                .div_duration_f64(first_latency.median());
            report("  ratio of the medians", format!("{ratio:.2}"));
        }
    }
    let verdict = first_bench.expected_usage.verify(&first).await;
    verdict.with_context(|| format!("at {} nodes", args.from))?;
    let verdict = second_bench.expected_usage.verify(&second).await;
    verdict.with_context(|| format!("at {} nodes", args.to))?;
    println!();
    report("correct within 1 %", "yes");
    Ok(())
}

async fn start_fleet_and_server(
    nodes: NonZero<u16>,
    command: &[String],
) -> Result<(Bench, Server)> {
    let fleet = FleetArgs {
        nodes,
        pods_per_node: PODS_PER_NODE,
        replicas: REPLICAS,
        demanded_pods: None,
        stand_in: true,
    };
    let bench = Bench::start(&fleet).await?;
    let server = start_server(&bench, command).await?;
    Ok((bench, server))
}

async fn connect(server: &Server) -> Result<Connection> {
    hpa_client(server).http2().connect().await
}

async fn serve_same_reply(client: &mut Connection) -> Result<FixedReplyServer> {
    let reply = client.get(&workload::all_pods()).await?.success()?;
    FixedReplyServer::start(reply.body).await
}

/// A turn is a series of lists as in `bench`, so that each server is timed with warm caches.
async fn time_in_turns(
    clients: &mut [Connection; 2],
    handling: ReplyHandling,
    rounds: NonZero<usize>,
) -> Result<[Latency; 2]> {
    let all_pods = workload::all_pods();
    let mut turns = [Vec::new(), Vec::new()];
    for _ in 0..rounds.get() {
        for (client, own_turns) in clients.iter_mut().zip(&mut turns) {
            let list = async |_| match handling {
                ReplyHandling::JoinedIntoOneBuffer => {
                    client.get(&all_pods).await?.success().map(drop)
                }
                ReplyHandling::DiscardedAsRead => client.get_and_discard(&all_pods).await,
            };
            own_turns.push(Latency::of(FULL_LISTS, list).await?);
        }
    }
    Ok(turns.map(|it| Latency::pooled(it.into_iter())))
}
