//! The gauges of quotas.

use std::{fmt, sync::Arc, time::Instant};

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder};

use super::encoder::GaugeEncoder;
use crate::{
    api::DataSources,
    cluster::quota::ConfigProblem,
    model::{
        Name, WallTime,
        quota::{Amounts, Namespace, OptionalAmounts, PerResource, RESOURCES, Ratio},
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
        let help = "0 while the ConfigMap has a mistake.";
        page.gauge("plimsoll_quota_config_valid", help, f64::from(is_valid))?;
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
    #[rustfmt::skip]
    let gauges = [
        ("allocatable", "What the workers have", capacity.allocatable),
        ("committed", "What all quotas may add up to", capacity.total_limit),
        ("reserved", "What all quotas add up to", accounting.reserved()),
        ("claimable", "What is left to claim", accounting.claimable()),
        ("max_per_namespace", "What one namespace may have", capacity.namespace_limit),
        ("default_claim", "What a labelled namespace starts with", config.default_claim),
    ];
    for (name, help, amounts) in gauges {
        encode_amounts(page, name, help, [(None, amounts.to_optional())])?;
    }
    let help = "The share of the capacity that one namespace may have.";
    encode_ratios(page, "max_allocation", help, config.max_allocation)?;
    let help = "How many times the capacity all quotas may add up to.";
    encode_ratios(page, "over_commit", help, config.over_commit)
}

fn encode_namespaces(
    page: &mut GaugeEncoder,
    accounting: &QuotaAccounting,
    rows: &[NamespaceStats],
) -> fmt::Result {
    let mut gauge = |name, help, value: &dyn Fn(&NamespaceStats) -> OptionalAmounts| {
        let series = rows.iter().map(|row| (Some(&*row.namespace), value(row)));
        encode_amounts(page, name, help, series)
    };
    gauge("namespace_hard", "Its quota", &|it| {
        accounting.effective_limit(&it.namespace)
    })?;
    gauge("namespace_requests", "What its pods request", &|it| {
        it.requests.to_optional()
    })?;
    gauge("namespace_usage", "What its pods use", &|it| {
        it.usage
            .amounts
            .map(Amounts::to_optional)
            .unwrap_or_default()
    })?;
    gauge(
        "namespace_largest_claim",
        "The most it could claim",
        &|it| it.largest_claim,
    )?;
    let provisional =
        |it: &NamespaceStats| f64::from(accounting.has_provisional_limit(&it.namespace));
    page.gauge_family(
        "plimsoll_quota_namespace_provisional",
        "1 while it is held to its pods' requests, because the default does not fit.",
        (rows.iter()).map(|it| ([("namespace", &*it.namespace)], provisional(it))),
    )?;
    page.gauge_family(
        "plimsoll_quota_namespace_unmeasured_pods",
        "Running pods that its usage leaves out.",
        (rows.iter()).map(|it| ([("namespace", &*it.namespace)], it.usage.unmeasured_pods)),
    )
}

/// A series for each resource of each namespace, or of the cluster.
fn encode_amounts<'a>(
    page: &mut GaugeEncoder,
    name: &str,
    help: &str,
    amounts: impl IntoIterator<Item = (Option<&'a str>, OptionalAmounts)>,
) -> fmt::Result {
    let series = amounts.into_iter().flat_map(|(namespace, amounts)| {
        RESOURCES.into_iter().filter_map(move |resource| {
            let namespace = namespace.map(|it| ("namespace", it)).into_iter();
            let labels: Vec<_> = namespace.chain([("resource", resource.name())]).collect();
            Some((labels, amounts[resource]?.as_cores_or_bytes(resource)))
        })
    });
    let help = format!("{help}, in cores or bytes.");
    page.gauge_family(&format!("plimsoll_quota_{name}"), &help, series)
}

/// Uses Kotary's metric names.
fn encode_ratios(
    page: &mut GaugeEncoder,
    name: &str,
    help: &str,
    ratios: PerResource<Ratio>,
) -> fmt::Result {
    RESOURCES.into_iter().try_for_each(|it| {
        let name = format!("kotary_ratio_{name}_{}", it.name());
        page.gauge(&name, help, ratios[it].as_float())
    })
}
