//! The agent: follows one machine's metadata service, and marks that machine's Node.
//!
//! Each source of notices has a loop that keeps its reading up to date. The marker wakes when a
//! reading changes, asks `policy::marking`, and writes. All of it runs on one thread.

mod aws;
mod azure;
mod config;
mod exporter;
mod feed;
mod fields;
mod gce;
mod health;
mod marker;
mod node;
mod reboot;
mod service;
mod telemetry;
#[cfg(test)]
mod tests;

use futures::future::join_all;
use tokio::sync::watch;

pub use self::{
    config::{Listening, Timeouts},
    marker::Marker,
    node::OwnNode,
    reboot::Systemd,
    service::MetadataUrl,
    telemetry::Telemetry,
};
use self::{feed::Feed, service::Service};
use crate::model::notice::{Cloud, Reading, Readings};

/// Never returns.
pub async fn run(listening: &Listening, marker: &Marker, telemetry: &Telemetry) {
    let readings = watch::Sender::default();
    // In this order, so that the marker's first look finds every source listed, as yet unknown.
    tokio::join!(
        biased;
        listen(listening, &readings, telemetry),
        marker.run(readings.subscribe(), telemetry),
        health::report(&marker.node, telemetry.faults()),
    );
}

async fn listen(listening: &Listening, readings: &watch::Sender<Readings>, telemetry: &Telemetry) {
    let service = Service::at(&listening.url);
    match listening.cloud {
        Cloud::Gce => follow_all(gce::feeds(listening), &service, readings, telemetry).await,
        Cloud::Aws => follow_all(aws::feeds(listening), &service, readings, telemetry).await,
        Cloud::Azure => follow_all(azure::feeds(), &service, readings, telemetry).await,
    }
}

async fn follow_all(
    feeds: Vec<impl Feed>,
    service: &Service,
    readings: &watch::Sender<Readings>,
    telemetry: &Telemetry,
) {
    let unknown = feeds.iter().map(|it| (it.source(), Reading::default()));
    readings.send_replace(unknown.collect());
    let follow = |it| feed::follow(it, service, readings, telemetry);
    join_all(feeds.into_iter().map(follow)).await;
}
