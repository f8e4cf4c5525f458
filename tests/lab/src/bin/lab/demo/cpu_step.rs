//! A plain HPA, an accelerated one and an `Autoscaler` meet the same step in CPU load.

use std::{path::Path, time::Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{Cpu, PATIENCE, ReplicaLog, eventually, objects};
use serde_json::json;

use super::DemoContext;

const APPS: [&str; 3] = ["plain", "accelerated", "autoscaler"];
const MAX_REPLICAS: i32 = 4;

pub async fn play(stage: &DemoContext<'_>, binary: &Path) -> Result<()> {
    let DemoContext { lab, fleet } = stage;
    println!(
        "\nThree Deployments request 100m a pod, with a target of 50 %. Two have an HPA, and one of those has\n\
         the annotation plimsoll.dev/accelerate. Waiting for the simulated agents' first 15 s of usage..."
    );
    let (log, metrics) = (ReplicaLog::start(lab, "default"), [objects::cpu_metric(50)]);
    for (app, scaler) in
        APPS.into_iter()
            .zip([objects::hpa, objects::accelerated_hpa, objects::autoscaler])
    {
        fleet.spread_load("app", app, Cpu::millicores(45));
        let mut template = objects::template(app);
        template["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "100m"}});
        lab.apply(&objects::deployment("default", app, 1, &template))
            .await?;
        lab.backdate_app("default", app).await?;
        lab.apply(&scaler("default", app, &metrics)).await?;
    }
    let plain_hpas_value = async || {
        lab.kubectl([
            "get",
            "hpa/plain",
            "-o=jsonpath={..current.averageUtilization}",
        ])
        .await
    };
    eventually("each has a value from an agent", PATIENCE, async || {
        let served = lab
            .kubectl(["get", "nodetargets", "-o=jsonpath={..agent.servedPods}"])
            .await?;
        ensure!(
            served
                .split(' ')
                .flat_map(str::parse::<usize>)
                .sum::<usize>()
                == APPS.len()
        );
        ensure!(
            lab.kubectl(["get", "hpaaccelerations", "-o=jsonpath={..state}"])
                .await?
                == "Active"
        );
        ensure!(!plain_hpas_value().await?.is_empty());
        Ok(())
    })
    .await?;

    println!("\n   0.0s  the load of each goes from 45m to 190m");
    let step = Instant::now();
    for app in APPS {
        fleet.spread_load("app", app, Cpu::millicores(190));
    }
    let await_growth = async |app| {
        let mut replicas = 1;
        while replicas < MAX_REPLICAS {
            let change = log.await_change(app, |it| it.to > replicas).await?;
            replicas = change.to;
            println!(
                "{:6.1}s  {app} is scaled to {replicas}",
                (change.at - step).as_secs_f64()
            );
        }
        anyhow::Ok(())
    };
    try_join_all(APPS.map(await_growth)).await?;
    let status = lab.command(binary).arg("status").output().await?;
    ensure!(status.status.success(), "{status:?}");
    println!(
        "\n$ plimsoll status\n{}",
        str::from_utf8(&status.stdout)?.trim_end()
    );
    Ok(())
}
