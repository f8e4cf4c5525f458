//! Walks the path from the aggregator to the kubelets, and names each fault with its fix.

mod checks;
mod events;
mod finding;
mod fixes;
mod helm;
mod install;
mod permission;
mod probe;
mod report;
mod server;
mod shell;
mod shipped;
mod terminal;

use anyhow::{Context, Result};

use self::{install::Install, probe::Probe};
pub use self::{
    report::{Report, Verdict},
    shell::Kubectl,
    terminal::Palette,
};

/// Changes nothing in the cluster. Fails only when the API server does not answer at all.
pub async fn examine(
    client: kube::Client,
    namespace: Option<String>,
    kubectl: Kubectl,
) -> Result<Report> {
    let probe = Probe::new(client);
    let now = probe.time().await.context("cannot reach the cluster")?;
    let install = Install::find(&probe, namespace, kubectl, now).await;
    let outcomes = checks::run(&probe, &install).await;
    Ok(Report::new(&install.namespace, outcomes))
}
