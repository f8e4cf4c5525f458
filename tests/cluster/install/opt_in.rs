//! The image that `release/image.sh` builds, on a real kubelet. That build is too slow for CI.

use std::fs;

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Image, Lab, PATIENCE, eventually};

use super::fixture::*;
use crate::support::*;

/// Follows the README's "Try the image without a cluster of your own".
#[tokio::test]
#[ignore = "needs root, cgroup v1, containerd and release/image.sh"]
async fn the_release_image_accelerates_an_hpa_and_scales_a_worker_from_zero() -> Result<()> {
    let archive = Image::release_archive()?;
    let lab = Lab::builder().real_node().start().await?;
    lab.real_node().import(&archive).await?;
    lab.real_node().load(&Image::redis().await?).await?;

    plimsoll(&lab, "install --agent-usage --controllers *,scaledobject").await?;
    kubectl(&lab, "top node lab").await?;
    for example in ["web", "worker"] {
        let yaml = fs::read_to_string(format!("{ROOT}/examples/{example}.yaml"))?;
        lab.kubectl_with_input(["apply", "-f-"], &yaml).await?;
    }

    kubectl(&lab, "label namespace shop plimsoll.dev/accelerate=true").await?;
    let active = "wait -n shop --for=jsonpath={.status.state}=Active hpaacceleration/web";
    eventually("the HPA is accelerated", PATIENCE * 2, async || {
        kubectl(&lab, active).await
    })
    .await?;
    // Without the agent, the built-in HPA can be the first to see the load.
    eventually("the agent reports", PATIENCE * 2, async || {
        let table = kubectl(&lab, "get nodetargets").await?;
        ensure!(table.contains(" Agent "), "{table}");
        Ok(())
    })
    .await?;
    kubectl(&lab, "exec -n shop deploy/web -- touch /tmp/busy").await?;
    await_event(&lab, "web", "AcceleratedRescale", "").await?;

    kubectl(&lab, "rollout status -n queue deploy/redis").await?;
    await_workers(&lab, 0).await?;
    let push = "exec -n queue deploy/redis -- redis-cli lpush jobs a b c";
    kubectl(&lab, push).await?;
    await_workers(&lab, 1).await?;
    await_workers(&lab, 0).await?;
    plimsoll(&lab, "doctor").await.map(drop)
}

async fn await_workers(lab: &Lab, count: u64) -> Result<()> {
    eventually(&format!("{count} workers run"), PATIENCE, async || {
        let path = "/apis/apps/v1/namespaces/queue/deployments/worker";
        let replicas = lab.get(path).await?["spec"]["replicas"].as_u64();
        ensure!(replicas.context("no replicas")? == count);
        Ok(())
    })
    .await
}
