//! Quotas and the workloads that an HPA or an `Autoscaler` scales, with no server running.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually, objects};
use serde_json::{Value, json};

use super::plan::plan;
use crate::{
    explain::await_text,
    quota::fixture::{amounts, namespace, quota},
    support::*,
};

#[tokio::test]
async fn the_plan_leaves_room_to_scale_and_explain_names_a_quota_that_does_not() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    let _fleet = lab.fleet().nodes(1).start().await?;
    let mut template = objects::template("web");
    let size = amounts("500m", "1Gi");
    template["spec"]["containers"][0]["resources"] = json!({"requests": size, "limits": size});
    let web = objects::deployment("shop", "web", 2, &template);
    let hpa = up_to(5, objects::hpa("shop", "web", &[objects::cpu_metric(50)]));
    lab.apply(&json!([namespace("shop"), web, hpa])).await?;
    kubectl(&lab, "label namespace shop quota=managed").await?;
    kubectl(&lab, "-n shop rollout status deployment web --timeout=60s").await?;

    in_order![
        the_plan_leaves_room_for_max_replicas(&lab),
        explain_names_the_quota(&lab)
    ]
}

fn up_to(max: u32, mut scaler: Value) -> Value {
    scaler["spec"]["minReplicas"] = 2.into();
    scaler["spec"]["maxReplicas"] = max.into();
    scaler
}

/// The spec of the only claim, and the notes.
async fn planned(lab: &Lab) -> Result<(Value, String)> {
    let (claims, notes) = plan(lab, "-o claims", 0).await?;
    let mut claim: Value = serde_saphyr::from_str(&claims)?;
    Ok((claim["spec"].take(), notes))
}

async fn the_plan_leaves_room_for_max_replicas(lab: &Lab) -> Result<()> {
    let (spec, notes) = planned(lab).await?;
    assert_eq!(spec, amounts("3", "6Gi"));
    ensure!(!notes.contains("no headroom"), "{notes}");

    // Two scalers of one target count once, and one whose target is missing is named.
    lab.grant_autoscalers().await?;
    await_served(lab, &AUTOSCALER.collection()).await?;
    let autoscaler = |app| objects::autoscaler("shop", app, &[objects::cpu_metric(50)]);
    let mut stray = up_to(6, autoscaler("web"));
    stray["metadata"]["name"] = "stray".into();
    stray["spec"]["scaleTargetRef"]["apiVersion"] = "extensions/v1beta1".into();
    lab.apply(&json!([
        up_to(7, autoscaler("web")),
        autoscaler("gone"),
        stray
    ]))
    .await?;
    let (spec, notes) = planned(lab).await?;
    assert_eq!(spec, amounts("4200m", "8602Mi"));
    ensure!(
        notes.contains("no headroom for Autoscaler shop/gone"),
        "{notes}"
    );
    Ok(())
}

async fn explain_names_the_quota(lab: &Lab) -> Result<()> {
    let (hpa, name) = ("hpa/web -n shop", "ResourceQuota managed-quota");
    let limit = async |hard: Value| {
        lab.apply(&quota("shop", &hard)).await?;
        eventually("the quota is in force", PATIENCE, async || {
            let quotas = lab.get("/api/v1/resourcequotas").await?;
            ensure!(items(&quotas)[0]["status"]["hard"] == hard);
            Ok(())
        })
        .await
    };
    limit(json!({"cpu": "1200m"})).await?;
    let below_max = ["warning[quota-below-max-replicas]", name, "{cpu: 2500m}"];
    await_text(lab, hpa, &below_max).await?;
    kubectl(lab, "-n shop scale deployment web --replicas 3").await?;
    await_text(lab, hpa, &["warning[quota-exceeded]", name, "{cpu: 1500m}"]).await?;

    // Only the API server judges a quota on limits.
    limit(json!({"limits.cpu": "1"})).await?;
    let refused = ["warning[quota-exceeded]", "exceeded quota: managed-quota"];
    await_text(lab, hpa, &refused).await.map(drop)
}
