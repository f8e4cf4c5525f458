//! Kubernetes' own HPA, reading Plimsoll.

use anyhow::{Result, ensure};
use plimsoll_lab::{Cpu, Lab, PATIENCE, Program, eventually};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn the_built_in_hpa_goes_from_1_to_4_to_8_and_back() -> Result<()> {
    let lab = (Lab::builder().controllers())
        .flag(
            Program::ControllerManager,
            "--horizontal-pod-autoscaler-downscale-stabilization=10s",
        )
        .start()
        .await?;
    let fleet = lab.fleet().nodes(2).start().await?;
    fleet.spread_load("app", "web", Cpu::millicores(72));
    let server = lab.server(PLIMSOLL).start().await?;
    server.register(BOTH_VERSIONS).await?;
    let labels = json!({"app": "web"});
    let container = json!({"name": "app", "image": "lab.local/app:1", "resources": {"requests": {"cpu": "50m"}}});
    lab.apply(&json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    }))
    .await?;
    kubectl(
        &lab,
        "autoscale deployment web --min 1 --max 20 --cpu-percent 20",
    )
    .await?;

    let await_sizes = async |expected: &[&str]| {
        eventually("the HPA has rescaled", PATIENCE, async || {
            let events = lab
                .get("/api/v1/events?fieldSelector=reason=SuccessfulRescale")
                .await?;
            let messages = items(&events)
                .iter()
                .filter_map(|event| event["message"].as_str());
            let sizes: Vec<_> = messages
                .filter_map(|text| text.strip_prefix("New size: ")?.split(';').next())
                .collect();
            ensure!(
                sizes.starts_with(&["4", "8"]) && sizes.ends_with(expected),
                "{sizes:?}"
            );
            Ok(())
        })
        .await
    };
    await_sizes(&["4", "8"]).await?;
    fleet.spread_load("app", "web", Cpu::millicores(1));
    await_sizes(&["1"]).await
}
