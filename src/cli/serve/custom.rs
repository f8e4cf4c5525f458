//! The flags for custom metrics, and the parts that serve them.

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Args;
use futures::FutureExt;
use ipnet::IpNet;
use prometheus_client::registry::Registry;
use tokio::task::JoinSet;

use crate::{
    api::{CustomMetricsProvider, DataSources},
    certs,
    cli::go_flags::{BoolFlag, parse_duration, parse_object_name},
    model::{
        Name, Nanocores, Quantity, Selector,
        custom::ListPodMetricNamesFn,
        self_metrics::{
            CADVISOR_SCRAPE_DURATION, CADVISOR_SCRAPES, POD_SCRAPE_DURATION, POD_SCRAPES,
        },
        trim_quotes,
    },
    runner::Runner,
    scrape::{
        CustomMetricScraper, KubeletClient, PodMetricLister, PodScrapeClient, ScrapeExecutor,
        ScrapeMetrics, ServerTrust,
    },
};

/// Loopback, link-local, the unspecified addresses, which also reach loopback, and the two metadata
/// services that are not link-local: AWS's over IPv6, and Alibaba Cloud's.
const DEFAULT_DENIED_CIDRS: &str = "127.0.0.0/8,::1/128,169.254.0.0/16,fe80::/10,0.0.0.0/8,::/128,fd00:ec2::/64,100.100.100.200/32";

#[derive(Args)]
#[command(next_help_heading = "Custom metrics")]
pub struct CustomMetricsFlags {
    /// Serve the custom metrics API, `custom.metrics.k8s.io`.
    ///
    /// Plimsoll also watches HPAs, so that their metrics are collected before they are queried.
    /// With `--custom-metrics=false`, it needs none of the RBAC permissions for custom metrics.
    #[arg(long, accept_go_bool_syntax = true)]
    custom_metrics: bool,

    /// How often a pod is scraped for custom metrics.
    ///
    /// A pod is scraped only while an HPA, an Autoscaler or a query needs one of its metrics. The
    /// range is `1s` to `10m`.
    #[arg(long, default_value = "5s", value_parser = parse_interval, value_name = "DURATION")]
    pod_scrape_interval: Duration,

    /// The most CPU that scraping the pods of one namespace may use.
    ///
    /// If a namespace needs more, its pods are scraped less often. The range is `1m` to `64`.
    #[arg(long, default_value = "500m", value_parser = parse_cpu_limit, value_name = "CORES")]
    pod_scrape_cpu_per_namespace: Nanocores,

    /// The longest period over which a rate, a mean or a percentile is calculated.
    ///
    /// The range is `1s` to `10m`.
    #[arg(long, default_value = "60s", value_parser = parse_interval, value_name = "DURATION")]
    rate_window: Duration,

    /// The address ranges in which Plimsoll never connects to a pod or to a trigger's server.
    ///
    /// Separate the ranges with commas. The default covers loopback, link-local and unspecified
    /// addresses, and the metadata services at `fd00:ec2::/64` and `100.100.100.200`. A value
    /// replaces the default. `none` or an empty value allows every address.
    #[arg(long, default_value = DEFAULT_DENIED_CIDRS, value_parser = parse_cidrs, value_name = "CIDRS")]
    pod_scrape_deny: CidrList,

    /// The namespaces whose PodMonitors and ServiceMonitors may select pods in other namespaces.
    ///
    /// Separate the names with commas. A typical value is `monitoring`. By default, no namespace
    /// may.
    #[arg(long, value_delimiter = ',', value_parser = parse_object_name, value_name = "NAMES")]
    monitor_namespaces: Vec<String>,
}

#[derive(Clone)]
struct CidrList(Vec<IpNet>);

fn parse_cpu_limit(text: &str) -> Result<Nanocores, &'static str> {
    let cores = trim_quotes(text).parse::<Quantity>().ok();
    let nanocores = cores.and_then(|it| it.nanos().try_into().ok());
    (nanocores
        .filter(|it| (1_000_000..=64_000_000_000).contains(it))
        .map(Nanocores))
    .ok_or("expected cores from 1m to 64, such as 500m or 2")
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=Duration::from_mins(10);
    Some(parse_duration(text)?)
        .filter(|it| allowed.contains(it))
        .ok_or("must be between 1s and 10m")
}

fn parse_cidrs(text: &str) -> Result<CidrList, String> {
    let items = text
        .split(',')
        .map(str::trim)
        .filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case("none"));
    let range = |item: &str| {
        let range = item
            .parse()
            .or_else(|_| item.parse::<IpAddr>().map(IpNet::from));
        range.map_err(|_| format!("{item:?} is not an address or a range, such as 10.0.0.0/8"))
    };
    items.map(range).collect::<Result<_, _>>().map(CidrList)
}

impl CustomMetricsFlags {
    pub fn denied_ranges(&self) -> &[IpNet] {
        &self.pod_scrape_deny.0
    }

    pub fn monitor_namespaces(&self) -> Vec<Name> {
        self.monitor_namespaces
            .iter()
            .map(|it| it.as_str().into())
            .collect()
    }

    /// `None` when custom metrics are switched off.
    pub fn start_scraper(
        &self,
        sources: &DataSources,
        kubelets: Arc<KubeletClient>,
        nodes: Selector,
        runner: &Runner,
        registry: &mut Registry,
        loops: &mut JoinSet<()>,
    ) -> Result<Option<CustomMetricsProvider>> {
        if !self.custom_metrics {
            return Ok(None);
        }
        let anonymous =
            rustls::ClientConfig::builder_with_provider(certs::crypto_provider().into())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(rustls::RootCertStore::empty())
                .with_no_client_auth();
        let pods = Arc::new(PodScrapeClient {
            denied: self.pod_scrape_deny.0.clone(),
            tls: ServerTrust::SkipVerify.client_config(&anonymous, ""),
        });
        let executor = Arc::new(ScrapeExecutor::new(self.pod_scrape_cpu_per_namespace));
        let scraper = CustomMetricScraper {
            cache: sources.cache.clone(),
            store: sources.store.clone(),
            kubelets,
            pods: pods.clone(),
            executor: executor.clone(),
            nodes,
            runner: runner.clone(),
            period: self.pod_scrape_interval,
            rate_window: self.rate_window,
            pod_metrics: ScrapeMetrics::register(registry, POD_SCRAPES, POD_SCRAPE_DURATION),
            cadvisor_metrics: ScrapeMetrics::register(
                registry,
                CADVISOR_SCRAPES,
                CADVISOR_SCRAPE_DURATION,
            ),
        };
        loops.spawn(scraper.run());
        let inspector = Arc::new(PodMetricLister::new(pods, executor));
        let inspect: ListPodMetricNamesFn = Arc::new(move |pod, pages| {
            let inspector = inspector.clone();
            async move { inspector.list_metrics(&pod, pages).await }.boxed()
        });
        Ok(Some(CustomMetricsProvider::new(
            sources.clone(),
            inspect,
            self.rate_window,
        )))
    }
}
