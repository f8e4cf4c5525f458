//! Checks each step from the aggregator to the kubelets, and reports each problem with its fix.

mod checks;
mod events;
mod expected;
mod finding;
mod fixes;
mod helm;
mod install;
mod permission;
mod reader;
mod report;
mod server;
mod shell;
mod terminal;

use anyhow::{Context, Result};

use self::{install::InstallInfo, reader::ClusterReader};
pub use self::{
    report::{DoctorReport, OverallHealth},
    shell::Kubectl,
    terminal::ColourMode,
};

/// Changes nothing in the cluster. Fails only when the API server does not answer at all.
pub async fn diagnose(
    client: kube::Client,
    namespace: Option<String>,
    kubectl: Kubectl,
) -> Result<DoctorReport> {
    let reader = ClusterReader::new(client);
    let now = reader
        .api_server_time()
        .await
        .context("cannot reach the cluster")?;
    let install = InstallInfo::discover(&reader, namespace, kubectl, now).await;
    let outcomes = checks::run_all(&reader, &install).await;
    Ok(DoctorReport::new(&install.namespace, outcomes))
}
