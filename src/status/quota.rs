//! Finds the HPAs whose new pods a ResourceQuota has no room for. An `Autoscaler` says so itself.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use kube::Client;

use super::row::ScalerRow;
use crate::{
    cluster::{RequestError, ScalePath, list_kind_in, list_pods},
    model::{Name, Selector, WallTime, quota::Quota},
    policy::scaler_problems::quota_problem,
};

const MAX_CONCURRENT_NAMESPACES: usize = 8;

pub async fn add_quota_problems(
    client: &Client,
    namespace: Option<&str>,
    hpas: &mut [ScalerRow],
) -> Result<(), RequestError> {
    if hpas.is_empty() {
        return Ok(());
    }
    let mut by_namespace = BTreeMap::<Name, (Vec<Arc<Quota>>, Vec<&mut ScalerRow>)>::new();
    for quota in list_kind_in::<Quota>(client.clone(), namespace).await? {
        by_namespace
            .entry(quota.namespace.clone())
            .or_default()
            .0
            .push(quota);
    }
    for hpa in hpas {
        if let Some((_, rows)) = by_namespace.get_mut(&hpa.namespace) {
            rows.push(hpa);
        }
    }
    by_namespace.retain(|_, (_, rows)| !rows.is_empty());
    let checks = stream::iter(by_namespace).map(async |(namespace, (quotas, rows))| {
        let pods = list_pods(client.clone(), &namespace, &Selector::default()).await?;
        for row in rows {
            // A target that cannot be read is already among the HPA's problems.
            if let Some(selector) = target_selector(client, row).await {
                (row.problems).extend(quota_problem(
                    &quotas,
                    &pods,
                    &selector,
                    row.desired_replicas,
                    WallTime::now(),
                ));
            }
        }
        Ok(())
    });
    checks
        .buffer_unordered(MAX_CONCURRENT_NAMESPACES)
        .try_collect()
        .await
}

async fn target_selector(client: &Client, row: &ScalerRow) -> Option<Selector> {
    let spec = row.spec.as_ref()?;
    let path = ScalePath::find(
        client,
        &row.namespace,
        &spec.target_api_version,
        &spec.target,
    )
    .await
    .ok()?;
    path.get(client.clone()).await.ok()?.selector
}
