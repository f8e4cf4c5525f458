//! The gauges of quotas.

use std::{fmt, sync::Arc, time::Instant};

use prometheus_client::{collector::Collector, encoding::DescriptorEncoder};

use super::page::Page;
use crate::{
    api::Sources,
    cluster::quota::Complaint,
    model::{
        Name, WallTime,
        quota::{Amounts, Both, Namespace, RESOURCES, Ratio, SomeAmounts},
    },
    policy::quota::{Book, requests},
    store::TotalUsage,
};

pub struct QuotaGauges(pub Sources);

/// One managed namespace.
struct Row {
    namespace: Name,
    largest_claim: SomeAmounts,
    requests: Amounts,
    usage: TotalUsage,
}

impl Collector for QuotaGauges {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (index, mut page) = (&self.0.index, Page(encoder));
        if !(index.is_synced() && index.quota.is_synced() && index.quota.namespaces.is_synced()) {
            return Ok(());
        }
        let is_valid =
            (index.quota.complaint()).is_none_or(|it| it.reason == Complaint::SUSPICIOUS);
        let help = "0 while the ConfigMap has a mistake.";
        page.single("plimsoll_quota_config_valid", help, f64::from(is_valid))?;
        let Some(config) = index.quota.config() else {
            return Ok(());
        };
        let nodes = index.nodes.scan(None, |_| true);
        let book = Book::new(&config, nodes, index.quota.quotas.scan(None, |_| true));
        encode_cluster(&mut page, &book)?;
        encode_namespaces(&mut page, &book, &self.rows(&book))
    }
}

impl QuotaGauges {
    fn rows(&self, book: &Book) -> Vec<Row> {
        let Sources { index, store } = &self.0;
        let managed = (index.quota.namespaces).scan(None, |it| {
            it.is_labelled() || !book.managed(&it.name).is_empty()
        });
        let row = |namespace: Arc<Namespace>| {
            let name = namespace.name.clone();
            let pods: Vec<_> = index.pods.scan(Some(name.clone()), |_| true).collect();
            let usage = store.total_usage(&pods, Instant::now());
            let requests = requests(pods, WallTime::now());
            Row {
                namespace: name,
                largest_claim: book.largest_claim(&namespace, requests),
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

fn encode_cluster(page: &mut Page, book: &Book) -> fmt::Result {
    let Book {
        capacity, config, ..
    } = book;
    #[rustfmt::skip]
    let gauges = [
        ("allocatable", "What the workers have", capacity.allocatable),
        ("committed", "What all quotas may add up to", capacity.committed),
        ("reserved", "What all quotas add up to", book.reserved()),
        ("claimable", "What is left to claim", book.claimable()),
        ("max_per_namespace", "What one namespace may have", capacity.namespace_limit),
        ("default_claim", "What a labelled namespace starts with", config.default_claim),
    ];
    for (name, help, amounts) in gauges {
        encode_amounts(page, name, help, [(None, amounts.some())])?;
    }
    let help = "The share of the capacity that one namespace may have.";
    encode_ratios(page, "max_allocation", help, config.max_allocation)?;
    let help = "How many times the capacity all quotas may add up to.";
    encode_ratios(page, "over_commit", help, config.over_commit)
}

fn encode_namespaces(page: &mut Page, book: &Book, rows: &[Row]) -> fmt::Result {
    let mut gauge = |name, help, value: &dyn Fn(&Row) -> SomeAmounts| {
        let series = rows.iter().map(|row| (Some(&*row.namespace), value(row)));
        encode_amounts(page, name, help, series)
    };
    gauge("namespace_hard", "Its quota", &|it| {
        book.limit(&it.namespace)
    })?;
    gauge("namespace_requests", "What its pods request", &|it| {
        it.requests.some()
    })?;
    gauge("namespace_usage", "What its pods use", &|it| {
        it.usage.amounts.map(Amounts::some).unwrap_or_default()
    })?;
    gauge(
        "namespace_largest_claim",
        "The most it could claim",
        &|it| it.largest_claim,
    )?;
    let provisional = |it: &Row| f64::from(book.is_provisional(&it.namespace));
    page.family(
        "plimsoll_quota_namespace_provisional",
        "1 while it is held to its pods' requests, because the default does not fit.",
        (rows.iter()).map(|it| ([("namespace", &*it.namespace)], provisional(it))),
    )?;
    page.family(
        "plimsoll_quota_namespace_unmeasured_pods",
        "Running pods that its usage leaves out.",
        (rows.iter()).map(|it| ([("namespace", &*it.namespace)], it.usage.unmeasured_pods)),
    )
}

/// A series for each resource of each namespace, or of the cluster.
fn encode_amounts<'a>(
    page: &mut Page,
    name: &str,
    help: &str,
    amounts: impl IntoIterator<Item = (Option<&'a str>, SomeAmounts)>,
) -> fmt::Result {
    let series = amounts.into_iter().flat_map(|(namespace, amounts)| {
        RESOURCES.into_iter().filter_map(move |resource| {
            let namespace = namespace.map(|it| ("namespace", it)).into_iter();
            let labels: Vec<_> = namespace.chain([("resource", resource.name())]).collect();
            Some((labels, amounts[resource]?.in_base_unit(resource)))
        })
    });
    let help = format!("{help}, in cores or bytes.");
    page.family(&format!("plimsoll_quota_{name}"), &help, series)
}

/// Under Kotary's names.
fn encode_ratios(page: &mut Page, name: &str, help: &str, ratios: Both<Ratio>) -> fmt::Result {
    RESOURCES.into_iter().try_for_each(|it| {
        let name = format!("kotary_ratio_{name}_{}", it.name());
        page.single(&name, help, ratios[it].as_float())
    })
}
