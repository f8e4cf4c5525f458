//! A labelled namespace is never without a limit, beside Kubernetes' own admission.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, Server, eventually};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

fn config(capacity: u32, default_cpu: u32) -> Value {
    json!({
        "capacity": format!("{{cpu: {capacity}, memory: 100Gi}}"),
        "defaultClaimSpec": format!("{{cpu: {default_cpu}, memory: 2Gi}}"),
    })
}

async fn await_limits(lab: &Lab, namespace: &str, hard: &Value) -> Result<()> {
    eventually(&format!("{namespace} has {hard}"), PATIENCE, async || {
        let quota = get_quota(lab, namespace).await?;
        ensure!(quota["status"]["hard"] == *hard, "{quota}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_namespace_is_held_to_its_requests_until_its_default_fits() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    let fleet = lab.fleet().nodes(1).start().await?;
    let server = start(&lab, config(1, 2)).await?;
    let (small, large) = (amounts("500m", "1Gi"), amounts("3", "1Gi"));
    let pods = [pod("small", "web", &small)?, pod("large", "web", &large)?];
    fleet.run(pods).await?;
    for name in ["empty", "taken"] {
        create(&lab, namespace(name)).await?;
    }
    create(&lab, claim("taken", "default", &amounts("999", "1Gi"))).await?;
    await_claim(&lab, "taken", "default", "REJECTED").await?;
    kubectl(&lab, "label ns small large empty taken quota=managed").await?;

    await_claim(&lab, "small", "default", "REJECTED Exceeded CPU").await?;
    await_claim(&lab, "large", "default", "PENDING Awaiting lower CPU").await?;
    let nothing = amounts("0", "0");
    for (name, hard) in [
        ("small", &small),
        ("large", &large),
        ("empty", &nothing),
        ("taken", &nothing),
    ] {
        await_limits(&lab, name, hard).await?;
        a_pod_of_64_cores_is_refused(&lab, name).await?;
    }
    it_is_reported_and_is_no_grant(&lab, &server).await?;

    set_config_map(&lab, "kotary-config", config(20, 2)).await?;
    for name in ["small", "empty", "taken"] {
        await_quota(&lab, name, &amounts("2", "2Gi")).await?;
    }
    await_limits(&lab, "large", &large).await?;
    set_config_map(&lab, "kotary-config", config(20, 4)).await?;
    await_quota(&lab, "large", &amounts("4", "2Gi")).await?;
    let annotations = &get_quota(&lab, "large").await?["metadata"]["annotations"];
    ensure!(annotations["plimsoll.dev/provisional-limits"].is_null());
    await_quota(&lab, "small", &amounts("2", "2Gi")).await
}

async fn a_pod_of_64_cores_is_refused(lab: &Lab, namespace: &str) -> Result<()> {
    eventually("the pod is refused", PATIENCE, async || {
        let outcome = try_pod(lab, namespace, &amounts("64", "1Mi")).await;
        let is_refused = |it: &anyhow::Error| it.to_string().contains("exceeded quota");
        ensure!(outcome.as_ref().is_err_and(is_refused), "{outcome:?}");
        Ok(())
    })
    .await
}

async fn it_is_reported_and_is_no_grant(lab: &Lab, server: &Server) -> Result<()> {
    let note = "500m of CPU and 1Gi of memory";
    await_event(lab, "managed-quota", "ProvisionalQuota", note).await?;
    let series = r#"plimsoll_quota_namespace_provisional{namespace="large"}"#;
    await_gauge(lab, server, series, "1.0").await?;
    create(lab, claim("large", "same", &amounts("3", "1Gi"))).await?;
    await_claim(lab, "large", "same", "REJECTED Exceeded CPU").await?;
    await_event(lab, "default", "REJECTED", "claiming 2 but").await?;
    // One each for small, empty and taken, however often they were tried again.
    ensure!(events(lab, "default", "REJECTED").await?.len() <= 3);
    Ok(())
}
