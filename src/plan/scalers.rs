//! The room that HPAs and `Autoscaler`s need to reach their `maxReplicas`.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use kube::Client;

use crate::{
    cluster::{AutoscalerKind, ScalePath, list_kind},
    model::{Hpa, Name, ObjectRef, Pod, PodOwnership, quota::Amounts, scaling::Replicas},
    policy::quota::Growth,
};

const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct Headroom {
    /// Beyond what the pods request now.
    pub by_namespace: HashMap<Name, Amounts>,
    /// For each scaler that this leaves out, why.
    pub notes: Vec<String>,
}

struct Scaler {
    title: String,
    namespace: Name,
    target: ObjectRef,
    target_api_version: String,
    max: Replicas,
}

/// `pods` has an entry for each namespace of the plan.
pub async fn headroom(client: &Client, pods: &BTreeMap<Name, Vec<Arc<Pod>>>) -> Headroom {
    let mut headroom = Headroom::default();
    let mut scalers = list_scalers(client, &mut headroom.notes).await;
    scalers.retain(|it| pods.contains_key(&it.namespace));
    // Of two scalers of one target, the one that goes higher counts.
    scalers.sort_by_key(|it| Reverse(it.max));
    let mut targets = HashSet::new();
    scalers.retain(|it| targets.insert((it.namespace.clone(), it.target.canonical())));

    let growths = stream::iter(&scalers).map(|it| it.growth(client, &pods[&it.namespace]));
    let growths: Vec<_> = growths.buffered(READS_AT_ONCE).collect().await;
    for (scaler, growth) in scalers.iter().zip(growths) {
        match growth {
            Ok(growth) => {
                let total = headroom
                    .by_namespace
                    .entry(scaler.namespace.clone())
                    .or_default();
                *total = *total + growth.requests();
            }
            Err(error) => headroom.notes.push(format!(
                "the plan leaves no room for {} to reach its maxReplicas: {error}",
                scaler.title
            )),
        }
    }
    headroom
}

async fn list_scalers(client: &Client, notes: &mut Vec<String>) -> Vec<Scaler> {
    let (hpas, autoscalers) = tokio::join!(
        list_kind::<Hpa>(client.clone()),
        list_kind::<AutoscalerKind>(client.clone())
    );
    let errors = [hpas.as_ref().err(), autoscalers.as_ref().err()]
        .into_iter()
        .flatten();
    notes.extend(errors.map(|error| format!("the plan leaves no room for scaling: {error}")));
    let hpas = hpas.iter().flatten().map(|hpa| Scaler {
        title: format!("HPA {}/{}", hpa.namespace, hpa.name),
        namespace: hpa.namespace.clone(),
        target: hpa.target.clone(),
        target_api_version: hpa.target_api_version.to_string(),
        max: hpa.max_replicas,
    });
    let autoscalers = autoscalers.iter().flatten().filter_map(|autoscaler| {
        let spec = autoscaler.spec.as_ref().ok().filter(|it| !it.dry_run)?;
        Some(Scaler {
            title: format!("Autoscaler {}/{}", autoscaler.namespace, autoscaler.name),
            namespace: autoscaler.namespace.clone(),
            target: spec.target.clone(),
            target_api_version: spec.target_api_version.clone(),
            max: spec.max,
        })
    });
    hpas.chain(autoscalers).collect()
}

impl Scaler {
    async fn growth(&self, client: &Client, pods: &[Arc<Pod>]) -> Result<Growth> {
        let path = ScalePath::find(
            client,
            &self.namespace,
            &self.target_api_version,
            &self.target,
        );
        let scale = path.await?.get(client.clone()).await?;
        let selector = scale
            .selector
            .context("its target's /scale has no selector")?;
        let ownership = PodOwnership::of(&self.target, &selector, []);
        let is_own = |pod: &&Arc<Pod>| selector.matches(&pod.labels) && ownership.includes(pod);
        let own: Vec<_> = pods.iter().filter(is_own).cloned().collect();
        Growth::to(self.max, &own).context("its target has no pod to take the size from")
    }
}
