//! A drain as the processes in the pods meet it.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{ListParams, WatchEvent, WatchParams},
};
use plimsoll_lab::{Lab, PATIENCE, RealNode, eventually};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

/// Its shutdown takes three seconds, and leaves a last word.
fn graceful(namespace: &str, name: &str) -> Value {
    let script = "trap 'sleep 3; echo -n finished >/dev/termination-log; exit 0' TERM; \
        echo >/dev/shm/ready; while :; do sleep 1 & wait; done";
    let is_trapping = json!({"exec": {"command": ["sh", "-c", "test -e /dev/shm/ready"]}, "periodSeconds": 1, "timeoutSeconds": 30});
    let container = json!({"name": "app", "image": RealNode::BUSYBOX, "args": ["-c", script], "readinessProbe": is_trapping});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 100},
    })
}

fn termination_message(pod: &Pod) -> Option<&str> {
    let status = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
    let end = status.state.as_ref()?.terminated.as_ref()?;
    end.message.as_deref().filter(|_| end.exit_code == 0)
}

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn a_pod_finishes_its_shutdown_before_a_system_pod_is_touched() -> Result<()> {
    let lab = Lab::builder().real_node().start().await?;
    install_rights(&lab, &[]).await?;
    let both = json!([
        graceful("default", "app"),
        graceful("kube-system", "shipper")
    ]);
    eventually("both have an account", PATIENCE, async || {
        lab.apply(&both).await
    })
    .await?;
    let _server = lab.server(PLIMSOLL).start().await?;
    let ready = "wait pods --all --all-namespaces --for=condition=Ready --timeout=2m";
    kubectl(&lab, ready).await?;

    let pods = Api::<Pod>::all(lab.client());
    let listed = pods.list(&ListParams::default()).await?;
    let version = listed.metadata.resource_version.context("no version")?;
    let mut history = pods.watch(&WatchParams::default(), &version).await?.boxed();
    give_notice(&lab, RealNode::NAME, 600).await?;
    let mut story = Vec::new();
    while story.len() < 4 {
        let event = history.try_next().await?;
        let event = event.with_context(|| format!("the watch ended after {story:?}"))?;
        let (WatchEvent::Modified(pod) | WatchEvent::Deleted(pod)) = event else {
            continue;
        };
        let told = pod.metadata.deletion_timestamp.as_ref().map(|_| "told");
        for what in told.into_iter().chain(termination_message(&pod)) {
            let line = format!("{} {what}", pod.name_any());
            if !story.contains(&line) {
                story.push(line);
            }
        }
    }
    ensure!(
        story
            == [
                "app told",
                "app finished",
                "shipper told",
                "shipper finished"
            ],
        "{story:?}"
    );
    await_marks(&lab, RealNode::NAME, OVER).await.map(drop)
}

/// A kubelet that is already stopping a pod keeps to the first grace period: kubernetes#83916.
#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn a_pod_that_outlasts_its_shortened_grace_period_holds_up_nothing() -> Result<()> {
    let lab = Lab::builder().real_node().start().await?;
    install_rights(&lab, &[]).await?;
    let mut stubborn = graceful("default", "stubborn");
    stubborn["spec"]["terminationGracePeriodSeconds"] = 600.into();
    stubborn["spec"]["containers"][0]["args"][1] =
        "trap '' TERM; echo >/dev/shm/ready; while :; do sleep 1 & wait; done".into();
    let both = json!([stubborn, graceful("kube-system", "shipper")]);
    eventually("both have an account", PATIENCE, async || {
        lab.apply(&both).await
    })
    .await?;
    let _server = lab.server(PLIMSOLL).start().await?;
    let ready = "wait pods --all --all-namespaces --for=condition=Ready --timeout=2m";
    kubectl(&lab, ready).await?;
    kubectl(&lab, "delete pod stubborn --wait=false").await?;
    await_event(&lab, "stubborn", "Killing", "").await?;

    let deadline = give_notice(&lab, RealNode::NAME, 15).await?;
    await_event(&lab, "shipper", "DrainEvicted", "").await?;
    await_marks(&lab, RealNode::NAME, OVER).await?;
    let shortened = await_terminating(&lab, "default/stubborn").await?;
    ensure!(shortened.ends < deadline, "{}", shortened.ends);
    Ok(())
}
