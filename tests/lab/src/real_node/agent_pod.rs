//! The real `plimsoll agent --usage`, in the pod of its shipped DaemonSet.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::process::Command;

use crate::{Image, Lab, PATIENCE, ProcessUsage, RealNode, eventually, host::command};

const IMAGE: &str = "lab.local/plimsoll-agent:1";
const SELECTOR: &str = "--selector=app.kubernetes.io/name=plimsoll-agent";

pub struct AgentPod<'a>(&'a Lab);

impl<'a> AgentPod<'a> {
    /// For servers that run outside a pod. One of them must serve `diagnostics.plimsoll.dev`.
    pub async fn start(lab: &'a Lab, binary: &Path) -> Result<Self> {
        lab.real_node()
            .load(&Image::new(IMAGE, binary, "/plimsoll"))
            .await?;
        lab.grant_agent_usage().await?;
        let yaml = command::output(Command::new(binary).args([
            "manifests",
            "--agent-usage",
            "--image",
            IMAGE,
        ]))
        .await?;
        lab.kubectl_with_input(["apply", SELECTOR, "--filename=-"], &yaml)
            .await?;
        Self::await_connected(lab).await
    }

    /// For an agent that is installed in `kube-system` already.
    pub async fn await_connected(lab: &'a Lab) -> Result<Self> {
        let mut attempts = 0;
        eventually("the agent is connected", PATIENCE, async || {
            // A change to the pod makes the kubelet update the mounted fingerprints now, and not within 90 s.
            attempts += 1;
            let touch = format!("lab.example/attempt={}", attempts / 10);
            lab.kubectl([
                "annotate",
                "pods",
                "-n=kube-system",
                SELECTOR,
                "--overwrite",
                &touch,
            ])
            .await?;
            let target = lab
                .get(&format!(
                    "/apis/diagnostics.plimsoll.dev/v1/nodetargets/{}",
                    RealNode::NAME
                ))
                .await?;
            ensure!(
                target["status"]["agent"]["state"] == "Connected",
                "{target}"
            );
            Ok(Self(lab))
        })
        .await
    }

    pub async fn process_usage(&self) -> Result<ProcessUsage> {
        let pods: Value = serde_json::from_str(
            &self
                .0
                .kubectl(["get", "pods", "-n=kube-system", SELECTOR, "-o=json"])
                .await?,
        )?;
        let id = pods["items"][0]["status"]["containerStatuses"][0]["containerID"].as_str();
        let (_runtime, id) = id
            .and_then(|it| it.split_once("://"))
            .context("the agent does not run")?;
        let processes = fs::read_dir("/proc")?
            .filter_map(|it| it.ok()?.file_name().to_str()?.parse::<u32>().ok());
        let is_agent = |pid: &u32| {
            fs::read_to_string(format!("/proc/{pid}/cgroup")).is_ok_and(|it| it.contains(id))
        };
        ProcessUsage::of(
            processes
                .filter(is_agent)
                .min()
                .context("the agent has no process")?,
        )
    }
}
