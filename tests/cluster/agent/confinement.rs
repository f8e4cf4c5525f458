//! What the shipped RBAC and admission policies let the agent's token do.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use kube::Client;
use plimsoll_lab::{Credentials, PATIENCE, client_config, eventually};
use serde_json::{Value, json};

use super::{DEADLINE, Machine, TAINT, their_taint};

/// Makes dry runs, which pass through admission as real writes do.
struct DryRunClient(Client);

pub async fn the_token_can_change_only_its_marks(machine: &Machine<'_>, other: &str) -> Result<()> {
    let agent = DryRunClient::of(machine.agent.kubeconfig()).await?;
    let own = machine.name;
    let taints =
        |key, effect| json!({"spec": {"taints": [their_taint(), {"key": key, "effect": effect}]}});
    let metadata = |fields| json!({"metadata": fields});
    let annotation = |key: &str, value| metadata(json!({"annotations": {key: value}}));
    let mark = annotation(DEADLINE, json!("2030-01-01T00:00:00Z"));

    eventually("the policy for these marks applies", PATIENCE, async || {
        agent
            .patch(own, &taints("example.com/going", "NoSchedule"))
            .await?;
        refused(
            agent.patch(other, &mark).await,
            "only the Node that its pod is on",
        )
    })
    .await?;
    agent.patch(own, &mark).await?;
    agent.patch(own, &taints(TAINT, "NoSchedule")).await?;

    let owner = json!([{"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "a"}]);
    for (patch, reason) in [
        (taints(TAINT, "NoExecute"), "its own taints"),
        (taints("other", "NoSchedule"), "its own taints"),
        (json!({"spec": {"taints": null}}), "its own taints"),
        (
            annotation("plimsoll.dev/drained", json!("a")),
            "its own annotations",
        ),
        (
            annotation("theirs", json!("changed")),
            "its own annotations",
        ),
        (annotation("theirs", Value::Null), "its own annotations"),
        (
            metadata(json!({"labels": {"pool": "secure"}})),
            "no metadata",
        ),
        (metadata(json!({"labels": null})), "no metadata"),
        (
            metadata(json!({"finalizers": ["example.com/a"]})),
            "no metadata",
        ),
        (metadata(json!({"ownerReferences": owner})), "no metadata"),
        (
            json!({"spec": {"unschedulable": true}}),
            "nothing in the spec",
        ),
        (
            json!({"spec": {"providerID": "a://b"}}),
            "nothing in the spec",
        ),
    ] {
        refused(agent.patch(own, &patch).await, reason).map_err(|it| it.context(patch))?;
    }
    let status = agent.patch(&format!("{own}/status"), &mark).await;
    refused(status, "cannot patch resource")?;

    agent.report(own, "plimsoll-agent").await?;
    refused(
        agent.report(other, "plimsoll-agent").await,
        "report only on the Node",
    )?;
    refused(agent.report(own, "kubelet").await, "in its own name")?;

    // The same account's token, bound to no pod, is good for no Node.
    let token = machine.lab.token("kube-system", "plimsoll-agent").await?;
    let unbound = machine
        .lab
        .kubeconfig_for("unbound", Credentials::Token(&token))?;
    let outcome = DryRunClient::of(&unbound).await?.patch(own, &mark).await;
    refused(outcome, "only the Node that its pod is on")
}

fn refused(outcome: Result<()>, reason: &str) -> Result<()> {
    let refusal = outcome.err().context("it was allowed")?.to_string();
    ensure!(refusal.contains(reason), "no {reason:?} in {refusal}");
    Ok(())
}

impl DryRunClient {
    async fn of(kubeconfig: &Path) -> Result<Self> {
        Ok(Self(client_config(kubeconfig).await?.try_into()?))
    }

    async fn patch(&self, node: &str, patch: &Value) -> Result<()> {
        let request = http::Request::patch(format!("/api/v1/nodes/{node}?dryRun=All"));
        self.send(
            request.header("content-type", "application/merge-patch+json"),
            patch,
        )
        .await
    }

    async fn report(&self, node: &str, author: &str) -> Result<()> {
        let event = json!({
            "metadata": {"name": "a"},
            "eventTime": "2030-01-01T00:00:00.000000Z",
            "regarding": {"kind": "Node", "name": node},
            "reportingController": author,
            "reportingInstance": "a", "type": "Normal", "action": "A", "reason": "A",
        });
        let events = "/apis/events.k8s.io/v1/namespaces/default/events?dryRun=All";
        self.send(http::Request::post(events), &event).await
    }

    async fn send(&self, request: http::request::Builder, body: &Value) -> Result<()> {
        self.0
            .request_text(request.body(body.to_string().into())?)
            .await?;
        Ok(())
    }
}
