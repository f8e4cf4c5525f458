//! Machines that stop, and come back.

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Cloud, Lab, Notice};
use serde_json::Value;

use super::{DEADLINE, Machine};

#[tokio::test]
async fn a_reboot_that_is_still_listed_after_the_boot_marks_nothing() -> Result<()> {
    let lab = Lab::start().await?;
    let mut outcomes = Vec::new();
    for (name, cloud) in [("azure", Cloud::Azure), ("aws", Cloud::Aws)] {
        let mut machine = Machine::start(&lab, name, cloud, &[]).await?;
        machine.agent.kill();
        machine.metadata.give(Notice::PastReboot);
        machine.boot("second").await?;
        machine.agent.restart().await?;
        machine.has_read_a_notice().await?;

        // The earliest deadline shows, so a later one shows only if the reboot has none.
        let deadline = machine.metadata.give(Notice::Preemption);
        let shown = machine.is_tainted(true).await?[DEADLINE].take();
        outcomes.push((name, shown == deadline.to_string()));
    }
    assert_eq!(outcomes, [("azure", true), ("aws", true)]);
    Ok(())
}

#[tokio::test]
async fn a_machine_in_a_warm_pool_is_marked_until_it_is_in_service_again() -> Result<()> {
    let lab = Lab::start().await?;
    let mut machine = Machine::start(&lab, "aws", Cloud::Aws, &[]).await?;
    for pool_state in ["Hibernated", "Stopped"] {
        machine.metadata.give(Notice::WarmPool(pool_state));
        let marked = machine.is_tainted(true).await.context(pool_state)?;
        ensure!(marked[DEADLINE].is_string());

        // A hibernated machine keeps its boot ID and its processes.
        if pool_state == "Stopped" {
            machine.agent.kill();
            machine.boot("second").await?;
        }
        machine.metadata.expire_tokens();
        machine.metadata.withdraw(Notice::WarmPool(pool_state));
        if pool_state == "Stopped" {
            machine.agent.restart().await?;
        }
        assert_eq!(machine.is_tainted(false).await?[DEADLINE], Value::Null);
    }
    Ok(())
}
