//! `plimsoll serve`.

mod auth;
mod compat;
mod compat_cluster_autoscaler;
mod controllers;
mod custom;
mod drain;
mod gauges;
mod ignored_flags;
mod kubelet;
mod node_provider;
mod nodes;
mod proportional;
mod replica;
mod serving;
#[cfg(test)]
mod tests;
mod triggers;
mod usage;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use clap::{Args, error::ErrorKind};
use prometheus_client::registry::Registry;
use tokio::{sync::watch, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{info, warn};

pub use self::compat::{normalize_go_flag, parse_container_args};
use self::{
    controllers::{ControllerSettings, ControllerStarter},
    gauges::ServerGauges,
    replica::Replica,
    usage::UsageStarter,
};
use super::{
    go_flags::{describe_problem, parse_duration},
    kubeconfig, logging,
    stop::stop_signal,
};
use crate::{
    api::{AggregatedApiServer, DataSources, HealthChecks, ServerTelemetry},
    cluster::{ApiClient, ClusterCache},
    model::{EnabledControllers, Quantity, Selector, quota::ConfigMapRef},
    runner::Runner,
    store::MetricStore,
    triggers::TriggerPollers,
};

const MIN_RESOLUTION: Duration = Duration::from_secs(2);

const HELP_NOTES: &str = "\
    Flags are written as for Go programs: `--flag=value` or `--flag value`, and `--switch` or \
    `--switch=false`. An underscore in a flag's name stands for a dash. If a flag is repeated, \
    the last value is used, except that lists accumulate. Durations look like `500ms`, `15s` or \
    `1m30s`, and can be at most `24h`.\n\n\
    Every certificate, key and CA file that a flag names is read again every 2 seconds. If the \
    new content cannot be loaded, the previous content stays in use. A key can be RSA with 2,048 \
    bits or more, P-256, P-384 or Ed25519.\n\n\
    The kubelets are scraped at `/metrics/resource`. The annotation \
    `metrics.k8s.io/resource-metrics-path` on a Node replaces that path.\n\n\
    Many other flags of the tools that Plimsoll replaces are accepted without effect. These \
    include metrics-server's `--audit-*` flags, for which the server logs a warning, because \
    Plimsoll writes no audit log. A flag whose rule Plimsoll would not follow is rejected at \
    startup, with advice on what to use instead. Any unknown flag is rejected too.";

#[derive(Args)]
#[command(next_help_heading = "Cluster and controllers", after_long_help = HELP_NOTES)]
pub struct Flags {
    /// The kubeconfig for the API server [default: the pod's service account]
    ///
    /// The same credentials are sent to the kubelets. The `KUBECONFIG` environment variable is not
    /// read.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// How often each kubelet is scraped.
    ///
    /// The manifests and the chart set `15s`. The minimum is `2s`, whereas metrics-server's is
    /// `10s`.
    #[arg(long, default_value = "60s", value_parser = parse_resolution, value_name = "DURATION")]
    metric_resolution: Duration,

    /// Scrape only the nodes that match this label selector [default: all nodes]
    #[arg(
        short = 'l',
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "SELECTOR"
    )]
    node_selector: Selector,

    /// The controllers to run, separated by commas.
    ///
    /// As in kube-controller-manager, `NAME` enables a controller and `-NAME` disables it. `*`
    /// enables `autoscaler`, `proportional`, `drain` and `affinity`. The controllers `quota`,
    /// `nodes` and `scaledobject` run only if you name them, as in `*,nodes`. `none` runs no
    /// controller, and needs no Lease.
    #[arg(
        long,
        default_value = "*",
        allow_hyphen_values = true,
        value_name = "LIST"
    )]
    controllers: EnabledControllers,

    /// The time between evictions of pods that violate their node affinity.
    ///
    /// The first ten pods can be evicted at once. The limit applies to the whole cluster.
    #[arg(long, default_value = "10s", value_parser = parse_duration, value_name = "DURATION")]
    affinity_eviction_interval: Duration,

    /// The minimum tolerance for accelerated HPAs.
    ///
    /// Plimsoll assumes that kube-controller-manager has its default tolerance of 0.1. If it has a
    /// higher one, set this flag to the same value.
    #[arg(long, default_value = "0", value_name = "RATIO")]
    horizontal_pod_autoscaler_tolerance: Quantity,

    /// The ConfigMap that configures the `quota` controller.
    ///
    /// It holds the ratios and the default claim.
    #[arg(long, default_value = ConfigMapRef::DEFAULT, value_name = "NAMESPACE/NAME")]
    quota_config: ConfigMapRef,

    #[command(flatten)]
    kubelet: kubelet::KubeletFlags,

    #[command(flatten)]
    custom: custom::CustomMetricsFlags,

    #[command(flatten)]
    proportional: proportional::ProportionalFlags,

    #[command(flatten)]
    drain: drain::DrainFlags,

    #[command(flatten)]
    node_provider: node_provider::NodeProviderFlags,

    #[command(flatten)]
    nodes: nodes::NodeScalingFlags,

    #[command(flatten)]
    triggers: triggers::TriggerFlags,

    #[command(flatten)]
    serving: serving::ServingFlags,

    #[command(flatten)]
    auth: auth::AuthFlags,

    #[command(flatten)]
    log: logging::LogFlags,

    #[command(flatten)]
    inherited: compat::CompatFlags,
}

fn parse_resolution(text: &str) -> Result<Duration, &'static str> {
    Some(parse_duration(text)?)
        .filter(|it| *it >= MIN_RESOLUTION)
        .ok_or("must be 2s or more")
}

/// Refuses the arguments with which the server of an install would exit at its start. Each argument
/// is one flag with its value.
pub fn check_args(arguments: &[&str]) -> Result<()> {
    let is_known = |argument: &&str| {
        let error = parse_container_args::<Flags>([argument]).err();
        let is_unknown = error.is_some_and(|it| it.kind() == ErrorKind::UnknownArgument);
        if is_unknown {
            // Not an error, since the image may be of a later version than this command.
            eprintln!("warning: this version of `plimsoll serve` does not know {argument:?}");
        }
        !is_unknown
    };
    // Only the kubelet knows the value of `$(NAME)`.
    let (with_variables, literal): (Vec<_>, Vec<_>) =
        (arguments.iter().copied().filter(is_known)).partition(|it| it.contains("$("));
    let is_complete = with_variables.is_empty();
    let flags: Flags = match parse_container_args(literal) {
        Ok(flags) if is_complete => flags,
        Err(error) if is_complete || error.kind() != ErrorKind::MissingRequiredArgument => {
            bail!(describe_problem(&error))
        }
        _ => return Ok(()),
    };
    flags.kubelet.options(flags.metric_resolution)?;
    flags.proportional.into_config()?;
    (flags.node_provider).into_config(flags.kubeconfig.is_some())?;
    Ok(())
}

#[expect(
    clippy::too_many_lines,
    reason = "one flat list of the parts, in the order in which they start"
)]
pub async fn run(flags: Flags) -> Result<()> {
    let stop_signal = stop_signal()?;
    // Each of these runs for ever, so the end of one is the end of the process.
    let mut loops = JoinSet::new();
    loops.spawn(logging::init(&flags.log).log_summaries());
    if let Some(warning) = flags.inherited.audit_warning() {
        warn!("{warning}");
    }

    let proportional = flags.proportional.into_config()?;
    let node_provider = (flags.node_provider).into_config(flags.kubeconfig.is_some())?;
    let config = kubeconfig::load_or_in_cluster(flags.kubeconfig.as_deref()).await?;
    let client = kubeconfig::build_client(config.clone())?;
    let kubelets = flags.kubelet.build_client(&config, flags.metric_resolution);
    let kubelets = Arc::new(kubelets.await?);
    let guards = flags.auth.start_auth(&client, &mut loops).await?;
    let namespace = own_namespace(flags.kubeconfig.is_none(), &config);
    let certificate = (flags.serving).load_certificate(&client, namespace, &mut loops);
    let (identity, has_certificate) = certificate.await?;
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

    let cache = Arc::new(ClusterCache::new(flags.custom.monitor_namespaces()));
    let store = Arc::new(MetricStore::new(flags.metric_resolution));
    let watches = ClusterCache::run_watches(cache.clone(), client.clone(), flags.quota_config);
    loops.spawn(watches);
    let sources = DataSources { cache, store };
    let mut usage = UsageStarter {
        sources: &sources,
        nodes: &flags.node_selector,
        runner: &runner,
        loops: &mut loops,
    };
    let is_warm = usage.start_kubelet_scraper(&kubelets, flags.metric_resolution, &mut registry);
    usage.start_agent_connections(&client, namespace, &identity, &has_certificate)?;

    let health = health_checks(
        has_certificate,
        guards.trust,
        sources.cache.clone(),
        is_warm,
        leaving.clone(),
    );
    let custom = flags.custom.start_scraper(
        &sources,
        kubelets,
        flags.node_selector,
        &runner,
        &mut registry,
        &mut loops,
    )?;
    let client = ApiClient::new(client, replica.leadership.clone());
    let denied = flags.custom.denied_ranges();
    let setup = (flags.triggers).to_setup(&replica, &sources.cache, &client, denied);
    let pollers = TriggerPollers::new(setup, &runner, &mut registry);
    loops.spawn(pollers.clone().expire_queries());
    let settings = ControllerSettings {
        scaled_objects: flags.triggers.scope(&sources.cache),
        proportional,
        drain: flags.drain.to_config(namespace),
        nodes: flags.nodes.into_settings(flags.drain.to_config(namespace)),
        node_provider,
        inspect: custom.as_ref().map(|it| it.inspect.clone()),
        rate_window: custom.as_ref().map(|it| it.rate_window).unwrap_or_default(),
        hpa_tolerance: flags.horizontal_pod_autoscaler_tolerance,
        affinity_eviction_interval: flags.affinity_eviction_interval,
    };
    let starter = ControllerStarter {
        replica: &replica,
        state: &sources,
        client,
        triggers: &pollers,
        runner: &runner,
        registry: &mut registry,
        loops: &mut loops,
    };
    starter.start_all(settings);
    let query_trigger = triggers::query_fn(&replica, pollers);
    registry.register_collector(Box::new(ServerGauges {
        sources: sources.clone(),
        identity,
        replica,
    }));
    let api = AggregatedApiServer {
        authenticator: guards.authenticator,
        authorizer: guards.authorizer,
        health,
        sources,
        custom,
        query_trigger,
        telemetry: ServerTelemetry::new(registry),
        streams: flags.serving.stream_limiter(),
    };
    finishing.spawn(listener.serve(api.into_router(), stop.clone()));
    info!(version = env!("CARGO_PKG_VERSION"), address = %flags.serving.address(), "serving");

    tokio::select! {
        () = stop_signal => {}
        ended = loops.join_next() => bail!("a background task ended unexpectedly: {ended:?}"),
    }
    let delay = flags.serving.shutdown_delay_duration;
    shut_down(&leaving, delay, &stop, &finishing).await;
    Ok(())
}

fn health_checks<T: Send + Sync + 'static>(
    has_certificate: watch::Receiver<bool>,
    client_cas: watch::Receiver<Option<T>>,
    cache: Arc<ClusterCache>,
    is_warm: watch::Receiver<bool>,
    leaving: CancellationToken,
) -> HealthChecks {
    HealthChecks::default()
        .with_readiness_check("certificate-loaded", move || *has_certificate.borrow())
        .with_readiness_check("client-cas-read", move || client_cas.borrow().is_some())
        .with_readiness_check("nodes-and-pods-listed", move || cache.is_synced())
        .with_readiness_check("first-scrapes-over", move || *is_warm.borrow())
        .with_readiness_check("shutdown", move || !leaving.is_cancelled())
}

/// Fails readiness and releases the Lease at once, but serves on for `delay`.
async fn shut_down(
    leaving: &CancellationToken,
    delay: Duration,
    stop: &CancellationToken,
    finishing: &TaskTracker,
) {
    info!("stopping");
    leaving.cancel();
    tokio::time::sleep(delay).await;
    stop.cancel();
    finishing.close();
    finishing.wait().await;
}

/// Where the Lease, the Secret and the ConfigMap are. Outside a cluster, the context's namespace is
/// the user's habit, and not the server's home.
fn own_namespace(is_in_pod: bool, config: &kube::Config) -> &str {
    if is_in_pod {
        &config.default_namespace
    } else {
        "kube-system"
    }
}
