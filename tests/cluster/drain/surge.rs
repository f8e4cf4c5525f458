//! Drains among Kubernetes' own controllers. A replacement stays Pending for as long as the test
//! keeps the other node cordoned.

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::{
    Api,
    api::{ListParams, WatchEvent, WatchParams},
};
use plimsoll_lab::{Lab, PATIENCE, Server, Signal, eventually, objects};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

const WEB: &str = "app=web";
const DETACHED: &str = "plimsoll.dev/detached";

#[tokio::test]
async fn a_lone_replica_serves_throughout_and_is_never_left_detached() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    install_rights(&lab, &[]).await?;
    let _fleet = lab.fleet().nodes(2).with_endpoints().start().await?;
    kubectl(&lab, "cordon node-1").await?;
    let mut template = objects::template("web");
    template["metadata"]["annotations"] = json!({"plimsoll.dev/surge": "true"});
    let mut shipper = objects::deployment("default", "shipper", 0, &objects::template("shipper"));
    shipper["kind"] = "DaemonSet".into();
    shipper["spec"]
        .as_object_mut()
        .context("no spec")?
        .remove("replicas");
    shipper["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    let web = objects::deployment("default", "web", 1, &template);
    lab.apply(&json!([
        web,
        objects::service("default", "web", 80),
        shipper
    ]))
    .await?;
    let original = await_only_pod(&lab, "node-0").await?;
    let mut server = lab.server(PLIMSOLL).start().await?;

    in_order![
        a_withdrawal_puts_the_pod_back(&lab, &original),
        so_does_a_server_that_missed_it(&lab, &mut server, &original),
        the_service_never_lacks_an_endpoint(&lab, &original),
        the_daemon_set_lost_one_pod_only(&lab, &server),
        a_replaced_pod_does_not_wait_for_the_deadline(&lab)
    ]
}

async fn pods(lab: &Lab, selector: &str) -> Result<Vec<Value>> {
    let list = lab
        .get(&format!("/api/v1/pods?labelSelector={selector}"))
        .await?;
    Ok(items(&list).to_vec())
}

/// Waits until the Deployment has one pod, which it controls and which runs on `node`.
async fn await_only_pod(lab: &Lab, node: &str) -> Result<String> {
    eventually(&format!("one pod runs, on {node}"), PATIENCE, async || {
        let pods = pods(lab, WEB).await?;
        ensure!(pods.len() == 1, "there are {}", pods.len());
        let (pod, metadata) = (&pods[0], &pods[0]["metadata"]);
        ensure!(pod["spec"]["nodeName"] == node && pod["status"]["phase"] == "Running");
        ensure!(
            metadata["ownerReferences"][0]["controller"] == true,
            "{metadata}"
        );
        ensure!(metadata["labels"].get(DETACHED).is_none(), "{metadata}");
        Ok(metadata["name"].as_str().context("no name")?.to_owned())
    })
    .await
}

async fn await_surge(lab: &Lab) -> Result<()> {
    eventually("a detached pod has a replacement", PATIENCE, async || {
        let detached = pods(lab, DETACHED).await?;
        ensure!(detached.len() == 1 && pods(lab, WEB).await?.len() == 2);
        ensure!(detached[0]["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet");
        Ok(())
    })
    .await
}

async fn a_withdrawal_puts_the_pod_back(lab: &Lab, original: &str) -> Result<()> {
    give_notice(lab, "node-0", 3000).await?;
    await_surge(lab).await?;
    a_moved_deadline_keeps_the_replacement(lab).await?;
    withdraw(lab, "node-0").await?;
    assert_eq!(await_only_pod(lab, "node-0").await?, original);
    await_event(lab, original, "Reattached", "back in its ReplicaSet").await?;
    await_marks(lab, "node-0", &[]).await.map(drop)
}

async fn a_moved_deadline_keeps_the_replacement(lab: &Lab) -> Result<()> {
    let both = async || kubectl(lab, &format!("get pods -l {WEB} -o name")).await;
    let before = both().await?;
    for seconds in [2000, 2500, 1500] {
        give_notice(lab, "node-0", seconds).await?;
        eventually("the drain has the new deadline", PATIENCE, async || {
            let marks = lab.get("/api/v1/nodes/node-0").await?["metadata"]["annotations"].take();
            let [record, deadline] = ["plimsoll.dev/drain", "plimsoll.dev/terminates-at"]
                .map(|it| marks[it].as_str().unwrap_or_default());
            ensure!(
                record.contains(&deadline[.."2030-01-31T12:00:00".len()]),
                "{marks}"
            );
            Ok(())
        })
        .await?;
        await_surge(lab).await?;
    }
    assert_eq!(both().await?, before);
    Ok(())
}

async fn so_does_a_server_that_missed_it(
    lab: &Lab,
    server: &mut Server,
    original: &str,
) -> Result<()> {
    give_notice(lab, "node-0", 3000).await?;
    await_surge(lab).await?;
    server.signal(Signal::KILL)?;
    server.exited().await?;
    withdraw(lab, "node-0").await?;
    // Spares the test the wait for it to expire.
    kubectl(lab, "delete lease plimsoll -n kube-system").await?;
    server.restart().await?;
    assert_eq!(await_only_pod(lab, "node-0").await?, original);
    await_marks(lab, "node-0", &[]).await.map(drop)
}

fn ready(slice: &EndpointSlice) -> Vec<&str> {
    let endpoints = slice.endpoints.iter();
    let ready = endpoints.filter(|it| it.conditions.as_ref().and_then(|it| it.ready) == Some(true));
    ready
        .filter_map(|it| it.target_ref.as_ref()?.name.as_deref())
        .collect()
}

async fn the_service_never_lacks_an_endpoint(lab: &Lab, original: &str) -> Result<()> {
    let slices = Api::<EndpointSlice>::namespaced(lab.client(), "default");
    let selector = "kubernetes.io/service-name=web";
    let version = eventually("the Service has its endpoint", PATIENCE, async || {
        let list = slices.list(&ListParams::default().labels(selector)).await?;
        ensure!(list.iter().flat_map(ready).eq([original]));
        list.metadata.resource_version.context("no version")
    })
    .await?;

    give_notice(lab, "node-0", 120).await?;
    await_surge(lab).await?;
    kubectl(lab, "uncordon node-1").await?;
    let replacement = await_only_pod(lab, "node-1").await?;
    await_event(lab, original, "DrainEvicted", "of grace").await?;

    let params = WatchParams::default().labels(selector);
    let mut history = slices.watch(&params, &version).await?.boxed();
    loop {
        let event = history.try_next().await?.context("the watch ended")?;
        let (WatchEvent::Modified(slice) | WatchEvent::Added(slice)) = event else {
            continue;
        };
        ensure!(!ready(&slice).is_empty(), "{slice:?}");
        if ready(&slice) == [&replacement] {
            break;
        }
    }
    let deployment = lab
        .get("/apis/apps/v1/namespaces/default/deployments/web")
        .await?;
    assert_eq!(deployment["metadata"]["generation"], 1);
    Ok(())
}

async fn the_daemon_set_lost_one_pod_only(lab: &Lab, server: &Server) -> Result<()> {
    await_marks(lab, "node-0", OVER).await?;
    eventually(
        "the DaemonSet has both its pods again",
        PATIENCE,
        async || {
            let pods = pods(lab, "app=shipper").await?;
            ensure!(
                pods.iter()
                    .filter(|it| it["metadata"]["deletionTimestamp"].is_null())
                    .count()
                    == 2
            );
            Ok(())
        },
    )
    .await?;
    await_gauge(
        lab,
        server,
        r#"plimsoll_drain_pods_total{result="evicted"}"#,
        "2",
    )
    .await
}

async fn a_replaced_pod_does_not_wait_for_the_deadline(lab: &Lab) -> Result<()> {
    lab.apply(&objects::budget("default", "web", 1)).await?;
    withdraw(lab, "node-0").await?;
    give_notice(lab, "node-1", 3000).await?;
    await_only_pod(lab, "node-0").await?;
    await_marks(lab, "node-1", OVER).await.map(drop)
}
