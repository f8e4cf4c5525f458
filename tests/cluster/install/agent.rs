//! The agent's DaemonSet on a real kubelet, with a mock on the node's loopback.

use anyhow::{Result, ensure};
use plimsoll_lab::{Cloud, Lab, Notice, PATIENCE, eventually};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn the_agent_is_installed_kept_and_removed() -> Result<()> {
    let lab = start(Lab::builder()).await?;
    let metadata = lab.metadata(Cloud::Aws)?;
    let server = format!(
        "install -n ops --image {IMAGE} --apis none --controllers none --arg={QUICK} --arg=--shutdown-delay-duration=0s"
    );
    let agent = format!("--agent aws --agent-arg=--metadata-url={}", metadata.url());
    plimsoll(&lab, &format!("{server} {agent}")).await?;

    let deadline = metadata.give(Notice::Preemption).to_string();
    eventually("the node is marked", PATIENCE, async || {
        let node = lab.get("/api/v1/nodes/lab").await?;
        ensure!(node["metadata"]["annotations"]["plimsoll.dev/terminates-at"] == deadline);
        Ok(())
    })
    .await?;
    let label = "label --dry-run=server node lab a=b --as=system:serviceaccount:ops:plimsoll-agent";
    let outcome = kubectl(&lab, label).await;
    ensure!(outcome.is_err_and(|it| it.to_string().contains("the agent may change only")));

    eventually("the policies' types are checked", PATIENCE, async || {
        let policies = lab
            .get("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies")
            .await?;
        for checked in items(&policies)
            .iter()
            .map(|it| &it["status"]["typeChecking"])
        {
            ensure!(checked.is_object());
            assert_eq!(*checked, json!({}));
        }
        Ok(())
    })
    .await?;

    let endpoints = kubectl(&lab, "get endpointslices -n ops -o yaml").await?;
    ensure!(endpoints.contains("name: plimsoll-") && !endpoints.contains("plimsoll-agent"));

    ensure_refused(&lab, &server, "has --agent=aws;").await?;
    plimsoll(&lab, "uninstall -n ops").await?;
    ensure_removed(&lab, "ops").await
}
