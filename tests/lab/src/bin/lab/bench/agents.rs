//! What it costs the server when agents report on every pod.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use plimsoll_lab::{Cpu, Memory, PATIENCE, Server, eventually, objects};
use tokio::time::sleep;

use super::{Bench, RESOLUTION, cpu_at_rest, report, workload};

/// `at_rest` is what the server took before there was any HPA or agent.
pub async fn measure(bench: &Bench, server: &Server, at_rest: (Cpu, Memory)) -> Result<()> {
    let lab = &bench.lab;
    lab.grant_agent_usage().await?;
    let scaled = (0..bench.pods.div_ceil(bench.replicas)).flat_map(|index| {
        let (namespace, app) = workload::names(index);
        let deployment =
            objects::deployment(&namespace, &app, bench.replicas, &objects::template(&app));
        [
            deployment,
            objects::hpa(&namespace, &app, &[objects::cpu_metric(150)]),
        ]
    });
    stream::iter(scaled)
        .map(|it| lab.apply_directly(it))
        .buffer_unordered(8)
        .try_collect::<()>()
        .await?;
    let agents = bench.fleet.start_usage_agents(lab).await?;
    let await_all_served = || {
        eventually(
            "every pod's values are an agent's",
            PATIENCE * 3,
            async || {
                sleep(RESOLUTION / 3).await;
                let page = server
                    .https()
                    .identity(&lab.pki().admin)
                    .get("/metrics")
                    .await?
                    .text()
                    .into_owned();
                let count = page
                    .lines()
                    .find_map(|it| it.strip_prefix("plimsoll_agent_served_pods "));
                ensure!(count == Some(&bench.pods.to_string()), "{count:?} are");
                Ok(())
            },
        )
    };
    await_all_served().await?;
    let nanocores = cpu_at_rest(server)
        .await?
        .nanocores
        .saturating_sub(at_rest.0.nanocores);
    let bytes = server
        .process_usage()?
        .resident
        .bytes
        .saturating_sub(at_rest.1.bytes);
    await_all_served().await?;
    report(
        "agents",
        format!("{}, with an HPA for each Deployment", agents.len()),
    );
    report("  CPU added", Cpu { nanocores });
    report("  memory added", Memory { bytes });
    Ok(())
}
