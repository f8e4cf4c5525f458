//! Accelerated HPAs beside the real HPA controller, and the agents that report usage.

mod agents;
mod bursts;
mod failover;
mod real_kubelet;

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};
use serde_json::Value;

use crate::support::*;

const DIAGNOSTICS: &str = "diagnostics.plimsoll.dev/v1";

async fn await_acceleration(lab: &Lab, hpa: &str, field: &str, value: &str) -> Result<()> {
    eventually(
        &format!("{hpa} has the {field} {value}"),
        PATIENCE,
        async || {
            let status = &ACCELERATION.get(lab, hpa).await?["status"];
            ensure!(status[field] == value, "{status}");
            Ok(())
        },
    )
    .await
}

/// Returns the status of the node's `NodeTarget`.
async fn await_usage_source(lab: &Lab, node: &str, source: &str, agent: &str) -> Result<Value> {
    eventually(
        &format!("{node} uses the {source}, and its agent is {agent}"),
        PATIENCE,
        async || {
            let status = lab
                .get(&format!("/apis/{DIAGNOSTICS}/nodetargets/{node}"))
                .await?["status"]
                .take();
            ensure!(
                status["usageSource"] == source && status["agent"]["state"] == agent,
                "{status}"
            );
            Ok(status)
        },
    )
    .await
}
