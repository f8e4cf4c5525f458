//! Verifies an API that has just been pointed at Plimsoll.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, ensure};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::{Api, Client};
use serde_json::Value;
use tokio::time::timeout;

use super::provider::PlannedApiService;

const OLD_PROVIDER_TIMEOUT: Duration = Duration::from_secs(10);
/// One node in this many may lack metrics, since a large cluster always has some new nodes.
const NODES_PER_ALLOWED_MISS: usize = 20;

/// Sends real requests, because the availability check verifies no certificate before Kubernetes 1.36.
/// `old_provider` is a version of the same group that another provider served at the start.
pub async fn verify_api(
    client: &Client,
    claim: &PlannedApiService,
    old_provider: Option<&PlannedApiService>,
) -> Result<()> {
    ensure_available(Api::all(client.clone()).get(&claim.name).await?)?;
    let get = async |claim: &PlannedApiService, path: &str| {
        let url = format!("/apis/{}/{}{path}", claim.group, claim.version);
        let request = http::Request::get(url).body(Vec::new())?;
        anyhow::Ok(client.request::<Value>(request).await?)
    };
    get(claim, "").await?;
    if claim.group != "metrics.k8s.io" {
        return Ok(());
    }
    let theirs = match old_provider.filter(|it| it.name != claim.name) {
        // If the old provider is down, there is nothing to compare with, and it may hang.
        Some(it) => timeout(OLD_PROVIDER_TIMEOUT, get(it, "/nodes"))
            .await
            .ok()
            .and_then(Result::ok),
        None => None,
    };
    ensure_nodes_covered(&get(claim, "/nodes").await?, &theirs.unwrap_or_default())
}

fn ensure_available(registration: APIService) -> Result<()> {
    let conditions = registration.status.and_then(|it| it.conditions);
    let available = conditions
        .into_iter()
        .flatten()
        .find(|it| it.type_ == "Available");
    let available = available.context("the aggregator has not tried it yet")?;
    ensure!(
        available.status == "True",
        available.message.unwrap_or_default()
    );
    Ok(())
}

/// Compares Plimsoll's list of node metrics with that of the provider that it is to replace.
fn ensure_nodes_covered(ours: &Value, theirs: &Value) -> Result<()> {
    let [ours, theirs] = [ours, theirs].map(|list| -> BTreeSet<_> {
        let items = list["items"].as_array().into_iter().flatten();
        items
            .filter_map(|it| it["metadata"]["name"].as_str())
            .collect()
    });
    ensure!(!ours.is_empty(), "no node has metrics");
    let lost: Vec<_> = theirs.difference(&ours).collect();
    ensure!(
        lost.len() * NODES_PER_ALLOWED_MISS <= theirs.len(),
        "Plimsoll has no metrics for {} of the {} nodes that have metrics now, such as {}",
        lost.len(),
        theirs.len(),
        lost[0]
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_take_over_needs_nearly_all_nodes_that_have_metrics_now() {
        let nodes = |count| {
            let items = (0..count).map(|it| json!({"metadata": {"name": format!("n{it}")}}));
            json!({"items": items.collect::<Value>()})
        };
        for (ours, theirs, is_enough) in [
            (0, 0, false),
            (2, 3, false),
            (3, 2, true),
            (94, 100, false),
            (95, 100, true),
        ] {
            let verdict = ensure_nodes_covered(&nodes(ours), &nodes(theirs));
            assert_eq!(verdict.is_ok(), is_enough, "{ours} of {theirs}");
        }
        assert!(ensure_nodes_covered(&nodes(1), &Value::Null).is_ok());
    }
}
