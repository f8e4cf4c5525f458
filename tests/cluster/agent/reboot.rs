//! The reboot signal, aimed at a process of the test's own.

use std::{fs, path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Lab, Notice, PATIENCE, eventually};
use tokio::process::{Child, Command};

use super::{DEADLINE, Machine};
use crate::support::*;

/// Writes a line for each SIGRTMIN+5, and ends when its input does.
const SCRIPT: &str =
    "trap 'echo reboot' RTMIN+5; echo ready; while read -rt 0.1; (($? != 1)); do :; done";

pub struct FakeSystemd {
    process: Child,
    log: PathBuf,
}

pub async fn a_drained_node_reboots_once(
    machine: &mut Machine<'_>,
    systemd: &FakeSystemd,
) -> Result<()> {
    let (lab, name) = (machine.lab, machine.name);
    let drained = async |deadline: &str| {
        let annotate = format!("annotate --overwrite node {name} plimsoll.dev/drained={deadline}");
        kubectl(lab, &annotate).await
    };
    drained("2020-01-01T00:00:00Z").await?;
    machine
        .metadata
        .give(Notice::Maintenance(Duration::from_hours(1)));
    let marked = machine.is_tainted(true).await?;
    machine.await_taint_restored().await?;
    assert_eq!(machine.agent.metric("plimsoll_agent_reboots").await?, 0);

    drained(marked[DEADLINE].as_str().context("no deadline")?).await?;
    systemd.has_said("ready\nreboot\n").await?;
    machine.has_event("Rebooting").await?;

    machine.agent.restart().await?;
    machine.has_read_a_notice().await?;
    machine.await_taint_restored().await?;
    assert_eq!(machine.agent.metric("plimsoll_agent_reboots").await?, 0);
    systemd.has_said("ready\nreboot\n").await
}

impl FakeSystemd {
    pub async fn start(lab: &Lab) -> Result<Self> {
        let log = lab.dir().join("systemd.log");
        let process = Command::new("bash")
            .args(["-c", SCRIPT])
            .stdin(Stdio::piped())
            .stdout(fs::File::create(&log)?)
            .kill_on_drop(true)
            .spawn()?;
        let systemd = Self { process, log };
        systemd.has_said("ready\n").await?;
        Ok(systemd)
    }

    pub fn flag(&self) -> Result<String> {
        let pid = self.process.id().context("it has ended")?;
        Ok(format!("--reboot-pid={pid}"))
    }

    async fn has_said(&self, expected: &str) -> Result<()> {
        eventually("systemd's log is as expected", PATIENCE, async || {
            let said = fs::read_to_string(&self.log)?;
            ensure!(said == expected, "{said}");
            Ok(())
        })
        .await
    }
}
