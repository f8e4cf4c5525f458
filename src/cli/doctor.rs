//! `plimsoll doctor`.

use std::{
    env,
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::Result;
use clap::Args;

use super::client::{ClusterFlags, PrintFormat, print};
use crate::setup::doctor::{self, ColourMode, Kubectl, OverallHealth};

/// clap uses 2 for an invalid command line.
const EXIT_INCOMPLETE: u8 = 3;

const EXIT_CODES_HELP: &str = "\
    The exit code is 0 if every check ran and found at most warnings, 1 if there is a fault or \
    the cluster cannot be reached, 2 if the command line is invalid, and 3 if no fault was found \
    but a check could not run.";

#[derive(Args)]
#[command(after_help = EXIT_CODES_HELP)]
pub struct Flags {
    /// The namespace that Plimsoll runs in [default: the one in its APIServices, or `kube-system`]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// Print the report in a machine-readable format.
    ///
    /// Without this flag, the report is text. It is coloured on a terminal, unless `NO_COLOR` is
    /// set.
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<PrintFormat>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let kubectl = Kubectl {
        cluster_flags: flags.cluster.to_kubectl_args(),
    };
    let client = flags.cluster.client().await?;
    let report = Box::pin(doctor::diagnose(client, flags.namespace, kubectl)).await?;
    print(&match flags.output {
        Some(output) => output.render(&report)?,
        None => report.display(detect_colour_mode()).to_string(),
    })?;
    Ok(match report.verdict {
        OverallHealth::Healthy => ExitCode::SUCCESS,
        OverallHealth::Faulty => ExitCode::FAILURE,
        OverallHealth::Incomplete => ExitCode::from(EXIT_INCOMPLETE),
    })
}

fn detect_colour_mode() -> ColourMode {
    let is_declined = env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty())
        || env::var_os("TERM").is_some_and(|it| it == "dumb");
    if io::stdout().is_terminal() && !is_declined {
        ColourMode::Colour
    } else {
        ColourMode::Plain
    }
}
