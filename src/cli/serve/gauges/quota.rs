//! The gauges of quotas.

use std::{fmt, sync::Arc, time::Instant};

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder};

use super::encoder::GaugeEncoder;
use crate::{
    api::DataSources,
    cluster::quota::ConfigProblem,
    model::{
        Name, WallTime,
        quota::{Amounts, Namespace, OptionalAmounts, RESOURCES},
        self_metrics::{self, SelfMetric},
    },
    policy::quota::{QuotaAccounting, sum_pod_requests},
    store::TotalUsage,
};

pub struct QuotaGauges(pub DataSources);

struct NamespaceStats {
    namespace: Name,
    largest_claim: OptionalAmounts,
    requests: Amounts,
    usage: TotalUsage,
}

impl Collector for QuotaGauges {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (cache, mut page) = (&self.0.cache, GaugeEncoder(encoder));
        if !(cache.is_synced() && cache.quota.is_synced() && cache.quota.namespaces.is_synced()) {
            return Ok(());
        }
        let is_valid =
            (cache.quota.config_problem()).is_none_or(|it| it.reason == ConfigProblem::SUSPICIOUS);
        page.gauge(self_metrics::QUOTA_CONFIG_VALID, f64::from(is_valid))?;
        let Some(config) = cache.quota.config() else {
            return Ok(());
        };
        let nodes = cache.nodes.scan(None, |_| true);
        let accounting =
            QuotaAccounting::new(&config, nodes, cache.quota.quotas.scan(None, |_| true));
        encode_cluster(&mut page, &accounting)?;
        encode_namespaces(&mut page, &accounting, &self.namespace_stats(&accounting))
    }
}

impl QuotaGauges {
    fn namespace_stats(&self, accounting: &QuotaAccounting) -> Vec<NamespaceStats> {
        let DataSources { cache, store } = &self.0;
        let managed = (cache.quota.namespaces).scan(None, |it| {
            it.has_managed_label() || !accounting.managed_limits(&it.name).is_empty()
        });
        let row = |namespace: Arc<Namespace>| {
            let name = namespace.name.clone();
            let pods: Vec<_> = cache.pods.scan(Some(name.clone()), |_| true).collect();
            let usage = store.total_usage(&pods, Instant::now());
            let requests = sum_pod_requests(pods, WallTime::now());
            NamespaceStats {
                namespace: name,
                largest_claim: accounting.largest_acceptable_claim(&namespace, requests),
                usage,
                requests,
            }
        };
        managed.map(row).collect()
    }
}

impl fmt::Debug for QuotaGauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QuotaGauges").finish_non_exhaustive()
    }
}

fn encode_cluster(page: &mut GaugeEncoder, accounting: &QuotaAccounting) -> fmt::Result {
    let QuotaAccounting {
        capacity, config, ..
    } = accounting;
    for (metric, amounts) in [
        (self_metrics::QUOTA_ALLOCATABLE, capacity.allocatable),
        (self_metrics::QUOTA_COMMITTED, capacity.total_limit),
        (self_metrics::QUOTA_RESERVED, accounting.reserved()),
        (self_metrics::QUOTA_CLAIMABLE, accounting.claimable()),
        (
            self_metrics::QUOTA_MAX_PER_NAMESPACE,
            capacity.namespace_limit,
        ),
        (self_metrics::QUOTA_DEFAULT_CLAIM, config.default_claim),
    ] {
        encode_amounts(page, metric, [(None, amounts.to_optional())])?;
    }
    for (metric, ratio) in [
        (self_metrics::MAX_ALLOCATION_CPU, config.max_allocation.cpu),
        (
            self_metrics::MAX_ALLOCATION_MEMORY,
            config.max_allocation.memory,
        ),
        (self_metrics::OVER_COMMIT_CPU, config.over_commit.cpu),
        (self_metrics::OVER_COMMIT_MEMORY, config.over_commit.memory),
    ] {
        page.gauge(metric, ratio.as_float())?;
    }
    Ok(())
}

fn encode_namespaces(
    page: &mut GaugeEncoder,
    accounting: &QuotaAccounting,
    rows: &[NamespaceStats],
) -> fmt::Result {
    let mut gauge = |metric, value: &dyn Fn(&NamespaceStats) -> OptionalAmounts| {
        let series = rows.iter().map(|row| (Some(&*row.namespace), value(row)));
        encode_amounts(page, metric, series)
    };
    gauge(self_metrics::QUOTA_NAMESPACE_HARD, &|it| {
        accounting.effective_limit(&it.namespace)
    })?;
    gauge(self_metrics::QUOTA_NAMESPACE_REQUESTS, &|it| {
        it.requests.to_optional()
    })?;
    gauge(self_metrics::QUOTA_NAMESPACE_USAGE, &|it| {
        it.usage
            .amounts
            .map(Amounts::to_optional)
            .unwrap_or_default()
    })?;
    gauge(self_metrics::QUOTA_NAMESPACE_LARGEST_CLAIM, &|it| {
        it.largest_claim
    })?;
    let provisional =
        |it: &NamespaceStats| f64::from(accounting.has_provisional_limit(&it.namespace));
    page.gauge_family(
        self_metrics::QUOTA_NAMESPACE_PROVISIONAL,
        (rows.iter()).map(|it| ([("namespace", &*it.namespace)], provisional(it))),
    )?;
    page.gauge_family(
        self_metrics::QUOTA_NAMESPACE_UNMEASURED_PODS,
        (rows.iter()).map(|it| ([("namespace", &*it.namespace)], it.usage.unmeasured_pods)),
    )
}

/// A series for each resource of each namespace, or of the cluster.
fn encode_amounts<'a>(
    page: &mut GaugeEncoder,
    metric: SelfMetric,
    amounts: impl IntoIterator<Item = (Option<&'a str>, OptionalAmounts)>,
) -> fmt::Result {
    let series = amounts.into_iter().flat_map(|(namespace, amounts)| {
        RESOURCES.into_iter().filter_map(move |resource| {
            let namespace = namespace.map(|it| ("namespace", it)).into_iter();
            let labels: Vec<_> = namespace.chain([("resource", resource.name())]).collect();
            Some((labels, amounts[resource]?.as_cores_or_bytes(resource)))
        })
    });
    page.gauge_family(metric, series)
}
