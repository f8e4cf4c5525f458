//! Reads the plan's inputs from the cluster. Only usage and scalers are optional.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use kube::Client;

use super::scalers::{ScalingHeadroom, compute_headroom};
use crate::{
    cluster::{PodMetrics, RequestError, list_kind, with_timeout},
    model::{
        Name, Node, Pod, PodPhase, Selector, WallTime,
        quota::{Amount, Amounts, Namespace, PerResource, Quota},
        scaling::ResourceName,
    },
    policy::quota::sum_pod_requests,
};

const USAGE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct ClusterSnapshot {
    pub nodes: Vec<Arc<Node>>,
    pub quotas: Vec<Arc<Quota>>,
    pub namespaces: BTreeMap<Name, NamespaceTotals>,
    pub usage_error: Option<String>,
    pub headroom: ScalingHeadroom,
}

#[derive(Clone, Copy, Default)]
pub struct NamespaceTotals {
    /// The number of pods that count against a quota.
    pub pods: usize,
    pub requests: Amounts,
    pub usage: Option<Amounts>,
}

/// By namespace and pod.
type UsageByPod = HashMap<(Name, Name), Amounts>;

impl ClusterSnapshot {
    pub async fn fetch(client: Client, selector: &Selector) -> Result<Self> {
        let (namespaces, nodes, quotas, pods, usages) = tokio::try_join!(
            list_kind::<Namespace>(client.clone()),
            list_kind::<Node>(client.clone()),
            list_kind::<Quota>(client.clone()),
            list_kind::<Pod>(client.clone()),
            async { Ok(fetch_pod_usage(&client).await) },
        )?;
        let empty = NamespaceTotals {
            usage: Some(Amounts::default()),
            ..NamespaceTotals::default()
        };
        let mut tenants: BTreeMap<_, _> = (namespaces.into_iter())
            .filter(|it| !it.is_terminating && selector.matches(&it.labels))
            .map(|it| (it.name.clone(), empty))
            .collect();
        let mut pods_by_tenant: BTreeMap<_, Vec<_>> = (tenants.keys())
            .map(|it| (it.clone(), Vec::new()))
            .collect();
        let now = WallTime::now();
        for pod in pods.iter().filter(|pod| pod.counts_toward_quota(now)) {
            let Some(tenant) = tenants.get_mut(&pod.namespace) else {
                continue;
            };
            (pods_by_tenant.entry(pod.namespace.clone()).or_default()).push(pod.clone());
            tenant.pods += 1;
            tenant.requests = tenant.requests + sum_pod_requests([&**pod], now);
            if pod.phase == PodPhase::Running {
                let key = (pod.namespace.clone(), pod.name.clone());
                let usage = usages.as_ref().ok().and_then(|it| it.get(&key));
                tenant.usage = tenant.usage.zip(usage).map(|(sum, usage)| sum + *usage);
            }
        }
        Ok(Self {
            headroom: compute_headroom(&client, &pods_by_tenant).await,
            nodes,
            quotas,
            namespaces: tenants,
            usage_error: usages.err().map(|error| error.to_string()),
        })
    }
}

async fn fetch_pod_usage(client: &Client) -> Result<UsageByPod, RequestError> {
    let all = Selector::default();
    let list = with_timeout(USAGE_TIMEOUT, PodMetrics::list(client, None, &all)).await?;
    let entry = |pod: &PodMetrics| {
        let amount = |it| {
            Some(Amount::from_quantity_clamped(
                it,
                pod.usage(it, None).ok()?.to_quantity(),
            ))
        };
        let usage = PerResource {
            cpu: amount(ResourceName::Cpu)?,
            memory: amount(ResourceName::Memory)?,
        };
        let [namespace, name] = [&pod.metadata.namespace, &pod.metadata.name]
            .map(|it| Name::from(it.as_deref().unwrap_or_default()));
        Some(((namespace, name), usage))
    };
    Ok(list.iter().filter_map(entry).collect())
}
