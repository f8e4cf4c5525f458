//! Waits until the new replicas can answer.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use k8s_openapi::{
    ByteString,
    api::{
        apps::v1::Deployment,
        core::v1::{Pod, Secret},
        discovery::v1::EndpointSlice,
    },
};
use kube::{Api, Client, api::ListParams};

use super::{APP_NAME, progress::wait_for};
use crate::setup::manifests::{Namespace, SERVER_SELECTOR};

const TLS_SECRET: &str = "plimsoll-tls";

/// Returns the CA bundle that verifies the replicas.
pub async fn wait_until_ready(
    client: &Client,
    namespace: &Namespace,
    timeout: Duration,
) -> Result<ByteString> {
    let namespace = namespace.as_str();
    let deployments = Api::<Deployment>::namespaced(client.clone(), namespace);
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    let can_answer = async || {
        let deployment = deployments.get(APP_NAME).await?;
        ensure_rolled_out(&deployment, &list_server_pods(client, namespace).await?)?;
        ensure!(
            has_ready_endpoint(client, namespace, APP_NAME).await?,
            "the Service has no endpoint yet"
        );
        let secret = mounted_tls_secret(&deployment).unwrap_or(TLS_SECRET);
        let mut data = secrets.get(secret).await?.data.unwrap_or_default();
        (data.remove("ca.crt")).with_context(|| format!("the Secret {secret} has no ca.crt yet"))
    };
    let outcome = wait_for("the replicas", timeout, can_answer).await;
    outcome.map_err(|error| {
        anyhow!("{error}\nNo APIService was changed. `plimsoll doctor` may say more.")
    })
}

/// The chart's `tls.existingSecret`.
fn mounted_tls_secret(deployment: &Deployment) -> Option<&str> {
    let pod = deployment.spec.as_ref()?.template.spec.as_ref()?;
    let volume = pod.volumes.iter().flatten().find(|it| it.name == "tls")?;
    volume.secret.as_ref()?.secret_name.as_deref()
}

pub async fn list_server_pods(client: &Client, namespace: &str) -> kube::Result<Vec<Pod>> {
    let selected = ListParams::default().labels(SERVER_SELECTOR);
    let api = Api::namespaced(client.clone(), namespace);
    Ok(api.list(&selected).await?.items)
}

pub async fn has_ready_endpoint(
    client: &Client,
    namespace: &str,
    service: &str,
) -> kube::Result<bool> {
    let selected = ListParams::default().labels(&format!("kubernetes.io/service-name={service}"));
    let api = Api::<EndpointSlice>::namespaced(client.clone(), namespace);
    let slices = api.list(&selected).await?;
    let mut endpoints = slices.into_iter().flat_map(|slice| slice.endpoints);
    Ok(endpoints.any(|it| it.conditions.and_then(|it| it.ready) != Some(false)))
}

/// Succeeds once only new replicas are left and all scheduled ones are Ready. If one is Ready, an
/// unschedulable one is tolerated, as with `--host-network` on a single node.
fn ensure_rolled_out(deployment: &Deployment, pods: &[Pod]) -> Result<()> {
    let status = deployment.status.clone().unwrap_or_default();
    ensure!(
        status.observed_generation >= deployment.metadata.generation,
        "the rollout has not begun"
    );
    let mut conditions = status.conditions.iter().flatten();
    if let Some(failure) = conditions.find(|it| it.type_ == "ReplicaFailure") {
        bail!("{}", failure.message.as_deref().unwrap_or_default());
    }

    let count = |it: Option<i32>| it.and_then(|it| usize::try_from(it).ok()).unwrap_or(0);
    let wanted = count(deployment.spec.as_ref().and_then(|it| it.replicas));
    let (ready, new) = (count(status.ready_replicas), count(status.updated_replicas));
    let old = count(status.replicas).saturating_sub(new);
    let staying = || {
        pods.iter()
            .filter(|it| it.metadata.deletion_timestamp.is_none())
    };
    // A terminating pod may be about to free the node that an unschedulable one needs.
    let unschedulable = if staying().count() == pods.len() {
        staying().filter_map(why_unschedulable).count()
    } else {
        0
    };
    if old == 0 && ready > 0 && ready + unschedulable >= wanted {
        return Ok(());
    }
    let progress = match old {
        0 => format!("{ready} of {wanted} are ready"),
        _ => format!("{old} of the old ones still run"),
    };
    match staying().find_map(|pod| why_stopped(pod).or_else(|| why_unschedulable(pod))) {
        Some(obstacle) => bail!("{progress}; {}", obstacle.trim()),
        None => bail!(progress),
    }
}

fn why_unschedulable(pod: &Pod) -> Option<&str> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    let refusal = conditions.find(|it| it.reason.as_deref() == Some("Unschedulable"))?;
    refusal.message.as_deref()
}

/// A crashed container's termination message, or else the kubelet's waiting message.
fn why_stopped(pod: &Pod) -> Option<&str> {
    let container = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    if waiting.reason.as_deref() == Some("ErrImageNeverPull") {
        return Some(
            "the image is not on the node and is never pulled; load it there, or name an image in your registry with --image",
        );
    }
    let crash = container.last_state.as_ref();
    let exit_message = crash.and_then(|it| it.terminated.as_ref()?.message.as_deref());
    exit_message.or(waiting.message.as_deref())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn rollout_result([all, new, ready]: [u8; 3], pod_status: &Value) -> Result<(), String> {
        let deployment = json!({
            "metadata": {"generation": 2},
            "spec": {"replicas": 2, "selector": {}, "template": {}},
            "status": {"observedGeneration": 2, "replicas": all, "updatedReplicas": new, "readyReplicas": ready},
        });
        let pod = from_value(json!({"status": pod_status})).unwrap();
        ensure_rolled_out(&from_value(deployment).unwrap(), &[pod])
            .map_err(|error| error.to_string())
    }

    #[test]
    fn old_replicas_do_not_count_as_ready() {
        assert_eq!(rollout_result([2, 2, 2], &json!({})), Ok(()));
        assert!(rollout_result([2, 2, 1], &json!({})).is_err());
        assert!(rollout_result([4, 2, 2], &json!({})).is_err());
    }

    #[test]
    fn a_missing_default_image_is_explained() {
        let waiting = json!({"state": {"waiting": {"reason": "ErrImageNeverPull"}}});
        let outcome = rollout_result([2, 2, 0], &json!({"containerStatuses": [waiting]}));
        assert!(outcome.unwrap_err().contains("--image"));
    }

    #[test]
    fn the_ca_is_read_from_the_secret_that_the_server_mounts() {
        let with_volume = |name: &str| {
            let volume = json!({"name": name, "secret": {"secretName": "own"}});
            let pod = json!({"containers": [], "volumes": [volume]});
            from_value(json!({"spec": {"selector": {}, "template": {"spec": pod}}})).unwrap()
        };
        assert_eq!(mounted_tls_secret(&with_volume("tls")), Some("own"));
        assert_eq!(mounted_tls_secret(&with_volume("management")), None);
    }

    #[test]
    fn an_unschedulable_replica_is_tolerated_only_beside_a_ready_one() {
        let unschedulable = json!({"conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no free ports"},
        ]});
        assert_eq!(rollout_result([2, 2, 1], &unschedulable), Ok(()));
        assert_eq!(
            rollout_result([2, 2, 0], &unschedulable),
            Err("0 of 2 are ready; no free ports".into())
        );
    }
}
