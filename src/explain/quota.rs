//! Whether a ResourceQuota keeps the target from growing.

use anyhow::Result;
use k8s_openapi::api::core::v1::Event;
use kube::{Api, Client, api::ListParams};

use super::{warnings::ConfigWarning, workload::TargetWorkload};
use crate::{
    cluster::{list_pods, list_quotas, with_request_timeout},
    model::{
        SanitizedText, Selector, WallTime,
        scaling::{Replicas, ScalingSpec},
    },
    policy::quota::find_quota_shortfall,
};

pub async fn check_quota(
    client: &Client,
    namespace: &str,
    spec: &ScalingSpec,
    workload: &TargetWorkload,
) -> Result<Option<ConfigWarning>> {
    let quotas = list_quotas(client.clone(), namespace).await?;
    if quotas.is_empty() {
        return Ok(None);
    }
    let all = list_pods(client.clone(), namespace, &Selector::default()).await?;
    let check_fit = |id, count: Replicas, goal| {
        let short = find_quota_shortfall(&quotas, &workload.pods, &all, count, WallTime::now())?;
        let remedy = match short.claim {
            Some(claim) => format!("A ResourceQuotaClaim of {claim} would let them all fit."),
            None => "Raise that quota.".into(),
        };
        let message = format!(
            "The ResourceQuota {} allows {} of the {} more pods that {goal} of {count} needs. {remedy}",
            short.quota, short.fitting, short.missing
        );
        Some(ConfigWarning { id, message })
    };
    if let Some(warning) = check_fit("quota-exceeded", workload.replicas, "the replica count") {
        return Ok(Some(warning));
    }
    let serving = (workload.pods.iter()).filter(|it| !it.is_finished() && !it.is_terminating());
    if serving.count() < workload.replicas as usize
        && let Some(refusal) = last_quota_rejection(client, namespace, &spec.target.name).await?
    {
        return Ok(Some(ConfigWarning {
            id: "quota-exceeded",
            message: format!(
                "The API server refuses its pods: {}",
                SanitizedText::new(refusal)
            ),
        }));
    }
    Ok(check_fit(
        "quota-below-max-replicas",
        spec.max,
        "a maxReplicas",
    ))
}

/// Reads Events, because only the API server evaluates scoped quotas and those on other resources
/// or on limits.
async fn last_quota_rejection(
    client: &Client,
    namespace: &str,
    target: &str,
) -> Result<Option<String>> {
    let api = Api::<Event>::namespaced(client.clone(), namespace);
    let events =
        with_request_timeout(api.list(&ListParams::default().fields("reason=FailedCreate")))
            .await?;
    let is_refusal = |event: &Event| {
        let name = event.involved_object.name.as_deref().unwrap_or_default();
        // A Deployment's ReplicaSet has its name and a hash.
        let is_targets = name == target || name.rsplit_once('-').is_some_and(|it| it.0 == target);
        is_targets
            && event
                .message
                .as_ref()
                .is_some_and(|it| it.contains(" quota: "))
    };
    let refusals = events.into_iter().filter(is_refusal);
    Ok((refusals.max_by_key(|it| it.last_timestamp.clone())).and_then(|it| it.message))
}
