//! `plimsoll install --agent-usage` on a real kubelet.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{
    AgentPod, Cpu, Demand, Exporter, Lab, Memory, PATIENCE, RealNode, ReplicaLog, Usage,
    eventually, objects,
};
use serde_json::{Value, json};

use super::{await_acceleration, await_usage_source};
use crate::{
    doctor::{doctor, findings},
    install::fixture::*,
    support::*,
};

/// One of each quality-of-service class.
const APPS: [&str; 3] = ["guaranteed", "burstable", "best-effort"];
const LOAD: Cpu = Cpu::millicores(40);
const COMPARED: Duration = Duration::from_mins(1);

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn the_agent_agrees_with_the_kubelet_and_can_be_lost_in_mid_step() -> Result<()> {
    let lab = &start(Lab::builder()).await?;
    Exporter::load(lab).await?;
    let install =
        format!("install --image {IMAGE} --arg={QUICK} --arg=--shutdown-delay-duration=0s");
    plimsoll(lab, &format!("{install} --agent-usage")).await?;
    let log = ReplicaLog::start(lab, NAMESPACE);
    let exporters = try_join_all(APPS.map(|app| run_app(lab, app))).await?;
    AgentPod::await_connected(lab).await?;
    await_usage_source(lab, RealNode::NAME, "Agent", "Connected").await?;
    try_join_all(APPS.map(|app| ensure_agreement(lab, app))).await?;
    ensure!(doctor_findings(lab).await?.is_empty());
    let can_read = kubectl(
        lab,
        "auth can-i get nodes --as=system:serviceaccount:kube-system:plimsoll-agent",
    )
    .await;
    ensure!(can_read.is_err());

    await_acceleration(lab, APPS[0], "state", "Active").await?;
    exporters[0].set_cpu(Cpu::millicores(400)).await?;
    log.await_change(APPS[0], |_| true).await?;
    let nowhere = r#"{"spec":{"template":{"spec":{"nodeSelector":{"a":"b"}}}}}"#;
    kubectl(
        lab,
        &format!("-n {NAMESPACE} patch daemonset plimsoll-agent -p {nowhere}"),
    )
    .await?;
    eventually(
        "the kubelet's samples have taken over",
        PATIENCE,
        async || {
            for app in APPS {
                pod_metrics(lab, app).await.expect("there is no gap");
            }
            let source = kubectl(lab, "get nodetargets -o jsonpath={..usageSource}").await?;
            ensure!(source == "Kubelet");
            Ok(())
        },
    )
    .await?;
    DEPLOYMENT.await_replicas(lab, APPS[0], 4).await?;
    let changes = log.changes(APPS[0]);
    ensure!(changes.iter().all(|it| it.to > it.from), "{changes:?}");

    ensure!(
        doctor_findings(lab)
            .await?
            .contains(&"agent-usage-absent".into())
    );
    kubectl(
        lab,
        &format!("-n {NAMESPACE} delete configmap plimsoll-server-fingerprints"),
    )
    .await?;
    ensure!(
        doctor_findings(lab)
            .await?
            .contains(&"agent-fingerprints-missing".into())
    );
    ensure_refused(lab, &install, "has --agent-usage;").await?;
    plimsoll(lab, "uninstall").await?;
    ensure_removed(lab, NAMESPACE).await
}

/// One pod, which a paused Deployment selects.
async fn run_app(lab: &Lab, app: &str) -> Result<Exporter> {
    let mut pod = Exporter::template(app, Demand::new(0.0, 0.0));
    let amounts = json!({"cpu": "500m", "memory": "64Mi"});
    match app {
        "guaranteed" => pod["spec"]["containers"][0]["resources"] = json!({"limits": amounts}),
        "burstable" => {
            // It fills the page cache, most of which is not in the working set.
            let script = "dd if=/dev/zero of=/file bs=1M count=32; sleep inf";
            let sidecar = json!({"name": "sidecar", "image": RealNode::BUSYBOX, "args": ["-c", script], "restartPolicy": "Always"});
            pod["spec"]["initContainers"] = json!([sidecar]);
            pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "50m"}});
        }
        _ => {}
    }
    let mut deployment = objects::deployment(NAMESPACE, app, 1, &pod);
    deployment["spec"]["paused"] = true.into();
    (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
    (pod["metadata"]["namespace"], pod["metadata"]["name"]) = (NAMESPACE.into(), app.into());
    let metric = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "AverageValue", "averageValue": "80m"}}});
    let mut hpa = objects::accelerated_hpa(NAMESPACE, app, &[metric]);
    hpa["spec"]["behavior"] = json!({"scaleDown": {"stabilizationWindowSeconds": 0}});
    lab.apply(&json!([pod, deployment, hpa])).await?;
    eventually("it runs", PATIENCE, async || {
        let exporter = Exporter::in_pod(
            lab,
            &lab.get(&format!("/api/v1/namespaces/{NAMESPACE}/pods/{app}"))
                .await?,
        )?;
        exporter.set_cpu(LOAD).await.map(|()| exporter)
    })
    .await
}

async fn pod_metrics(lab: &Lab, pod: &str) -> Result<Value> {
    lab.get(&format!("{METRICS}/namespaces/{NAMESPACE}/pods/{pod}"))
        .await
}

/// The value and the timestamp in milliseconds of one of the kubelet's own series.
async fn kubelet_sample(lab: &Lab, metric: &str, pod: &str, container: &str) -> Result<(f64, u64)> {
    let request = http::Request::get("/api/v1/nodes/lab/proxy/metrics/resource").body(Vec::new())?;
    let page = lab.client().request_text(request).await?;
    let series =
        format!(r#"{metric}{{container="{container}",namespace="{NAMESPACE}",pod="{pod}"}} "#);
    let sample = page
        .lines()
        .find_map(|it| it.strip_prefix(&series)?.split_once(' '))
        .context(series)?;
    Ok((sample.0.parse()?, sample.1.parse()?))
}

/// Compares the mean of what is served during a minute with what the kubelet's counter gains in it.
async fn ensure_agreement(lab: &Lab, pod: &str) -> Result<()> {
    let counter = || kubelet_sample(lab, "container_cpu_usage_seconds_total", pod, "app");
    let (first, mut served) = (counter().await?, BTreeMap::new());
    let (by_kubelet, metrics) = eventually(
        "the kubelet's samples span a minute",
        PATIENCE,
        async || {
            let (metrics, last) = (pod_metrics(lab, pod).await?, counter().await?);
            let app = metrics["containers"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|it| it["name"] == "app");
            served.insert(
                metrics["timestamp"].to_string(),
                Usage::from_json(&app.context("no app")?["usage"])?
                    .cpu
                    .nanocores,
            );
            let period = Duration::from_millis(last.1 - first.1);
            ensure!(period >= COMPARED);
            Ok((
                Cpu::mean(Duration::from_secs_f64(last.0 - first.0), period),
                metrics,
            ))
        },
    )
    .await?;
    let by_agent = Cpu {
        nanocores: served.values().sum::<u64>() / served.len() as u64,
    };
    println!("{pod}: {by_agent} by the agent, {by_kubelet} by the kubelet");
    ensure!(by_agent.is_near(by_kubelet, 3));
    for container in metrics["containers"].as_array().context("no containers")? {
        let name = container["name"].as_str().unwrap_or_default();
        let (bytes, _) =
            kubelet_sample(lab, "container_memory_working_set_bytes", pod, name).await?;
        let (by_agent, by_kubelet) = (
            Usage::from_json(&container["usage"])?.memory,
            Memory {
                bytes: bytes.to_string().parse()?,
            },
        );
        println!("{pod}/{name}: {by_agent} by the agent, {by_kubelet} by the kubelet");
        // The kernel charges memory in batches.
        ensure!(by_agent.bytes.abs_diff(by_kubelet.bytes) < Memory::mebibytes(1).bytes);
    }
    Ok(())
}

async fn doctor_findings(lab: &Lab) -> Result<Vec<Value>> {
    let (_, report) = doctor(lab, &[]).await?;
    Ok(findings(&report)
        .inspect(|it| println!("{it}"))
        .map(|it| it["id"].clone())
        .collect())
}
