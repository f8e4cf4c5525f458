//! `plimsoll serve`.

mod auth;
mod inherited;
mod kubelet;
mod serving;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use clap::Args;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::{go_flags::duration, kubeconfig, logging};
use crate::{
    api::{Api, Health, ResourceMetrics},
    cluster::Index,
    model::Selector,
    scrape::Scraper,
    store::Store,
};

const FINEST_RESOLUTION: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Flags {
    /// How to reach the cluster and its kubelets [default: the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// How often each kubelet is scraped; 2s or more
    #[arg(long, default_value = "60s", value_parser = resolution, value_name = "DURATION")]
    metric_resolution: Duration,

    /// Scrape only the nodes that match this label selector
    #[arg(
        short = 'l',
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "SELECTOR"
    )]
    node_selector: Selector,

    #[command(flatten)]
    kubelet: kubelet::KubeletFlags,

    #[command(flatten)]
    serving: serving::ServingFlags,

    #[command(flatten)]
    auth: auth::AuthFlags,

    #[command(flatten)]
    log: logging::LogFlags,

    #[command(flatten)]
    _inherited: inherited::InheritedFlags,
}

fn resolution(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?)
        .filter(|it| *it >= FINEST_RESOLUTION)
        .ok_or("must be 2s or more")
}

pub async fn run(flags: Flags) -> Result<()> {
    let stop_signal = stop_signal()?;
    // Each of these runs for ever, so the end of one is the end of the process.
    let mut loops = JoinSet::new();
    loops.spawn(logging::start(&flags.log).summarise());

    let config = kubeconfig::for_server(flags.kubeconfig.as_deref()).await?;
    let client = kube::Client::try_from(config.clone())
        .context("cannot make a client for the API server")?;
    let kubelets = flags
        .kubelet
        .client(&config, flags.metric_resolution)
        .await?;
    let guards = flags.auth.start(&client, &mut loops).await?;
    let listener = flags.serving.bind().await?;

    let index = Arc::new(Index::default());
    let store = Arc::new(Store::new(flags.metric_resolution));
    loops.spawn(index.clone().follow(client));
    let (warm, is_warm) = watch::channel(false);
    let scraper = Scraper {
        index: index.clone(),
        store: store.clone(),
        kubelets,
        nodes: flags.node_selector,
        resolution: flags.metric_resolution,
    };
    loops.spawn(scraper.run(warm));

    let (leaving, stop) = (CancellationToken::new(), CancellationToken::new());
    let (listed, left) = (index.clone(), leaving.clone());
    let health = Health::default()
        .ready_when("client-cas-read", move || guards.trust.borrow().is_some())
        .ready_when("nodes-and-pods-listed", move || listed.is_synced())
        .ready_when("first-scrapes-over", move || *is_warm.borrow())
        .ready_when("shutdown", move || !left.is_cancelled());
    let api = Api {
        authenticator: guards.authenticator,
        authorizer: guards.authorizer,
        health,
        metrics: ResourceMetrics { index, store },
        streams: flags.serving.streams(),
    };
    let serving = tokio::spawn(listener.serve(api.into_router(), stop.clone()));
    info!(version = env!("CARGO_PKG_VERSION"), address = %flags.serving.address(), "serving");

    tokio::select! {
        () = stop_signal => {}
        ended = loops.join_next() => bail!("a background task ended: {ended:?}"),
    }
    info!("stopping");
    leaving.cancel();
    tokio::time::sleep(flags.serving.shutdown_delay_duration).await;
    stop.cancel();
    Ok(serving.await?)
}

/// Catches the signals from now on, not only once it is awaited.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
