//! The agent against mocks of the clouds and a real API server, with a token bound to its pod.

mod confinement;
mod placement;
mod reboot;
mod restart;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Agent, Cloud, Lab, Metadata, MetadataFault, Notice, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::support::*;

const TAINT: &str = "plimsoll.dev/terminating";
const DEADLINE: &str = "plimsoll.dev/terminates-at";

/// A Node, its cloud and its agent.
struct Machine<'a> {
    lab: &'a Lab,
    name: &'static str,
    metadata: Metadata,
    agent: Agent,
}

#[tokio::test]
async fn an_agent_marks_its_own_node_and_can_do_nothing_else() -> Result<()> {
    let lab = Lab::start().await?;
    let aws = Machine::start(&lab, "aws", Cloud::Aws, &["--taint-on-rebalance"]).await?;
    let azure = Machine::start(&lab, "azure", Cloud::Azure, &[]).await?;
    for machine in [&aws, &azure] {
        a_notice_comes_and_goes(machine)
            .await
            .context(machine.name)?;
    }
    in_order![
        advice_only_taints(&aws),
        a_machine_that_is_back_loses_its_marks(&azure)
    ]?;
    drop((aws, azure));

    let systemd = reboot::FakeSystemd::start(&lab).await?;
    let flags = [
        "--taint=example.com/going:soon:NoSchedule",
        "--annotation=example.com/going",
        &systemd.flag()?,
    ];
    let mut gce = Machine::start(&lab, "gce", Cloud::Gce, &flags).await?;
    in_order![
        confinement::the_token_can_change_only_its_marks(&gce, "aws"),
        a_killed_agent_keeps_the_deadline(&mut gce),
        reboot::a_drained_node_reboots_once(&mut gce, &systemd)
    ]
}

async fn a_notice_comes_and_goes(machine: &Machine<'_>) -> Result<()> {
    let before = machine.node().await?;
    let deadline = machine.metadata.give(Notice::Preemption);
    assert_eq!(
        machine.is_tainted(true).await?[DEADLINE],
        deadline.to_string()
    );
    machine.has_event("TerminationNotice").await?;
    let reads = "plimsoll_agent_metadata_reads_total";
    ensure!(machine.agent.metric(reads).await? > 0);

    machine.metadata.withdraw(Notice::Preemption);
    assert_eq!(
        machine.is_tainted(false).await?,
        before["metadata"]["annotations"]
    );
    assert_eq!(machine.node().await?["spec"], before["spec"]);
    machine.has_event("TerminationWithdrawn").await
}

async fn advice_only_taints(machine: &Machine<'_>) -> Result<()> {
    machine.metadata.give(Notice::Rebalance);
    assert_eq!(machine.is_tainted(true).await?[DEADLINE], Value::Null);
    Ok(())
}

async fn a_machine_that_is_back_loses_its_marks(machine: &Machine<'_>) -> Result<()> {
    machine.metadata.give(Notice::Maintenance(Duration::ZERO));
    machine.is_tainted(true).await?;
    machine.boot("second").await?;
    assert_eq!(machine.is_tainted(false).await?[DEADLINE], Value::Null);
    machine.has_event("TerminationOver").await
}

/// GCE names no time, so a new process would count its 30 s afresh.
async fn a_killed_agent_keeps_the_deadline(machine: &mut Machine<'_>) -> Result<()> {
    machine.metadata.give(Notice::Preemption);
    let marked = machine.is_tainted(true).await?;
    assert_eq!(marked["example.com/going"], "true");
    let taints = machine.node().await?["spec"]["taints"].to_string();
    ensure!(taints.contains("example.com/going"), "{taints}");

    // Neither while it cannot read the notice, nor once it can.
    machine.metadata.set_fault(MetadataFault::Status(503));
    machine.agent.restart().await?;
    machine.await_taint_restored().await?;
    assert_eq!(machine.is_tainted(true).await?, marked);
    ensure!(
        machine
            .agent
            .metric("plimsoll_agent_metadata_errors_total")
            .await?
            > 0
    );
    machine.metadata.clear_fault();
    machine.has_read_a_notice().await?;
    machine.await_taint_restored().await?;
    assert_eq!(machine.is_tainted(true).await?, marked);

    // Its successor knows the marks for its own.
    machine.agent.kill();
    machine.metadata.withdraw(Notice::Preemption);
    machine.agent.restart().await?;
    let left = json!({"theirs": "kept", "example.com/going": "false"});
    assert_eq!(machine.is_tainted(false).await?, left);
    assert_eq!(
        machine.node().await?["spec"]["taints"],
        json!([their_taint()])
    );
    Ok(())
}

fn their_taint() -> Value {
    json!({"key": "theirs", "effect": "NoExecute", "timeAdded": "2020-01-01T00:00:00Z"})
}

impl<'a> Machine<'a> {
    async fn start(lab: &'a Lab, name: &'static str, cloud: Cloud, flags: &[&str]) -> Result<Self> {
        lab.apply(&json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": {"pool": "spot"}, "annotations": {"theirs": "kept"}},
            "spec": {"taints": [their_taint()]},
            "status": {"nodeInfo": {"bootID": "first"}},
        }))
        .await?;
        let metadata = lab.metadata(cloud)?;
        let agent = lab.agent(PLIMSOLL, name, &metadata);
        let agent = flags.iter().fold(agent, |agent, flag| agent.flag(*flag));
        Ok(Self {
            lab,
            name,
            agent: agent.start().await?,
            metadata,
        })
    }

    async fn node(&self) -> Result<Value> {
        self.lab.get(&format!("/api/v1/nodes/{}", self.name)).await
    }

    /// Reports a new boot ID, as the kubelet does after a restart of the machine.
    async fn boot(&self, id: &str) -> Result<()> {
        let status = json!({"status": {"nodeInfo": {"bootID": id}}});
        let patch = format!("patch node {} --subresource=status -p {status}", self.name);
        kubectl(self.lab, &patch).await.map(drop)
    }

    /// Waits for the taint to come or go, and returns the annotations of that moment.
    async fn is_tainted(&self, expected: bool) -> Result<Value> {
        eventually("the taint follows the notice", PATIENCE, async || {
            let node = self.node().await?;
            let mut taints = node["spec"]["taints"].as_array().into_iter().flatten();
            let is_tainted = taints.any(|it| it["key"] == TAINT && it["effect"] == "NoSchedule");
            ensure!(is_tainted == expected, "{node}");
            Ok(node["metadata"]["annotations"].clone())
        })
        .await
    }

    /// Takes the taint off, and waits until the agent has put it back.
    async fn await_taint_restored(&self) -> Result<()> {
        let untaint = format!("taint node {} {TAINT}-", self.name);
        let untaint = async || kubectl(self.lab, &untaint).await;
        eventually("no conflict stops kubectl", PATIENCE, untaint).await?;
        self.is_tainted(true).await.map(drop)
    }

    async fn has_read_a_notice(&self) -> Result<()> {
        eventually("the agent reads the notice", PATIENCE, async || {
            ensure!(self.agent.metric("plimsoll_agent_notices").await? == 1);
            Ok(())
        })
        .await
    }

    async fn has_event(&self, reason: &str) -> Result<()> {
        let fields = format!("involvedObject.name%3D{},reason%3D{reason}", self.name);
        eventually(reason, PATIENCE, async || {
            let events = self
                .lab
                .get(&format!("/api/v1/events?fieldSelector={fields}"))
                .await?;
            ensure!(!items(&events).is_empty());
            Ok(())
        })
        .await
    }
}
