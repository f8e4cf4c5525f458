//! The `Autoscaler` on an API server that fails, refuses or is slow. No controller acts on the targets.

use std::time::Duration;

use anyhow::{Result, ensure};
use plimsoll_lab::{ApiProxy, Lab, PATIENCE, Server, eventually};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

const BUSY_AUTOSCALERS: usize = 500;
const MAX_WRITES_IN_FLIGHT: usize = 64;

struct ProxiedCluster {
    server: Server,
    proxy: ApiProxy,
    lab: Lab,
}

impl ProxiedCluster {
    /// With one node, and the shipped rights.
    async fn start() -> Result<Self> {
        let lab = Lab::start().await?;
        install_rights(&lab, &[]).await?;
        add_node(&lab, "a").await?;
        let proxy = ApiProxy::start(&lab).await?;
        let server = lab.server(PLIMSOLL).flag(proxy.flag()).start().await?;
        Ok(Self { server, proxy, lab })
    }

    async fn await_gauge(&self, series: &str, expected: &str) -> Result<()> {
        await_gauge(&self.lab, &self.server, series, expected).await
    }

    async fn await_all_at(&self, replicas: u32) -> Result<()> {
        eventually(
            &format!("all targets have {replicas} replicas"),
            PATIENCE * 3,
            async || {
                let list = self.lab.get(&AUTOSCALER.collection()).await?;
                let statuses = items(&list).iter().map(|it| &it["status"]);
                let settled = statuses.filter(|it| {
                    it["currentReplicas"] == replicas && has_reason(it, "ReadyForNewScale")
                });
                let settled = settled.count();
                ensure!(settled == BUSY_AUTOSCALERS, "{settled} have");
                Ok(())
            },
        )
        .await
    }

    /// Its holder, and since when.
    async fn lease_term(&self) -> Result<[Value; 2]> {
        let mut lease = (self
            .lab
            .get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/plimsoll"))
        .await?;
        Ok(["holderIdentity", "acquireTime"].map(|it| lease["spec"][it].take()))
    }
}

async fn add_node(lab: &Lab, name: &str) -> Result<()> {
    lab.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}))
        .await
}

/// Wants two replicas for each node.
fn spec(target: &str) -> Value {
    json!({
        "scaleTargetRef": DEPLOYMENT.reference(target),
        "maxReplicas": 10,
        "proportional": {"linear": {"nodesPerReplica": 0.5, "includeUnschedulableNodes": true}},
    })
}

#[tokio::test]
async fn limits_hold_across_a_failed_watch_and_a_restart_and_a_refused_watch_is_reported()
-> Result<()> {
    let mut cluster = ProxiedCluster::start().await?;
    let policy = json!({"type": "Pods", "value": 1, "periodSeconds": 1800});
    let mut limited = spec("web");
    limited["behavior"] = json!({"scaleUp": {"policies": [policy]}});
    add_node(&cluster.lab, "b").await?;
    (cluster.lab.apply(&json!([
        workload(DEPLOYMENT, "web", 1),
        AUTOSCALER.object("web", &limited)
    ])))
    .await?;
    DEPLOYMENT.await_replicas(&cluster.lab, "web", 2).await?;
    in_order![
        the_policy_holds_across_a_failed_watch(&cluster),
        the_policy_holds_across_a_restart(&mut cluster),
        a_refused_watch_shows_in_the_status_and_the_metric(&cluster),
    ]
}

async fn the_policy_holds_across_a_failed_watch(cluster: &ProxiedCluster) -> Result<()> {
    let paused = r#"plimsoll_controller_paused{controller="autoscaler"}"#;
    for _ in 0..2 {
        cluster.proxy.fail_once("/v1/pods?");
    }
    cluster.await_gauge(paused, "1").await?;
    cluster.await_gauge(paused, "0").await?;
    ensure_next_evaluation_is_limited(&cluster.lab, 11).await
}

async fn the_policy_holds_across_a_restart(cluster: &mut ProxiedCluster) -> Result<()> {
    cluster.server.restart().await?;
    ensure_next_evaluation_is_limited(&cluster.lab, 12).await
}

/// Edits the spec, so that the status shows when it has been evaluated again.
async fn ensure_next_evaluation_is_limited(lab: &Lab, max_replicas: u32) -> Result<()> {
    kubectl_in_ns(
        lab,
        &format!(
            r#"patch autoscaler web --type=merge -p {{"spec":{{"maxReplicas":{max_replicas}}}}}"#
        ),
    )
    .await?;
    eventually("the edit is evaluated", PATIENCE, async || {
        let object = AUTOSCALER.get(lab, "web").await?;
        ensure!(object["status"]["observedGeneration"] == object["metadata"]["generation"]);
        Ok(())
    })
    .await?;
    await_decision(lab, "web", "ScaleUpLimit", 2).await?;
    DEPLOYMENT.ensure_replicas(lab, "web", 2).await
}

async fn a_refused_watch_shows_in_the_status_and_the_metric(
    cluster: &ProxiedCluster,
) -> Result<()> {
    let (lab, faulty) = (
        &cluster.lab,
        format!(r#"plimsoll_autoscaler_faulty{{namespace="{NAMESPACE}",autoscaler="web"}}"#),
    );
    let list = lab.get("/apis/rbac.authorization.k8s.io/v1/clusterroles?labelSelector=app.kubernetes.io/name=plimsoll").await?;
    let roles = list.to_string().replace(r#""deployments""#, r#""nothing""#);
    lab.kubectl_with_input(["replace", "-f", "-"], &roles)
        .await?;
    let status = eventually("the status names the watch", PATIENCE, async || {
        // Rights are checked only when a watch opens.
        cluster.proxy.end_watches("/deployments?");
        let status = AUTOSCALER.get(lab, "web").await?["status"].take();
        ensure!(has_reason(&status, "FailedWatch"), "{status}");
        Ok(status.to_string())
    })
    .await?;
    ensure!(
        status.contains("cannot watch deployments") && status.contains("forbidden"),
        "{status}"
    );
    cluster.await_gauge(&faulty, "1").await?;
    kubectl(
        lab,
        "delete clusterroles -l app.kubernetes.io/name=plimsoll",
    )
    .await?;
    install_rights(lab, &[]).await?;
    await_decision(lab, "web", "ScaleUpLimit", 2).await?;
    cluster.await_gauge(&faulty, "0").await
}

#[tokio::test]
async fn five_hundred_autoscalers_move_at_once_on_a_slow_api_server() -> Result<()> {
    let mut cluster = ProxiedCluster::start().await?;
    let names = (0..BUSY_AUTOSCALERS).map(|it| format!("web-{it}"));
    let objects = names.flat_map(|it| {
        [
            workload(DEPLOYMENT, &it, 2),
            AUTOSCALER.object(&it, &spec(&it)),
        ]
    });
    cluster.lab.apply(&objects.collect()).await?;
    cluster.await_all_at(2).await?;
    in_order![
        writes_are_bounded_and_the_lease_is_kept(&cluster),
        a_new_leader_rewrites_no_status(&mut cluster),
    ]
}

async fn writes_are_bounded_and_the_lease_is_kept(cluster: &ProxiedCluster) -> Result<()> {
    let term = cluster.lease_term().await?;
    cluster.proxy.delay_writes(Duration::from_millis(200));
    add_node(&cluster.lab, "b").await?;
    cluster.await_all_at(4).await?;
    let (most, scales) = (
        cluster.proxy.most_writes_in_flight(),
        cluster.proxy.writes_to("/scale"),
    );
    println!("{scales} writes of /scale, and at most {most} writes in flight");
    ensure!(most <= MAX_WRITES_IN_FLIGHT && scales == BUSY_AUTOSCALERS);
    ensure!(cluster.lease_term().await? == term);
    Ok(())
}

async fn a_new_leader_rewrites_no_status(cluster: &mut ProxiedCluster) -> Result<()> {
    let before = cluster.proxy.writes_to("/status");
    cluster.server.restart().await?;
    eventually("each Autoscaler has been evaluated", PATIENCE, async || {
        let page = admin(&cluster.lab, &cluster.server)
            .get("/metrics")
            .await?
            .success()?;
        ensure!(
            page.text()
                .matches("plimsoll_autoscaler_desired_replicas{")
                .count()
                == BUSY_AUTOSCALERS
        );
        Ok(())
    })
    .await?;
    // A first status would have been queued before this one.
    cluster
        .lab
        .apply(&AUTOSCALER.object("last", &spec("absent")))
        .await?;
    await_event(&cluster.lab, "last", "FailedGetScale", "absent").await?;
    let written = cluster.proxy.writes_to("/status") - before;
    ensure!(written == 1, "{written} statuses were written");
    Ok(())
}
