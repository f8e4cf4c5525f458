//! Times a drain, from a cloud's notice to the last of a full node's pods terminating.

mod trial;

use std::{num::NonZero, path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Cloud, Lab};
use tokio::time::sleep;

use self::trial::{LONG_GRACE, Outcome, PODS, SHORT_GRACE, Trial};
use crate::product::{self, Profile};

const SYSTEM_GRACE: &str = "--system-pod-grace-period=10s";
const IDLE_TIME: Duration = Duration::from_secs(20);
/// Notices are spread over this, so that they meet an agent that polls in every phase.
const POLL_PERIOD: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// How many drains to time for each cloud, with and without a budget.
    #[arg(long, default_value = "5")]
    rounds: NonZero<u8>,
    /// Run this plimsoll binary instead of a release build.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = product::given_or_built(args.binary, Profile::Release).await?;
    eprintln!("Starting a control plane, Plimsoll, and an agent for each cloud's mock...");
    let lab = Lab::builder().controllers().start().await?;
    let fleet = lab.fleet().nodes(3).start().await?;
    lab.grant_drains().await?;
    let server = lab
        .server(&binary)
        .flags(["--controllers=drain", SYSTEM_GRACE]);
    let _server = server.quiet().start().await?;
    let mut machines = Vec::new();
    for (cloud, node) in Cloud::ALL.into_iter().zip(fleet.nodes()) {
        let metadata = lab.metadata(cloud)?;
        metadata.set_preemptible(true);
        let agent = lab.agent(&binary, node.name(), &metadata).quiet();
        machines.push((node, agent.start().await?, metadata));
    }
    sleep(IDLE_TIME).await;
    for (_, agent, metadata) in &machines {
        let resident = agent.process_usage()?.resident;
        println!(
            "The idle {} agent is resident in {resident}.",
            metadata.cloud()
        );
    }

    println!("\n{PODS} pods, {SYSTEM_GRACE}, {} rounds.", args.rounds);
    println!(
        "{:5}  {:6}  {:>17}  {:>17}  {:>8}  {:>8}",
        "", "", "Node marked", "Last terminating", "Asks", "Asks"
    );
    println!(
        "{:5}  {:6}  {:>17}  {:>17}  {:>7}s  {:>7}s",
        "Cloud", "Budget", "median, worst", "median, worst", LONG_GRACE, SHORT_GRACE
    );
    for (node, _, metadata) in &machines {
        for has_budget in [false, true] {
            let mut outcomes = Vec::new();
            for round in 0..args.rounds.get() {
                let trial = Trial {
                    lab: &lab,
                    node,
                    metadata,
                    namespace: format!("{}-{has_budget}-{round}", metadata.cloud()),
                    has_budget,
                    delay: POLL_PERIOD * u32::from(round) / u32::from(args.rounds.get()),
                };
                outcomes.push(trial.run().await?);
            }
            print_row(metadata.cloud(), has_budget, &outcomes)?;
        }
    }
    Ok(())
}

/// Fails if a pod got more than it asked for, or less when there was time.
fn print_row(cloud: Cloud, has_budget: bool, outcomes: &[Outcome]) -> Result<()> {
    let times = |time: fn(&Outcome) -> Duration| {
        let mut times: Vec<_> = outcomes.iter().map(time).collect();
        times.sort();
        let [median, worst] = [times.len() / 2, times.len() - 1].map(|it| times[it].as_secs_f64());
        format!("{median:.2}s, {worst:.2}s")
    };
    let granted = |asked: i64| {
        let all = outcomes.iter().flat_map(|it| &it.graces);
        let granted = all.filter(|it| it.asked == asked).map(|it| it.granted);
        let (least, most) = granted
            .clone()
            .min()
            .zip(granted.max())
            .context("no pod asked")?;
        anyhow::Ok(least..=most)
    };
    let (long, short) = (granted(LONG_GRACE)?, granted(SHORT_GRACE)?);
    let [long_text, short_text] = [&long, &short].map(|it| format!("{}-{}s", it.start(), it.end()));
    println!(
        "{cloud:5}  {:6}  {:>17}  {:>17}  {long_text:>8}  {short_text:>8}",
        if has_budget { "shared" } else { "none" },
        times(|it| it.marked),
        times(|it| it.terminating),
    );
    let room = if cloud == Cloud::Aws { LONG_GRACE } else { 20 };
    ensure!(
        *long.end() <= room && *short.end() == SHORT_GRACE,
        "a grace period is wrong"
    );
    Ok(())
}
