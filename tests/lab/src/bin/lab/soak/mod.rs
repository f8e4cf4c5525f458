//! Two replicas under steady queries and churn, through one fault after another.

mod churn;
mod credentials;
mod faults;
mod observer;
mod tenants;

use std::{num::NonZero, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, ProcessUsage, SeededRng, Server};
use tokio::time::Instant;

use self::{
    churn::ChurningFleet,
    credentials::Keys,
    faults::{FaultInjector, InjectedFault},
    observer::Observer,
    tenants::Tenants,
};
use crate::product::{self, Profile};

const MEMORY_PERCENT: u64 = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Decides the faults' order and length, and whom they strike.
    #[arg(long, default_value = "1")]
    seed: u64,
    /// No fault begins after this long, once each has had its turn.
    #[arg(long, default_value = "20", conflicts_with = "short")]
    minutes: NonZero<u16>,
    /// Each fault once, on a smaller fleet. Recovery and memory are reported, but not judged.
    #[arg(long)]
    short: bool,
    /// Run this plimsoll binary instead of a release build.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

#[derive(Clone, Copy)]
struct Size {
    nodes: u16,
    pods_per_node: usize,
    resolution: Duration,
    query_period: Duration,
    /// The range of an outage of the API server or etcd, in seconds.
    outage: (u64, u64),
}

const SHORT: Size = Size {
    nodes: 10,
    pods_per_node: 4,
    resolution: Duration::from_secs(2),
    query_period: Duration::from_millis(500),
    outage: (5, 7),
};

const FULL: Size = Size {
    nodes: 20,
    pods_per_node: 8,
    resolution: Duration::from_secs(15),
    query_period: Duration::from_secs(1),
    outage: (10, 40),
};

pub async fn run(args: Args) -> Result<()> {
    let binary = product::given_or_built(args.binary.clone(), Profile::Release).await?;
    let size = if args.short { SHORT } else { FULL };
    eprintln!("Starting a control plane, a fleet and two replicas...");
    let lab = Lab::start().await?;
    let population = ChurningFleet::start(&lab, size).await?;
    let tenants = Tenants::create(&lab, &population).await?;
    let keys = Keys::issue(&lab).await?;
    let replica = || {
        (lab.server(&binary).resolution(size.resolution))
            .flag("--controllers=autoscaler,affinity,quota")
            .flags(keys.flags())
            .quiet()
            .start()
    };
    let replicas = [replica().await?, replica().await?];
    let observe = |replica| Observer::new(&lab, replica, &population, size);
    let observers = replicas.each_ref().map(observe);
    let mut campaign = FaultInjector {
        dice: SeededRng::new(args.seed),
        calm_since: Instant::now(),
        observers: &observers,
        population: &population,
        lab,
        replicas,
        tenants,
        keys,
        size,
    };

    let outcome = tokio::select! {
        outcome = run_rounds(&mut campaign, &args) => outcome,
        Err(error) = population.churn(SeededRng::new(!args.seed)) => Err(error.context("churn")),
        Err(error) = observers[0].watch() => Err(error.context("the first replica")),
        Err(error) = observers[1].watch() => Err(error.context("the second replica")),
    };
    if outcome.is_err() {
        campaign.replicas.iter().for_each(print_log_tail);
    }
    outcome
}

async fn run_rounds(campaign: &mut FaultInjector<'_>, args: &Args) -> Result<()> {
    let (start, size) = (Instant::now(), campaign.size);
    let end = start + Duration::from_mins(args.minutes.get().into());
    campaign.recover().await?;
    println!("Seed {}, a resolution of {:?}.", args.seed, size.resolution);
    println!("    at  fault                  metrics  controllers   resident  anonymous");

    let (mut settled, mut slowest) = (None, Duration::ZERO);
    while settled.is_none() || !args.short && Instant::now() < end {
        let mut round = InjectedFault::ROUND.to_vec();
        if args.short {
            // Expiring the watches restarts it too.
            round.retain(|it| !matches!(it, InjectedFault::ApiServerDown));
        } else {
            round.sort_by_cached_key(|_| campaign.dice.below(u64::MAX));
        }
        campaign.break_kubelets().await?;
        for trouble in round {
            if settled.is_some() && Instant::now() >= end {
                break;
            }
            let at = start.elapsed().as_secs();
            let recovery = campaign.inject_and_recover(trouble).await?;
            let memory = process_usage(campaign)?;
            println!(
                "{at:>5}s  {:21}{:>8.1}s{:>12.1}s{:>11}{:>11}",
                trouble.name(),
                recovery.metrics.as_secs_f64(),
                recovery.controllers.as_secs_f64(),
                memory.resident.to_string(),
                memory.anonymous.to_string(),
            );
            slowest = slowest.max(recovery.metrics);
        }
        settled = settled.or(Some(process_usage(campaign)?.resident));
    }
    campaign.tenants.await_mismatched_pod_evicted().await?;

    let (settled, last) = (
        settled.unwrap_or_default(),
        process_usage(campaign)?.resident,
    );
    let values: u64 = campaign.observers.iter().map(Observer::checked).sum();
    println!(
        "{values} values were right and current, through {} replacements of each pod.\n\
         Nothing was wrongly shrunk, evicted, granted or overwritten.",
        campaign.population.turnover()
    );
    if args.short {
        return Ok(());
    }
    println!("The slowest recovery took {slowest:.1?}. Memory went from {settled} to {last}.");
    // A recovery is seen only at the next query, and the next look at that.
    let bound = size.resolution * 2 + size.query_period * 2;
    ensure!(slowest <= bound, "recovery took over two scrape periods");
    ensure!(
        last < settled || last.is_near(settled, MEMORY_PERCENT),
        "memory grew by over {MEMORY_PERCENT} %"
    );
    Ok(())
}

/// Of the replica that is never killed.
fn process_usage(campaign: &FaultInjector) -> Result<ProcessUsage> {
    campaign.replicas[0].process_usage()
}

fn print_log_tail(replica: &Server) {
    eprintln!("{}", replica.log_tail());
}
