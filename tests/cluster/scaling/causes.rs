//! Which pods an `Autoscaler` counts, and what it says when it cannot work out a count.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1 as core;
use plimsoll_lab::{Fleet, Lab, PodSpec, Server, Usage, objects};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

struct Cluster {
    server: Server,
    fleet: Fleet,
    lab: Lab,
}

impl Cluster {
    async fn start() -> Result<Self> {
        let lab = Lab::start().await?;
        let fleet = lab.fleet().nodes(1).start().await?;
        install_rights(&lab, &[]).await?;
        let server = lab.server(PLIMSOLL).start().await?;
        Ok(Self { server, fleet, lab })
    }

    async fn run(&self, pod: core::Pod, millicores: u64) -> Result<()> {
        let pod = PodSpec::from_object(pod).usage("app", Usage::new(millicores, 16));
        let pod = self.fleet.node(0).run(pod).await?;
        backdate_pod(&self.lab, pod.name()).await?;
        await_pod(&admin(&self.lab, &self.server), &pod).await?;
        Ok(())
    }

    /// A Deployment of two replicas, and its `Autoscaler`.
    async fn autoscale(&self, name: &str, target: Kind, metrics: &[Value]) -> Result<()> {
        let spec = json!({"scaleTargetRef": target.reference(name), "maxReplicas": 20, "metrics": metrics});
        let objects = [
            workload(DEPLOYMENT, name, 2),
            AUTOSCALER.object(name, &spec),
        ];
        self.lab.apply(&json!(objects)).await
    }
}

fn controlled_by(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": true}])
}

/// It has the label `app=APP`, and requests 100m.
fn pod(app: &str, name: &str, kind: &str, controller: &str) -> Result<core::Pod> {
    let mut pod = objects::template(app);
    pod["metadata"]["name"] = name.into();
    pod["metadata"]["namespace"] = NAMESPACE.into();
    pod["metadata"]["ownerReferences"] = controlled_by(kind, controller);
    pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "100m"}});
    Ok(serde_json::from_value(pod)?)
}

#[tokio::test]
async fn only_the_targets_own_live_pods_count() -> Result<()> {
    let cluster = Cluster::start().await?;
    let lab = &cluster.lab;
    let mut canary = objects::deployment(NAMESPACE, "calm", 1, &objects::template("calm"));
    canary["kind"] = "ReplicaSet".into();
    canary["metadata"]["name"] = "canary-1".into();
    canary["metadata"]["ownerReferences"] = controlled_by("Deployment", "canary");
    lab.apply(&canary).await?;
    let pods = [
        (pod("busy", "busy-a", "ReplicaSet", "busy-1")?, 99),
        (pod("busy", "busy-b", "ReplicaSet", "busy-1")?, 99),
        (pod("calm", "calm-a", "ReplicaSet", "calm-1")?, 50),
        (pod("calm", "calm-b", "ReplicaSet", "calm-1")?, 50),
        (pod("calm", "migration", "Job", "migration")?, 4000),
        (pod("calm", "canary", "ReplicaSet", "canary-1")?, 4000),
    ];
    futures::future::try_join_all(pods.map(|(pod, usage)| cluster.run(pod, usage))).await?;
    kubectl_in_ns(lab, "run done --image=lab.local/app:1 --labels=app=busy").await?;
    let succeed = r#"patch pod done --subresource=status -p={"status":{"phase":"Succeeded"}}"#;
    kubectl_in_ns(lab, succeed).await?;

    for name in ["busy", "calm"] {
        (cluster.autoscale(name, DEPLOYMENT, &[objects::cpu_metric(50)])).await?;
    }
    let (busy, calm) = tokio::join!(
        DEPLOYMENT.await_replicas(lab, "busy", 4),
        await_decision(lab, "calm", "ValidMetricFound", 2),
    );
    ensure!(
        busy.is_ok() && calm.is_ok(),
        "busy: {busy:?}, calm: {calm:?}"
    );
    assert_eq!(calm?["decision"]["metrics"][0]["countedPods"], 2);

    let hpa = objects::hpa(NAMESPACE, "calm", &[objects::cpu_metric(50)]);
    lab.apply(&hpa).await?;
    let mut explain = lab.command(PLIMSOLL);
    explain.args(["explain", "hpa/calm", "-n", NAMESPACE, "--kubeconfig"]);
    let text = String::from_utf8(explain.arg(lab.kubeconfig()).output().await?.stdout)?;
    ensure!(text.contains("warning[foreign-pods]"), "{text}");
    ensure!(
        text.contains("no APIService serves metrics.k8s.io"),
        "{text}"
    );
    Ok(())
}

#[tokio::test]
async fn each_new_cause_is_an_event() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (lab, failed) = (&cluster.lab, "FailedGetPodsMetric");
    let misspelt = objects::pods_metric("queue_lenght", 10);
    (cluster.autoscale("new", DEPLOYMENT, std::slice::from_ref(&misspelt))).await?;
    await_event(lab, "new", failed, "no pod").await?;
    (cluster.run(pod("new", "new-a", "ReplicaSet", "new-1")?, 50)).await?;
    await_event(lab, "new", failed, "no annotation").await?;

    // The other metric keeps `ScalingActive` true.
    (cluster.run(pod("two", "two-a", "ReplicaSet", "two-1")?, 400)).await?;
    (cluster.autoscale("two", DEPLOYMENT, &[objects::cpu_metric(50), misspelt])).await?;
    await_event(lab, "two", failed, "queue_lenght").await
}

#[tokio::test]
async fn what_the_cluster_does_not_serve_is_named_with_its_fix() -> Result<()> {
    let cluster = Cluster::start().await?;
    let lab = &cluster.lab;
    let target = json!({"type": "Value", "value": "1"});
    let external =
        json!({"type": "External", "external": {"metric": {"name": "queue"}, "target": target}});
    cluster.autoscale("queue", DEPLOYMENT, &[external]).await?;
    let fix = "no APIService serves external.metrics.k8s.io; install a provider";
    await_event(lab, "queue", "FailedGetExternalMetric", fix).await?;

    for (name, api_version, kind, fix) in [
        (
            "old",
            "extensions/v1beta1",
            "Deployment",
            "set its apiVersion to apps/v1",
        ),
        ("crd", "argoproj.io/v1alpha1", "Rollout", "install its CRD"),
        ("typo", "apps/v1", "Deploymnet", "serves no Deploymnet"),
        ("job", "batch/v1", "Job", "has no /scale subresource"),
    ] {
        let target = Kind::new(api_version, kind);
        (cluster.autoscale(name, target, &[objects::cpu_metric(50)])).await?;
        await_event(lab, name, "FailedGetScale", fix).await?;
    }
    Ok(())
}
