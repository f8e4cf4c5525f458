//! Real HPAs and `Autoscaler`s on the pods' own metrics, when there is little to measure.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{Demand, Lab, PATIENCE, PodPage, PodServer, Program, eventually, objects};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

const PEAK: u32 = 4;

#[tokio::test]
async fn scalers_shrink_without_traffic_and_name_a_misspelt_metric() -> Result<()> {
    let often = "--horizontal-pod-autoscaler-sync-period=2s";
    let lab = Lab::builder().controllers();
    let lab = lab.flag(Program::ControllerManager, often).start().await?;
    install_rights(&lab, &[]).await?;
    let stage = &Fixture::on(lab).await?;

    let mut latency = objects::pods_metric("http_request_duration_seconds_p95", 1);
    latency["pods"]["target"]["averageValue"] = "500m".into();
    let both = [latency, objects::pods_metric("http_requests", 10)];
    concurrently![
        shrinks_when_traffic_ends(stage, HPA, "hpa-alone", &both[..1]),
        shrinks_when_traffic_ends(stage, HPA, "hpa-beside", &both),
        shrinks_when_traffic_ends(stage, AUTOSCALER, "own-alone", &both[..1]),
        shrinks_when_traffic_ends(stage, AUTOSCALER, "own-beside", &both),
        an_autoscaler_suggests_the_nearest_names(stage),
    ]
}

/// Applies a Deployment together with its scaler, and puts its pods under load.
async fn deploy(
    stage: &Fixture,
    kind: Kind,
    app: &str,
    metrics: &[Value],
) -> Result<Vec<PodServer>> {
    let mut deployment = workload(DEPLOYMENT, app, PEAK);
    let port = stage.fleet.port().to_string();
    deployment["spec"]["template"]["metadata"]["annotations"] =
        json!({"prometheus.io/scrape": "true", "prometheus.io/port": port});
    let spec = json!({
        "scaleTargetRef": DEPLOYMENT.reference(app),
        "maxReplicas": PEAK,
        "metrics": metrics,
        "behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}},
    });
    stage
        .lab
        .apply(&json!([deployment, kind.object(app, &spec)]))
        .await?;
    let addresses = eventually("the pods run", PATIENCE, async || {
        let addresses = stage.fleet.addresses_of("app", app);
        ensure!(addresses.len() == PEAK as usize);
        Ok(addresses)
    });
    let serve = |address| PodServer::http(address, PodPage::under(Demand::new(0.0, 20.0)));
    try_join_all(addresses.await?.into_values().map(serve)).await
}

async fn await_status_text(stage: &Fixture, kind: Kind, app: &str, texts: &[&str]) -> Result<()> {
    eventually(&format!("{app} says {texts:?}"), PATIENCE, async || {
        let status = kind.get(&stage.lab, app).await?["status"].to_string();
        ensure!(texts.iter().all(|it| status.contains(it)), "{status}");
        Ok(())
    })
    .await
}

async fn shrinks_when_traffic_ends(
    stage: &Fixture,
    kind: Kind,
    app: &str,
    metrics: &[Value],
) -> Result<()> {
    let pods = deploy(stage, kind, app, metrics).await?;
    await_status_text(stage, kind, app, &["TooManyReplicas"]).await?;
    DEPLOYMENT.ensure_replicas(&stage.lab, app, PEAK).await?;
    for pod in &pods {
        pod.set_demand(Demand::new(0.0, 0.0))?;
    }
    DEPLOYMENT.await_replicas(&stage.lab, app, 1).await
}

async fn an_autoscaler_suggests_the_nearest_names(stage: &Fixture) -> Result<()> {
    let service = objects::service(NAMESPACE, "misspelt", 8080);
    stage.lab.apply(&service).await?;
    let metrics = [
        objects::pods_metric("http_reqests", 10),
        objects::service_metric("misspelt", "queue_lenght", 10),
    ];
    let _pods = deploy(stage, AUTOSCALER, "misspelt", &metrics).await?;
    let help = [
        "no such series; the nearest names are http_requests,",
        "no such series; the nearest names are queue_length,",
    ];
    await_status_text(stage, AUTOSCALER, "misspelt", &help).await
}
