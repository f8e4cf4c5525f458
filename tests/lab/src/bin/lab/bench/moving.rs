//! What scalers cost while every sample moves, so that they can skip few evaluations.

use std::{collections::BTreeMap, time::Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::api::{Api, Patch, PatchParams};
use plimsoll_lab::{Cpu, Lab, Memory, PATIENCE, Server, Usage, eventually, objects};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Bench, RESOLUTION, report, tenants::delete_all, workload};

/// All usage goes through these percentages of its own, one step for each scrape.
const STEPS: [u64; 4] = [110, 121, 110, 100];
const PEAK: u64 = STEPS[1];
/// Two rounds are measured. That is longer than the interval between two writes of a status.
const ROUNDS: usize = 2;
const WRITE_VERBS: [&str; 5] = ["POST", "PUT", "PATCH", "APPLY", "DELETE"];

type PodUsages = Vec<BTreeMap<String, Usage>>;

pub async fn measure(bench: &Bench, server: &Server, at_rest: Cpu) -> Result<()> {
    let (lab, pods) = (&bench.lab, &bench.running[..bench.pods]);
    let usages: PodUsages = pods
        .iter()
        .map(plimsoll_lab::Pod::usage)
        .collect::<Result<_>>()?;
    let deployments = usages.chunks_exact(bench.replicas);
    let count = deployments.len();
    let objects = deployments
        .enumerate()
        .flat_map(|(at, pods)| scaled_deployment(at, pods));
    let applied = stream::iter(objects).map(|it| lab.apply_directly(it));
    applied.buffer_unordered(8).try_collect::<()>().await?;
    for index in (1..count).step_by(2) {
        mark_hpa_active(lab, index, bench.replicas).await?;
    }
    ensure_all_active(lab, count).await?;
    run_rounds(bench, &usages, 1).await?;

    let (began, cpu_time) = (Instant::now(), server.process_usage()?.cpu_time);
    let writes = count_writes(lab).await?;
    run_rounds(bench, &usages, ROUNDS).await?;
    let (usage, period) = (server.process_usage()?, began.elapsed());
    let writes = count_writes(lab).await? - writes;
    let cpu = Cpu::mean(usage.cpu_time.saturating_sub(cpu_time), period);
    ensure_all_active(lab, count).await?;
    let (autoscalers, hpas) = (count.div_ceil(2), count / 2);
    report(
        "moving load",
        format!("{autoscalers} Autoscalers, {hpas} accelerated HPAs"),
    );
    let nanocores = cpu.nanocores.saturating_sub(at_rest.nanocores);
    report("  CPU added", Cpu { nanocores });
    report("  memory", usage.resident);
    report(
        "  API writes a second",
        format!("{:.1}", writes / period.as_secs_f64()),
    );

    delete_all(lab, count, "plimsoll.dev/v1", "autoscalers").await?;
    delete_all(lab, count, "autoscaling/v2", "horizontalpodautoscalers").await?;
    delete_all(lab, count, "plimsoll.dev/v1", "hpaaccelerations").await
}

/// No controller-manager runs, so no pod would follow a new count. The peak is therefore at the
/// target, and the count at its minimum.
fn scaled_deployment(index: usize, pods: &[BTreeMap<String, Usage>]) -> [Value; 2] {
    let (namespace, app) = workload::names(index);
    let used: u64 = (pods.iter().flat_map(BTreeMap::values))
        .map(|it| it.cpu.nanocores)
        .sum();
    let requested = workload::POD_REQUEST.nanocores * pods.len() as u64;
    let percent = (used * PEAK).div_ceil(requested);
    let metrics = [objects::cpu_metric(percent.try_into().unwrap_or(u32::MAX))];
    let mut scaler = if index.is_multiple_of(2) {
        objects::autoscaler(&namespace, &app, &metrics)
    } else {
        objects::accelerated_hpa(&namespace, &app, &metrics)
    };
    scaler["spec"]["minReplicas"] = pods.len().into();
    scaler["spec"]["maxReplicas"] = (pods.len() * 2).into();
    let template = objects::template(&app);
    [
        objects::deployment(&namespace, &app, pods.len(), &template),
        scaler,
    ]
}

/// Writes what the HPA controller would. Plimsoll accelerates only an HPA that is active.
async fn mark_hpa_active(lab: &Lab, index: usize, replicas: usize) -> Result<()> {
    let (namespace, app) = workload::names(index);
    let active = json!({"type": "ScalingActive", "status": "True", "reason": "ValidMetricFound"});
    let status = json!({"status": {"desiredReplicas": replicas, "conditions": [active]}});
    Api::<HorizontalPodAutoscaler>::namespaced(lab.client(), &namespace)
        .patch_status(&app, &PatchParams::default(), &Patch::Merge(status))
        .await?;
    Ok(())
}

async fn ensure_all_active(lab: &Lab, deployments: usize) -> Result<()> {
    for (resource, sign, count) in [
        ("autoscalers", "ValidMetricFound", deployments.div_ceil(2)),
        ("hpaaccelerations", r#""state":"Active""#, deployments / 2),
    ] {
        eventually(&format!("{count} have {sign}"), PATIENCE * 2, async || {
            sleep(RESOLUTION / 5).await;
            let list = lab
                .get(&format!("/apis/plimsoll.dev/v1/{resource}"))
                .await?;
            let found = list.to_string().matches(sign).count();
            ensure!(
                found == count,
                "{found} have, and the first is {}",
                list["items"][0]["status"]
            );
            Ok(())
        })
        .await?;
    }
    Ok(())
}

/// Ends with the usage that it began with.
async fn run_rounds(bench: &Bench, usages: &PodUsages, rounds: usize) -> Result<()> {
    for percent in STEPS.repeat(rounds) {
        let step = sleep(RESOLUTION);
        for (pod, containers) in bench.running.iter().zip(usages) {
            for (name, usage) in containers {
                let moved = Usage {
                    cpu: Cpu {
                        nanocores: usage.cpu.nanocores * percent / 100,
                    },
                    memory: Memory {
                        bytes: usage.memory.bytes * percent / 100,
                    },
                    ..*usage
                };
                pod.set_usage(name, moved)?;
            }
        }
        step.await;
    }
    Ok(())
}

/// By the API server's own count. Its and Plimsoll's Leases are left out.
async fn count_writes(lab: &Lab) -> Result<f64> {
    let request = http::Request::get("/metrics").body(Vec::new())?;
    let page = lab.client().request_text(request).await?;
    let is_write = |line: &&str| {
        line.starts_with("apiserver_request_total{")
            && !line.contains(r#"resource="leases""#)
            && WRITE_VERBS
                .iter()
                .any(|it| line.contains(&format!(r#"verb="{it}""#)))
    };
    let counts = page
        .lines()
        .filter(is_write)
        .filter_map(|it| it.rsplit(' ').next());
    Ok(counts.map(str::parse::<f64>).sum::<Result<_, _>>()?)
}
