//! Reads what a plan rests on. Only usage and scalers may be missing.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use kube::Client;

use super::scalers::{Headroom, headroom};
use crate::{
    cluster::{CallError, PodMetrics, call_within, list_kind},
    model::{
        Name, Node, Phase, Pod, Selector, WallTime,
        quota::{Amount, Amounts, Both, Namespace, Quota},
        scaling::Resource,
    },
    policy::quota::requests,
};

const USAGE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Survey {
    pub nodes: Vec<Arc<Node>>,
    pub quotas: Vec<Arc<Quota>>,
    pub tenants: BTreeMap<Name, Tenant>,
    /// Why no usage could be read.
    pub usage_fault: Option<String>,
    pub headroom: Headroom,
}

#[derive(Clone, Copy, Default)]
pub struct Tenant {
    /// Those that a quota counts.
    pub pods: usize,
    pub requests: Amounts,
    pub usage: Option<Amounts>,
}

/// By namespace and pod.
type Usages = HashMap<(Name, Name), Amounts>;

impl Survey {
    pub async fn take(client: Client, selector: &Selector) -> Result<Self> {
        let (namespaces, nodes, quotas, pods, usages) = tokio::try_join!(
            list_kind::<Namespace>(client.clone()),
            list_kind::<Node>(client.clone()),
            list_kind::<Quota>(client.clone()),
            list_kind::<Pod>(client.clone()),
            async { Ok(usages(&client).await) },
        )?;
        let empty = Tenant {
            usage: Some(Amounts::default()),
            ..Tenant::default()
        };
        let mut tenants: BTreeMap<_, _> = (namespaces.into_iter())
            .filter(|it| !it.is_terminating && selector.matches(&it.labels))
            .map(|it| (it.name.clone(), empty))
            .collect();
        let mut pods_by_tenant: BTreeMap<_, Vec<_>> = (tenants.keys())
            .map(|it| (it.clone(), Vec::new()))
            .collect();
        let now = WallTime::now();
        for pod in pods.iter().filter(|pod| pod.is_charged(now)) {
            let Some(tenant) = tenants.get_mut(&pod.namespace) else {
                continue;
            };
            (pods_by_tenant.entry(pod.namespace.clone()).or_default()).push(pod.clone());
            tenant.pods += 1;
            tenant.requests = tenant.requests + requests([&**pod], now);
            if pod.phase == Phase::Running {
                let key = (pod.namespace.clone(), pod.name.clone());
                let usage = usages.as_ref().ok().and_then(|it| it.get(&key));
                tenant.usage = tenant.usage.zip(usage).map(|(sum, usage)| sum + *usage);
            }
        }
        Ok(Self {
            headroom: headroom(&client, &pods_by_tenant).await,
            nodes,
            quotas,
            tenants,
            usage_fault: usages.err().map(|error| error.to_string()),
        })
    }
}

async fn usages(client: &Client) -> Result<Usages, CallError> {
    let all = Selector::default();
    let list = call_within(USAGE_TIMEOUT, PodMetrics::list(client, None, &all)).await?;
    let entry = |pod: &PodMetrics| {
        let amount = |it| Some(Amount::saturating(it, pod.usage(it, None).ok()?.quantity()));
        let usage = Both {
            cpu: amount(Resource::Cpu)?,
            memory: amount(Resource::Memory)?,
        };
        let [namespace, name] = [&pod.metadata.namespace, &pod.metadata.name]
            .map(|it| Name::from(it.as_deref().unwrap_or_default()));
        Some(((namespace, name), usage))
    };
    Ok(list.iter().filter_map(entry).collect())
}
