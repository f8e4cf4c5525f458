//! The agent's DaemonSet on a real kubelet, with a mock metadata service that fails.

use anyhow::{Result, ensure};
use plimsoll_lab::{Cloud, Lab, MetadataFault};
use serde_json::json;

use super::{Fixture, IMAGE, NAMESPACE};

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn names_what_is_wrong_with_an_agent() -> Result<()> {
    let clinic = Fixture::empty(Lab::builder()).await?;
    let metadata = clinic.lab.metadata(Cloud::Aws)?;
    metadata.set_fault(MetadataFault::Hangup);
    let install = format!(
        "plimsoll install -n {NAMESPACE} --image {IMAGE} --arg=--metric-resolution=2s \
         --agent aws --agent-arg=--metadata-url={}",
        metadata.url()
    );
    clinic.shell(&install).await?;

    let finding = clinic.await_only("agent-metadata-unreadable").await?;
    assert_eq!(finding["objects"], json!(["lab"]));
    let warned =
        format!("{install} | grep 'warning: the agent on lab would miss a termination notice'");
    clinic.shell(&warned).await?;

    // Such a node does not hold up an update.
    for step in ["restart", "status --timeout=2m"] {
        (clinic.kubectl(&format!("rollout {step} daemonset/plimsoll-agent"))).await?;
    }
    clinic.await_only("agent-metadata-unreadable").await?;
    metadata.clear_fault();
    clinic.await_no_findings().await?;

    (clinic.kubectl("delete clusterrolebinding plimsoll:agent")).await?;
    let finding = clinic.await_only("rbac-missing").await?;
    ensure!(finding["cause"].to_string().contains("plimsoll-agent"));
    clinic.fix_and_await_healthy(&finding["fixes"][0]).await?;

    let unpullable = "set image daemonset/plimsoll-agent agent=127.0.0.1:1/absent";
    clinic.kubectl(unpullable).await?;
    clinic.await_only("agent-image-pull-failed").await?;

    let unconfine = "delete validatingadmissionpolicybinding plimsoll-agent-node";
    clinic.kubectl(unconfine).await?;
    clinic.await_finding("agent-policy-missing").await.map(drop)
}
