//! An HPA and an `Autoscaler` meet the same step in load.

use std::time::Instant;

use anyhow::{Result, ensure};
use plimsoll_lab::{Cpu, PATIENCE, eventually, objects};
use serde_json::json;

use super::DemoContext;

const APPS: [&str; 2] = ["with-hpa", "with-autoscaler"];

pub async fn play(stage: &DemoContext<'_>) -> Result<()> {
    let DemoContext { lab, fleet } = stage;
    println!(
        "\nTwo Deployments request 100m a pod, with a target of 50 %. Waiting for their first values..."
    );
    for app in APPS {
        fleet.spread_load("app", app, Cpu::millicores(40));
        let mut template = objects::template(app);
        template["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "100m"}});
        lab.apply(&objects::deployment("default", app, 1, &template))
            .await?;
    }
    let metrics = [objects::cpu_metric(50)];
    lab.apply(&json!([
        objects::hpa("default", APPS[0], &metrics),
        objects::autoscaler("default", APPS[1], &metrics)
    ]))
    .await?;
    eventually("both have a value", PATIENCE, async || {
        let values = lab
            .kubectl([
                "get",
                "hpa,autoscalers",
                "-o",
                "jsonpath={..current.averageUtilization}",
            ])
            .await?;
        ensure!(values.split_whitespace().count() == APPS.len());
        Ok(())
    })
    .await?;

    println!(
        "\n   0.0s  the load of each goes from 40m to 190m (simulated kubelets show that at once)"
    );
    let (step, mut counts) = (Instant::now(), [1; 2]);
    for app in APPS {
        fleet.spread_load("app", app, Cpu::millicores(190));
    }
    eventually("both have grown", PATIENCE, async || {
        for (app, count) in APPS.iter().zip(&mut counts) {
            let deployment = lab
                .get(&format!(
                    "/apis/apps/v1/namespaces/default/deployments/{app}"
                ))
                .await?;
            let replicas = deployment["spec"]["replicas"].as_u64().unwrap_or_default();
            if replicas != std::mem::replace(count, replicas) {
                println!(
                    "{:6.1}s  {app} has {replicas} replicas",
                    step.elapsed().as_secs_f64()
                );
            }
        }
        ensure!(counts == [4; 2]);
        Ok(())
    })
    .await?;
    stage.show("get hpa,autoscalers").await
}
