//! The agent: polls one machine's metadata service, and taints and annotates that machine's Node. In
//! `usage`, it also reads that machine's cgroups for the server.
//!
//! Each source of notices has its own polling loop. When a source's notices change, the reconciler
//! computes the Node's taints and annotations and patches them. All of it runs on one thread.

mod aws;
mod azure;
mod config;
mod exporter;
mod fields;
mod gce;
mod health;
mod node;
mod poller;
mod reboot;
mod reconciler;
mod service;
mod telemetry;
#[cfg(test)]
mod tests;
mod usage;

use futures::future::join_all;
use tokio::sync::watch;

pub use self::{
    config::{DefaultNoticePeriods, MetadataConfig},
    node::OwnNodeClient,
    reboot::Systemd,
    reconciler::NodeReconciler,
    service::MetadataUrl,
    telemetry::AgentTelemetry,
    usage::{UsageConfig, UsageReporter},
};
use self::{poller::NoticePoller, service::MetadataClient};
use crate::model::notice::{ActiveNotices, CloudProvider, NoticesBySource};

/// Never returns.
pub async fn run(config: &MetadataConfig, reconciler: &NodeReconciler, telemetry: &AgentTelemetry) {
    let readings = watch::Sender::default();
    // In this order, so that the first reconcile finds every source listed as not yet polled.
    tokio::join!(
        biased;
        poll_metadata(config, &readings, telemetry),
        reconciler.run(readings.subscribe(), telemetry),
        health::report_as_events(&reconciler.node, telemetry.subscribe_to_errors()),
    );
}

async fn poll_metadata(
    config: &MetadataConfig,
    readings: &watch::Sender<NoticesBySource>,
    telemetry: &AgentTelemetry,
) {
    let client = MetadataClient::new(&config.url);
    match config.cloud {
        CloudProvider::Gce => run_pollers(gce::pollers(config), &client, readings, telemetry).await,
        CloudProvider::Aws => run_pollers(aws::pollers(config), &client, readings, telemetry).await,
        CloudProvider::Azure => run_pollers(azure::pollers(), &client, readings, telemetry).await,
    }
}

async fn run_pollers(
    pollers: Vec<impl NoticePoller>,
    client: &MetadataClient,
    readings: &watch::Sender<NoticesBySource>,
    telemetry: &AgentTelemetry,
) {
    let unknown = pollers
        .iter()
        .map(|it| (it.source(), ActiveNotices::default()));
    readings.send_replace(unknown.collect());
    let follow = |it| poller::poll_forever(it, client, readings, telemetry);
    join_all(pollers.into_iter().map(follow)).await;
}
