//! The commands. This is the only place that wires the parts together.

mod agent;
mod client;
mod completion;
mod doctor;
mod explain;
mod go_flags;
mod install;
mod kubeconfig;
mod logging;
mod manifests;
mod plan;
#[cfg(test)]
mod reference;
mod serve;
mod status;
mod stop;
mod take_over;
mod uninstall;

use std::{ffi::OsString, process::ExitCode};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use tokio::runtime::Builder;

/// More threads would only cost memory: even the largest cluster keeps less than one core busy.
const MAX_WORKER_THREADS: usize = 4;

/// Measures a Kubernetes cluster's load and acts on it.
#[derive(Parser)]
#[command(
    name = "plimsoll",
    version,
    propagate_version = true,
    args_override_self = true
)]
enum Command {
    /// Run the server, which serves the metrics APIs and runs the controllers.
    ///
    /// The flags that metrics-server also has keep their meanings and defaults, unless a flag's
    /// description says otherwise. The flags for proportional scaling are those of
    /// cluster-proportional-autoscaler, and the flags for finding node groups and scaling nodes are
    /// those of cluster-autoscaler.
    Serve(Box<serve::Flags>),
    /// Run the node agent, which watches for termination notices and reads container usage.
    ///
    /// The agent needs `--cloud`, `--usage` or both. It also accepts the arguments of GCP's
    /// k8s-node-termination-handler.
    ///
    /// In an installation, pass each flag as `--agent-arg=--name=value`, or in the chart's
    /// `agent.extraArgs`. The DaemonSet and the admission policy are adjusted to match the flags.
    Agent(Box<agent::Flags>),
    /// Print the manifests of an installation, for `kubectl apply -f -`.
    ///
    /// The command does not contact a cluster, and the same flags always give the same output.
    Manifests(manifests::Flags),
    /// Check an installation, from the API server to each kubelet, and print a fix for each fault.
    Doctor(doctor::Flags),
    /// Explain a scaler's replica count, why a pod is pending, or why a node is not removed.
    Explain(explain::Flags),
    /// List the HPAs, Autoscalers and ScaledObjects, with the problems of each.
    ///
    /// The command reads with your own permissions, and works for HPAs without Plimsoll installed.
    /// The exit code is 0 whatever problems it lists.
    Status(status::Flags),
    /// Simulate namespace quotas on a running cluster, without changing it.
    ///
    /// The command shows what would happen if each namespace claimed what its pods request, plus a
    /// margin. Plimsoll does not need to be installed. The flags are those of kotaplan.
    Plan(Box<plan::Flags>),
    /// Install or upgrade Plimsoll, and wait until its APIs respond.
    ///
    /// To finish an interrupted run, run the same command again.
    Install(install::Flags),
    /// Move APIs from another provider to a Plimsoll that is already running.
    ///
    /// This is the step that `install --take-over` includes, for an installation that Helm manages.
    /// First install the chart with `apiService.create=false`, and take the APIServices out of the
    /// other provider's Helm release. No request is lost, and an API that Plimsoll does not answer
    /// goes back to its previous provider.
    TakeOver(take_over::Flags),
    /// Remove Plimsoll, and return the APIs that it took over to their previous provider.
    Uninstall(uninstall::Flags),
    /// Print a shell completion script.
    ///
    /// To load it in bash, run `source <(plimsoll completion bash)`. In zsh, run
    /// `source <(plimsoll completion zsh)`. In fish, run `plimsoll completion fish | source`. Add
    /// the command to your shell's startup file to load it in every session.
    Completion(completion::Flags),
}

pub fn run() -> ExitCode {
    let command = Command::parse_from(normalize_arguments(std::env::args_os()));
    execute(command).unwrap_or_else(|error| {
        eprintln!("error: {}", crate::model::format_error_chain(&*error));
        ExitCode::FAILURE
    })
}

/// Rewrites the spellings that the replaced tools accept and that clap does not.
fn normalize_arguments(
    arguments: impl Iterator<Item = OsString>,
) -> impl Iterator<Item = OsString> {
    arguments
        .map(go_flags::underscores_to_dashes)
        .map(plan::normalize_kotaplan_flag)
        .filter_map(serve::normalize_go_flag)
}

fn execute(command: Command) -> Result<ExitCode> {
    // Fails only when a provider is installed already.
    let _ = crate::certs::crypto_provider().install_default();
    let runtime = runtime_builder(&command)
        .enable_all()
        .build()
        .context("cannot start the runtime")?;
    let result = runtime.block_on(async {
        match command {
            Command::Serve(flags) => serve::run(*flags).await.map(|()| ExitCode::SUCCESS),
            Command::Agent(flags) => agent::run(*flags).await.map(|()| ExitCode::SUCCESS),
            Command::Manifests(flags) => manifests::run(flags).map(|()| ExitCode::SUCCESS),
            Command::Doctor(flags) => doctor::run(flags).await,
            Command::Explain(flags) => explain::run(flags).await.map(|()| ExitCode::SUCCESS),
            Command::Status(flags) => status::run(flags).await.map(|()| ExitCode::SUCCESS),
            Command::Plan(flags) => plan::run(*flags).await,
            Command::Install(flags) => install::run(flags).await.map(|()| ExitCode::SUCCESS),
            Command::TakeOver(flags) => take_over::run(flags).await.map(|()| ExitCode::SUCCESS),
            Command::Uninstall(flags) => uninstall::run(flags).await.map(|()| ExitCode::SUCCESS),
            Command::Completion(flags) => {
                completion::run(&flags, Command::command()).map(|()| ExitCode::SUCCESS)
            }
        }
    });
    // Not waiting for blocking tasks: a DNS lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn runtime_builder(command: &Command) -> Builder {
    if let Command::Agent(_) = command {
        // It runs on every node, and nearly always waits.
        return Builder::new_current_thread();
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(threads.min(MAX_WORKER_THREADS));
    builder
}
