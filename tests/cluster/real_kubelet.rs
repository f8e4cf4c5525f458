//! Usage as a real kubelet and containerd measure it.

use anyhow::{Result, ensure};
use plimsoll_lab::{Cpu, Lab, PATIENCE, RealNode, Usage, eventually};
use serde_json::json;

use crate::support::*;

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn a_busy_loop_under_a_200m_limit_reads_200m() -> Result<()> {
    let lab = Lab::builder().real_node().start().await?;
    let container = |name, command: &str| {
        let limits = json!({"limits": {"cpu": "200m"}});
        json!({"name": name, "image": RealNode::BUSYBOX, "args": ["-c", command], "resources": limits})
    };
    lab.apply(&json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "busy"},
        "spec": {
            "initContainers": [container("setup", "true")],
            "containers": [container("dd", "dd if=/dev/zero of=/dev/null")],
        },
    }))
    .await?;
    let server = lab.server(PLIMSOLL).start().await?;
    server.register(BOTH_VERSIONS).await?;

    eventually("the pod reads 200m", PATIENCE, async || {
        let metrics = lab
            .get(&format!("{METRICS}/namespaces/default/pods/busy"))
            .await?;
        ensure!(
            metrics["containers"].as_array().map(Vec::len) == Some(1),
            "{metrics}"
        );
        let cpu = Usage::from_json(&metrics["containers"][0]["usage"])?.cpu;
        ensure!(cpu.is_near(Cpu::millicores(200), 5), "{metrics}");
        println!("{metrics}");
        Ok(())
    })
    .await?;
    eventually("the node is served", PATIENCE, async || {
        kubectl(&lab, "top node lab").await
    })
    .await
    .map(drop)
}
