//! A real Deployment under a load that comes and goes.

use anyhow::{Result, ensure};
use plimsoll_lab::{Cpu, Lab, PATIENCE, eventually};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

#[tokio::test]
async fn an_autoscaler_goes_from_1_to_4_to_8_and_back() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    let fleet = lab.fleet().nodes(2).start().await?;
    fleet.spread_load("app", "web", Cpu::millicores(72));
    install_rights(&lab, &[]).await?;

    let target = json!({"type": "Utilization", "averageUtilization": 20});
    let mut spec = json!({
        "scaleTargetRef": DEPLOYMENT.reference("web"),
        "maxReplicas": 20,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        // By default, pods end their warm-up one by one just as the growth limit lifts.
        "warmUpSeconds": 0,
    });
    let objects = json!([
        workload(DEPLOYMENT, "web", 1),
        AUTOSCALER.object("web", &spec)
    ]);
    lab.apply(&objects).await?;
    // Started last, so that the Autoscaler reaches it in a list and not as a change.
    let _server = lab.server(PLIMSOLL).start().await?;
    DEPLOYMENT.await_replicas(&lab, "web", 8).await?;

    fleet.spread_load("app", "web", Cpu::millicores(1));
    await_decision(&lab, "web", "ScaleDownStabilized", 8).await?;
    // Only now, since any `behavior` also changes the steps up, as it does for an HPA.
    spec["behavior"] = json!({"scaleDown": {"stabilizationWindowSeconds": 0}});
    lab.apply(&AUTOSCALER.object("web", &spec)).await?;
    DEPLOYMENT.await_replicas(&lab, "web", 1).await?;

    eventually("the Events tell the story", PATIENCE, async || {
        let messages = events(&lab, "web", "SuccessfulRescale").await?;
        let sizes: Vec<_> = (messages.iter())
            .filter_map(|it| it.strip_prefix("New size: ")?.split(';').next())
            .collect();
        ensure!(
            sizes.starts_with(&["4", "8"]) && sizes.ends_with(&["1"]),
            "{messages:?}"
        );
        println!("{messages:#?}");
        Ok(())
    })
    .await
}
