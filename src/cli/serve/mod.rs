//! `plimsoll serve`.

mod auth;
mod controllers;
mod custom;
mod drain;
mod gauges;
mod inherited;
mod kubelet;
mod nodes;
mod proportional;
mod replica;
mod serving;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use clap::Args;
use prometheus_client::registry::Registry;
use tokio::{sync::watch, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{info, warn};

pub use self::inherited::as_go_reads_it;
use self::{
    controllers::{ControllerSettings, ControllerStarter},
    gauges::Gauges,
    replica::Replica,
};
use super::{go_flags::duration, kubeconfig, logging, stop::stop_signal};
use crate::{
    api::{Api, Health, Sources, Telemetry},
    cluster::{Index, Writer},
    model::{Controllers, Selector, quota::ConfigRef},
    runner::Runner,
    scrape::{ScrapeMetrics, Scraper},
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

    /// The controllers to run: names, -names and * (all but quota and nodes), or none
    #[arg(
        long,
        default_value = "*",
        allow_hyphen_values = true,
        value_name = "LIST"
    )]
    controllers: Controllers,

    /// The time between evictions for node affinity, after the first ten
    #[arg(long, default_value = "10s", value_parser = duration, value_name = "DURATION")]
    affinity_eviction_interval: Duration,

    /// The ConfigMap with the ratios and the default claim for quotas
    #[arg(long, default_value = ConfigRef::DEFAULT, value_name = "NAMESPACE/NAME")]
    quota_config: ConfigRef,

    #[command(flatten)]
    kubelet: kubelet::KubeletFlags,

    #[command(flatten)]
    custom: custom::CustomFlags,

    #[command(flatten)]
    proportional: proportional::ProportionalFlags,

    #[command(flatten)]
    drain: drain::DrainFlags,

    #[command(flatten)]
    nodes: nodes::NodeFlags,

    #[command(flatten)]
    serving: serving::ServingFlags,

    #[command(flatten)]
    auth: auth::AuthFlags,

    #[command(flatten)]
    log: logging::LogFlags,

    #[command(flatten)]
    inherited: inherited::InheritedFlags,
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
    if let Some(warning) = flags.inherited.warning() {
        warn!("{warning}");
    }

    let proportional = flags.proportional.settings()?;
    let config = kubeconfig::for_server(flags.kubeconfig.as_deref()).await?;
    let client = kubeconfig::client(config.clone())?;
    let kubelets = flags.kubelet.client(&config, flags.metric_resolution);
    let kubelets = Arc::new(kubelets.await?);
    let guards = flags.auth.start(&client, &mut loops).await?;
    let namespace = home(flags.kubeconfig.is_none(), &config);
    let (identity, has_certificate) = flags
        .serving
        .certificate(&client, namespace, &mut loops)
        .await?;
    let listener = flags.serving.bind(identity.clone())?;

    let (leaving, stop) = (CancellationToken::new(), CancellationToken::new());
    // What gets to finish before the process ends.
    let finishing = TaskTracker::new();
    let replica = Replica::start(
        &client,
        namespace,
        flags.controllers,
        leaving.clone(),
        &mut loops,
        &finishing,
    );
    let mut registry = Registry::default();
    let runner = Runner::register(&mut registry);

    let namespaces = flags.custom.monitor_namespaces.iter();
    let index = Arc::new(Index::new(
        namespaces.map(|it| it.as_str().into()).collect(),
    ));
    let store = Arc::new(Store::new(flags.metric_resolution));
    loops.spawn(
        index
            .clone()
            .run_watches(client.clone(), flags.quota_config),
    );
    let (warm, is_warm) = watch::channel(false);
    let scraper = Scraper {
        index: index.clone(),
        store: store.clone(),
        kubelets: kubelets.clone(),
        nodes: flags.node_selector.clone(),
        resolution: flags.metric_resolution,
        runner: runner.clone(),
        metrics: ScrapeMetrics::register(&mut registry, "kubelet"),
    };
    loops.spawn(scraper.run(warm));

    let (listed, left) = (index.clone(), leaving.clone());
    let health = Health::default()
        .ready_when("certificate-loaded", move || *has_certificate.borrow())
        .ready_when("client-cas-read", move || guards.trust.borrow().is_some())
        .ready_when("nodes-and-pods-listed", move || listed.is_synced())
        .ready_when("first-scrapes-over", move || *is_warm.borrow())
        .ready_when("shutdown", move || !left.is_cancelled());
    let sources = Sources { index, store };
    let custom = flags.custom.start(
        &sources,
        kubelets,
        flags.node_selector,
        &runner,
        &mut registry,
        &mut loops,
    )?;
    let settings = ControllerSettings {
        proportional,
        drain: flags.drain.rules(namespace),
        nodes: Box::pin(flags.nodes.settings(flags.drain.rules(namespace))),
        inspect: custom.as_ref().map(|it| it.inspect.clone()),
        affinity_eviction_interval: flags.affinity_eviction_interval,
    };
    let starter = ControllerStarter {
        replica: &replica,
        state: &sources,
        client: Arc::new(Writer::new(client, replica.leadership.clone())),
        runner: &runner,
        registry: &mut registry,
        loops: &mut loops,
    };
    starter.start_all(settings);
    registry.register_collector(Box::new(Gauges {
        sources: sources.clone(),
        identity,
        replica,
    }));
    let api = Api {
        authenticator: guards.authenticator,
        authorizer: guards.authorizer,
        health,
        sources,
        custom,
        telemetry: Telemetry::new(registry),
        streams: flags.serving.streams(),
    };
    finishing.spawn(listener.serve(api.into_router(), stop.clone()));
    info!(version = env!("CARGO_PKG_VERSION"), address = %flags.serving.address(), "serving");

    tokio::select! {
        () = stop_signal => {}
        ended = loops.join_next() => bail!("a background task ended: {ended:?}"),
    }
    info!("stopping");
    leaving.cancel();
    tokio::time::sleep(flags.serving.shutdown_delay_duration).await;
    stop.cancel();
    finishing.close();
    finishing.wait().await;
    Ok(())
}

/// Where the Lease, the Secret and the ConfigMap are. Outside a cluster, the context's namespace is
/// the user's habit, and not the server's home.
fn home(is_in_pod: bool, config: &kube::Config) -> &str {
    if is_in_pod {
        &config.default_namespace
    } else {
        "kube-system"
    }
}
