//! `plimsoll doctor`.

use std::{
    env,
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::Result;
use clap::Args;

use super::client::{ClusterFlags, Output, print};
use crate::setup::doctor::{self, Kubectl, Palette, Verdict};

/// Not 2, which is for a wrong command line.
const INCOMPLETE: u8 = 3;

#[derive(Args)]
#[command(
    after_help = "Exits with 0 if all is well, 1 on a fault, and 3 if a check could not run."
)]
pub struct Flags {
    /// Plimsoll's namespace [default: where its APIServices point, or kube-system]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Print the report for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let kubectl = Kubectl {
        cluster_flags: flags.cluster.as_given(),
    };
    let client = flags.cluster.client().await?;
    let report = Box::pin(doctor::examine(client, flags.namespace, kubectl)).await?;
    print(&match flags.output {
        Some(output) => output.render(&report)?,
        None => report.display(palette()).to_string(),
    })?;
    Ok(match report.verdict {
        Verdict::Healthy => ExitCode::SUCCESS,
        Verdict::Faulty => ExitCode::FAILURE,
        Verdict::Incomplete => ExitCode::from(INCOMPLETE),
    })
}

fn palette() -> Palette {
    let is_declined = env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty())
        || env::var_os("TERM").is_some_and(|it| it == "dumb");
    if io::stdout().is_terminal() && !is_declined {
        Palette::Colour
    } else {
        Palette::Plain
    }
}
