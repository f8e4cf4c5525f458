//! What it costs to keep many `Autoscaler`s and quotas at rest.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use plimsoll_lab::{Cpu, Lab, PATIENCE, Server, eventually, objects};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Bench, RESOLUTION, cpu_at_rest, report, workload};

pub async fn measure(bench: &Bench, server: &Server) -> Result<()> {
    let (lab, count) = (&bench.lab, bench.pods / bench.replicas);
    let crd = include_str!("../../../../../../deploy/quota/crd.yaml");
    lab.kubectl_with_input(["apply", "-f-"], crd).await?;
    let before = cpu_at_rest(server).await?;
    let objects = stream::iter((0..count).flat_map(|it| tenant(it, bench.replicas)))
        .map(|it| lab.apply_directly(it));
    objects.buffer_unordered(8).try_collect::<()>().await?;
    for (list, sign) in [
        ("/apis/plimsoll.dev/v1/autoscalers", "ValidMetricFound"),
        ("/api/v1/resourcequotas", "\"name\":\"managed-quota\""),
    ] {
        eventually(&format!("{count} have {sign}"), PATIENCE * 3, async || {
            sleep(RESOLUTION / 3).await;
            let found = lab.get(list).await?.to_string().matches(sign).count();
            ensure!(found >= count, "{found} have");
            Ok(())
        })
        .await?;
    }
    sleep(RESOLUTION).await;
    let nanocores = cpu_at_rest(server)
        .await?
        .nanocores
        .saturating_sub(before.nanocores);
    report(
        "tenants",
        format!("{count} Autoscalers, {count} quota namespaces"),
    );
    report("  CPU added", Cpu { nanocores });
    report("  memory", server.process_usage()?.resident);
    delete_all(lab, count, "plimsoll.dev/v1", "autoscalers").await
}

/// From the namespaces of so many Deployments, since a further run must start without them.
pub async fn delete_all(lab: &Lab, deployments: usize, api: &str, resource: &str) -> Result<()> {
    let namespaces: BTreeSet<_> = (0..deployments).map(|it| workload::names(it).0).collect();
    for namespace in namespaces {
        let path = format!("/apis/{api}/namespaces/{namespace}/{resource}");
        lab.client()
            .request_text(http::Request::delete(path).body(Vec::new())?)
            .await?;
    }
    Ok(())
}

/// No controller-manager runs, so the Deployment only selects pods that are there already.
fn tenant(index: usize, replicas: usize) -> [Value; 3] {
    let (namespace, app) = workload::names(index);
    let mut autoscaler = objects::autoscaler(&namespace, &app, &[objects::cpu_metric(150)]);
    autoscaler["spec"]["minReplicas"] = replicas.into();
    autoscaler["spec"]["maxReplicas"] = (replicas * 2).into();
    let metadata = json!({"name": format!("tenant-{index}"), "labels": {"quota": "managed"}});
    [
        objects::deployment(&namespace, &app, replicas, &objects::template(&app)),
        autoscaler,
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}),
    ]
}
