//! Real pods, cAdvisor and the built-in HPA, with nothing installed but Plimsoll's manifests.

use anyhow::{Result, ensure};
use plimsoll_lab::{
    CustomValues, Demand, Exporter, Lab, PATIENCE, Program, RealNode, Usage, eventually, objects,
};
use serde_json::json;

use super::fixture::{CUSTOM, QUICK, RATE_TOLERANCE};
use crate::{install::fixture as install, support::*};

const CALM: Demand = Demand::new(7.0, 40.0);
/// Each has 1,000 bytes of data, and 42 of headers. `ping -i 0.2` falls behind on a busy machine, so
/// this sends as many as the clock says are due.
const FIVE_PINGS_A_SECOND: &str = "
    while sleep 0.2; do
        read uptime _ </proc/uptime
        due=$((${uptime%.*}${uptime#*.} / 20))
        : ${sent:=$due}
        [ $due -gt $sent ] && ping -q -i 0.001 -c $((due - sent)) -s 1000 NODE >/dev/null
        sent=$due
    done";

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn real_pods_are_measured_and_the_built_in_hpa_scales_on_them() -> Result<()> {
    let often = "--horizontal-pod-autoscaler-sync-period=2s";
    let lab = install::start(Lab::builder().flag(Program::ControllerManager, often)).await?;
    let arguments = [QUICK[0], QUICK[1], install::QUICK].join(" --arg=");
    let manifests = format!("manifests --image {} --arg={arguments}", install::IMAGE);
    let yaml = install::run(&lab, PLIMSOLL, &manifests).await?;
    lab.kubectl_with_input(["apply", "-f-"], &yaml).await?;
    Exporter::load(&lab).await?;
    concurrently![
        cadvisor_counts_each_container_once(&lab),
        scales_on_a_pods_metric(&lab),
        scales_on_an_object_metric(&lab),
    ]?;
    let doctor = async || install::plimsoll(&lab, "doctor").await;
    eventually("doctor finds no fault", PATIENCE, doctor)
        .await
        .map(drop)
}

async fn read(lab: &Lab, path: &str) -> Result<CustomValues> {
    let list = kubectl(lab, &format!("get --raw {CUSTOM}/{path}")).await?;
    CustomValues::from_json(&serde_json::from_str(&list)?)
}

async fn await_value(lab: &Lab, pod: &str, metric: &str, expected: f64) -> Result<()> {
    eventually(&format!("{metric} is {expected}"), PATIENCE, async || {
        let values = read(lab, &format!("namespaces/shop/pods/{pod}/{metric}")).await?;
        values.ensure_near(&[(pod, expected)], RATE_TOLERANCE)?;
        println!("{metric}: {} for {expected}", values.get(pod)?);
        Ok(())
    })
    .await
}

async fn cadvisor_counts_each_container_once(lab: &Lab) -> Result<()> {
    let pod = |name: &str, script: &str, resources| {
        let container = json!({"name": "app", "image": RealNode::BUSYBOX, "args": ["-c", script], "resources": resources});
        let metadata = json!({"name": name, "namespace": "shop"});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}})
    };
    let limits = json!({"limits": {"cpu": "100m", "memory": "64Mi"}});
    let busy = pod("busy", "dd if=/dev/zero of=/dev/null", limits);
    let pings = FIVE_PINGS_A_SECOND.replace("NODE", &RealNode::IP.to_string());
    let sender = pod("sender", &pings, json!({"requests": {"cpu": "100m"}}));
    lab.apply(&json!([busy, sender])).await?;
    let await_busy = async |metric, expected| await_value(lab, "busy", metric, expected).await;
    tokio::try_join!(
        await_busy("cpu_usage", 0.1),
        await_busy("cpu_cfs_periods", 10.0),
        await_busy("spec_memory_limit_bytes", 64.0 * 1024.0 * 1024.0),
        await_value(lab, "sender", "network_transmit_bytes", 5.0 * 1042.0),
    )?;
    eventually("memory agrees with metrics.k8s.io", PATIENCE, async || {
        let usage = lab
            .get(&format!("{METRICS}/namespaces/shop/pods/busy"))
            .await?;
        let memory = Usage::from_json(&usage["containers"][0]["usage"])?.memory;
        let expected = f64::from(u32::try_from(memory.bytes)?);
        let served = read(lab, "namespaces/shop/pods/busy/memory_working_set_bytes").await?;
        served.ensure_near(&[("busy", expected)], RATE_TOLERANCE)?;
        ensure!(
            read(lab, "nodes/lab/memory_working_set_bytes")
                .await?
                .get("lab")?
                > expected
        );
        Ok(())
    })
    .await
}

async fn scales_on_a_pods_metric(lab: &Lab) -> Result<()> {
    let (pod, exporter) = deploy(lab, "front").await?;
    for (metric, expected) in [
        ("queue_length", 7.0),
        ("http_requests", 40.0),
        ("http_request_duration_seconds_p90", 0.9),
        ("http_request_duration_seconds_avg", 0.5),
    ] {
        await_value(lab, &pod, metric, expected).await?;
    }
    lab.apply(&objects::hpa(
        "shop",
        "front",
        &[objects::pods_metric("http_requests", 100)],
    ))
    .await?;
    // With 40 on the second pod, the mean is 95.
    exporter.set(Demand::new(7.0, 150.0)).await?;
    await_replicas(lab, "front", 2).await
}

async fn scales_on_an_object_metric(lab: &Lab) -> Result<()> {
    let (_, exporter) = deploy(lab, "worker").await?;
    let metric = objects::service_metric("worker", "queue_length", 30);
    let service = objects::service("shop", "worker", Exporter::PORT);
    lab.apply(&json!([service, objects::hpa("shop", "worker", &[metric])]))
        .await?;
    await_replicas(lab, "worker", 1).await?;
    // With 7 on each of two more pods, the sum is 84.
    exporter.set(Demand::new(70.0, 40.0)).await?;
    await_replicas(lab, "worker", 3).await
}

/// The name and the exporter of a new Deployment's one pod.
async fn deploy(lab: &Lab, app: &str) -> Result<(String, Exporter)> {
    lab.apply(&objects::deployment(
        "shop",
        app,
        1,
        &Exporter::template(app, CALM),
    ))
    .await?;
    eventually("the exporter answers", PATIENCE, async || {
        let pods = lab
            .get(&format!("/api/v1/pods?labelSelector=app%3D{app}"))
            .await?;
        let exporter = Exporter::in_pod(lab, &pods["items"][0])?;
        exporter.set(CALM).await?;
        Ok((names(&pods).concat(), exporter))
    })
    .await
}

async fn await_replicas(lab: &Lab, app: &str, replicas: u32) -> Result<()> {
    let path = format!("/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/{app}");
    eventually(
        &format!("{app} has {replicas} replicas"),
        PATIENCE,
        async || {
            let status = &lab.get(&path).await?["status"];
            let is_measured = status["currentMetrics"][0]["type"]
                .as_str()
                .is_some_and(|it| !it.is_empty());
            let is_settled =
                status["currentReplicas"] == replicas && status["desiredReplicas"] == replicas;
            ensure!(is_measured && is_settled, "{status}");
            Ok(())
        },
    )
    .await
}
