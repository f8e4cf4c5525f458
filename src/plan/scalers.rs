//! The extra requests that HPAs, `Autoscaler`s and `ScaledObject`s need to reach their `maxReplicas`.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use kube::Client;

use crate::{
    cluster::{AutoscalerKind, ScalePath, ScaledObjectKind, list_kind},
    model::{Hpa, Name, ObjectRef, Pod, PodOwnership, quota::Amounts, scaling::Replicas},
    policy::quota::MissingPods,
};

const MAX_CONCURRENT_READS: usize = 16;

#[derive(Default)]
pub struct ScalingHeadroom {
    /// Beyond what the pods request now.
    pub by_namespace: HashMap<Name, Amounts>,
    /// Why each scaler that could not be counted was left out.
    pub notes: Vec<String>,
}

struct ScalerInfo {
    display_name: String,
    namespace: Name,
    target: ObjectRef,
    target_api_version: String,
    max: Replicas,
}

/// `pods` has an entry for each namespace of the plan.
pub async fn compute_headroom(
    client: &Client,
    pods: &BTreeMap<Name, Vec<Arc<Pod>>>,
) -> ScalingHeadroom {
    let mut headroom = ScalingHeadroom::default();
    let mut scalers = list_scalers(client, &mut headroom.notes).await;
    scalers.retain(|it| pods.contains_key(&it.namespace));
    // If two scalers have the same target, only the one with the higher `maxReplicas` counts.
    scalers.sort_by_key(|it| Reverse(it.max));
    let mut targets = HashSet::new();
    scalers.retain(|it| targets.insert((it.namespace.clone(), it.target.canonical())));

    let growths = stream::iter(&scalers).map(|it| it.growth_to_max(client, &pods[&it.namespace]));
    let growths: Vec<_> = growths.buffered(MAX_CONCURRENT_READS).collect().await;
    for (scaler, growth) in scalers.iter().zip(growths) {
        match growth {
            Ok(growth) => {
                let total = headroom
                    .by_namespace
                    .entry(scaler.namespace.clone())
                    .or_default();
                *total = *total + growth.total_requests();
            }
            Err(error) => headroom.notes.push(format!(
                "the plan includes no headroom for {} to reach its maxReplicas: {error}",
                scaler.display_name
            )),
        }
    }
    headroom
}

async fn list_scalers(client: &Client, notes: &mut Vec<String>) -> Vec<ScalerInfo> {
    let (hpas, autoscalers, scaled_objects) = tokio::join!(
        list_kind::<Hpa>(client.clone()),
        list_kind::<AutoscalerKind>(client.clone()),
        list_kind::<ScaledObjectKind>(client.clone())
    );
    let errors = [hpas.as_ref().err(), autoscalers.as_ref().err()]
        .into_iter()
        .flatten();
    notes.extend(errors.map(|error| format!("the plan includes no headroom for scaling: {error}")));
    let hpas = hpas.iter().flatten().map(|hpa| ScalerInfo {
        display_name: format!("HPA {}/{}", hpa.namespace, hpa.name),
        namespace: hpa.namespace.clone(),
        target: hpa.target.clone(),
        target_api_version: hpa.target_api_version.to_string(),
        max: hpa.max_replicas,
    });
    let autoscalers = autoscalers.iter().flatten().filter_map(|autoscaler| {
        let spec = autoscaler.spec.as_ref().ok().filter(|it| !it.dry_run)?;
        Some(ScalerInfo {
            display_name: format!("Autoscaler {}/{}", autoscaler.namespace, autoscaler.name),
            namespace: autoscaler.namespace.clone(),
            target: spec.target.clone(),
            target_api_version: spec.target_api_version.clone(),
            max: spec.max,
        })
    });
    // Without the right to list them, those that KEDA runs still count, by their HPAs.
    let scaled_objects = scaled_objects.iter().flatten().filter_map(|object| {
        let spec = object.spec.as_ref().ok()?;
        Some(ScalerInfo {
            display_name: format!("ScaledObject {}/{}", object.namespace, object.name),
            namespace: object.namespace.clone(),
            target: spec.target.clone(),
            target_api_version: spec.target_api_version.clone(),
            max: spec.max,
        })
    });
    hpas.chain(autoscalers).chain(scaled_objects).collect()
}

impl ScalerInfo {
    async fn growth_to_max(&self, client: &Client, pods: &[Arc<Pod>]) -> Result<MissingPods> {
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
        let ownership = PodOwnership::for_target(&self.target, &selector, []);
        let is_own = |pod: &&Arc<Pod>| selector.matches(&pod.labels) && ownership.owns_pod(pod);
        let own: Vec<_> = pods.iter().filter(is_own).cloned().collect();
        MissingPods::for_replica_count(self.max, &own)
            .context("its target has no pod to take the size from")
    }
}
