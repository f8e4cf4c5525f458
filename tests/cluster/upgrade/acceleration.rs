//! The scenario's accelerated HPA, which has been raised and has yet to read the held samples.

use anyhow::{Result, ensure};
use plimsoll_lab::{
    Fleet, Lab, PATIENCE, PodPage, PodServer, PodSpec, Server, Usage, eventually, objects,
};
use serde_json::json;

use crate::{scaling::fixture::backdate_pod, support::*};

pub const NAME: &str = "eager";

/// `None` for a release without acceleration. No controller-manager runs, so the test writes the HPA's status.
pub async fn start(lab: &Lab, fleet: &Fleet, server: &Server) -> Result<Option<PodServer>> {
    if !kubectl(lab, "get crds -o name")
        .await?
        .contains("/hpaaccelerations.")
    {
        return Ok(None);
    }
    server.register(&["custom.metrics.k8s.io/v1beta1"]).await?;
    let pod = PodSpec::new(NAMESPACE, NAME)
        .label("app", NAME)
        .container("app", Usage::new(1, 16));
    let pod = fleet.node(0).run(pod.scraped_at(fleet.port())).await?;
    let page = pod.serve(PodPage::text("queue 3")).await?;
    backdate_pod(lab, NAME).await?;
    let hpa = objects::accelerated_hpa(NAMESPACE, NAME, &[objects::pods_metric("queue", 1)]);
    lab.apply(&json!([workload(DEPLOYMENT, NAME, 1), hpa]))
        .await?;
    let active = json!({"type": "ScalingActive", "status": "True", "reason": "ValidMetricFound"});
    let status = json!({"status": {"desiredReplicas": 1, "conditions": [active]}});
    kubectl(
        lab,
        &format!("-n {NAMESPACE} patch hpa {NAME} --subresource=status -p {status}"),
    )
    .await?;
    eventually("the raise is recorded", PATIENCE, async || {
        let status = &ACCELERATION.get(lab, NAME).await?["status"];
        ensure!(
            status["lastRaise"]["to"] == 3 && status["heldSamples"].is_object(),
            "{status}"
        );
        Ok(())
    })
    .await?;
    Ok(Some(page))
}

/// The restored pod has no page, so the value can only be the held one.
pub async fn await_held_sample(lab: &Lab, server: &Server) -> Result<()> {
    let query = format!(
        "/apis/custom.metrics.k8s.io/v1beta2/namespaces/{NAMESPACE}/pods/*/queue?labelSelector=app%3D{NAME}"
    );
    eventually("the held sample is served", PATIENCE, async || {
        let list = admin(lab, server).get(&query).await?.success()?.json()?;
        ensure!(list["items"][0]["value"] == "3", "{list}");
        Ok(())
    })
    .await
}
