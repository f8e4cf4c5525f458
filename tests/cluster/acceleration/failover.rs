//! Whatever dies in the middle of a step, nothing is scaled down.

use std::time::Duration;

use anyhow::{Result, ensure};
use plimsoll_lab::{Cpu, Lab, PATIENCE, Refresh, ReplicaLog, Signal, eventually, objects};
use serde_json::json;

use super::{DIAGNOSTICS, await_acceleration, await_usage_source};
use crate::support::*;

const VICTIMS: [&str; 3] = ["agent", "leader", "server"];

#[tokio::test]
async fn killing_the_agent_the_leader_or_the_server_in_mid_step_scales_nothing_down() -> Result<()>
{
    let lab = &Lab::builder().controllers().start().await?;
    // The kubelet's samples lag the agent's, so falling back to them at once would show less load.
    let fleet = lab
        .fleet()
        .refresh(Refresh::every(Duration::from_secs(10)))
        .start()
        .await?;
    install_rights(lab, &["--agent-usage"]).await?;
    lab.grant_agent_usage().await?;
    let agents = fleet.start_usage_agents(lab).await?;
    let leader = lab.server(PLIMSOLL).start().await?;
    await_gauge(lab, &leader, "plimsoll_leader", "1").await?;
    let mut other = lab.server(PLIMSOLL).start().await?;
    other
        .register(&["metrics.k8s.io/v1beta1", DIAGNOSTICS])
        .await?;

    let (log, apps) = (ReplicaLog::start(lab, NAMESPACE), |victim| {
        [format!("{victim}-hpa"), format!("{victim}-autoscaler")]
    });
    for victim in VICTIMS {
        for (app, build) in apps(victim)
            .iter()
            .zip([objects::accelerated_hpa, objects::autoscaler])
        {
            fleet.spread_load("app", app, Cpu::millicores(45));
            let mut scaler = build(NAMESPACE, app, &[objects::cpu_metric(100)]);
            // With no window to hide it, one low sample would show.
            scaler["spec"]["behavior"] = json!({"scaleDown": {"stabilizationWindowSeconds": 0}});
            lab.apply(&workload(DEPLOYMENT, app, 1)).await?;
            lab.backdate_app(NAMESPACE, app).await?;
            lab.apply(&scaler).await?;
        }
    }
    for victim in VICTIMS {
        await_acceleration(lab, &apps(victim)[0], "state", "Active").await?;
    }
    await_usage_source(lab, "node-0", "Agent", "Connected").await?;

    let step = async |victim| {
        for app in apps(victim) {
            fleet.spread_load("app", &app, Cpu::millicores(300));
        }
        for app in apps(victim) {
            log.await_change(&app, |_| true).await?;
        }
        anyhow::Ok(())
    };
    step("leader").await?;
    leader.signal(Signal::KILL)?;
    await_gauge(lab, &other, "plimsoll_leader", "1").await?;
    step("agent").await?;
    drop(agents);
    await_usage_source(lab, "node-0", "Kubelet", "Failing").await?;
    step("server").await?;
    other.restart().await?;

    for app in VICTIMS.into_iter().flat_map(apps) {
        DEPLOYMENT.await_replicas(lab, &app, 4).await?;
    }
    await_gauge(lab, &other, "plimsoll_leader", "1").await?;
    eventually(
        "every scaler has all its pods' samples again",
        PATIENCE,
        async || {
            let values = kubectl(
                lab,
                "get hpa,autoscalers -A -o jsonpath={..current.averageUtilization}",
            )
            .await?;
            ensure!(values == ["150"; 6].join(" "), "{values}");
            Ok(())
        },
    )
    .await?;
    for app in VICTIMS.into_iter().flat_map(apps) {
        let changes = log.changes(&app);
        ensure!(
            changes.iter().all(|it| it.to > it.from),
            "{app}: {changes:?}"
        );
    }
    Ok(())
}
