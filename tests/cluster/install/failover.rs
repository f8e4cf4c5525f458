//! The Lease changes hands when the leading pod dies or leaves.

use std::{fs, time::Instant};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};
use tokio::process::Command;

use super::fixture::*;
use crate::support::*;

/// Waits for a holder other than `previous`.
async fn await_leader(lab: &Lab, previous: &str) -> Result<String> {
    eventually("a new leader", PATIENCE, async || {
        let holder = kubectl(
            lab,
            "get lease plimsoll -n kube-system -o jsonpath={.spec.holderIdentity}",
        )
        .await?;
        ensure!(!holder.is_empty() && holder != previous);
        Ok(holder)
    })
    .await
}

/// The process of a Lease's holder. Pod names repeat between labs, but their UIDs do not.
async fn process_of(lab: &Lab, holder: &str) -> Result<String> {
    let (pod, _) = holder.split_once('_').context("no pod's name")?;
    let uid = kubectl(
        lab,
        &format!("get pod {pod} -n kube-system -o jsonpath={{.metadata.uid}}"),
    )
    .await?;
    let is_holder = |process: &fs::DirEntry| {
        let read = |file| fs::read_to_string(process.path().join(file)).unwrap_or_default();
        read("cgroup").contains(&uid) && read("cmdline").starts_with("/plimsoll")
    };
    let process = fs::read_dir("/proc")?
        .flatten()
        .find(is_holder)
        .context("no process")?;
    Ok(process.file_name().display().to_string())
}

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn the_lease_changes_hands_after_sigkill_and_after_sigterm() -> Result<()> {
    let lab = start(Lab::builder()).await?;
    plimsoll(&lab, &format!("install --image {IMAGE} --arg={QUICK}")).await?;
    let mut leader = await_leader(&lab, "").await?;
    for signal in ["KILL", "TERM"] {
        let kill = format!("kill -{signal} {}", process_of(&lab, &leader).await?);
        let sent = Instant::now();
        output(Command::new("sh").args(["-c", &kill])).await?;
        leader = await_leader(&lab, &leader).await?;
        println!("{leader} leads {:.1?} after SIG{signal}", sent.elapsed());
    }
    let transitions = "get lease plimsoll -n kube-system -o jsonpath={.spec.leaseTransitions}";
    assert_eq!(kubectl(&lab, transitions).await?, "2");
    Ok(())
}
