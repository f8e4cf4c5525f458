//! Notices, budgets, and the ways in which the drain tests look at pods and nodes.

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use plimsoll_lab::{Lab, PATIENCE, PodSpec, Usage, eventually, objects};
use serde_json::{Value, json};

use crate::support::*;

pub const TERMINATES_AT: &str = "plimsoll.dev/terminates-at";
pub const DRAINED: &str = "plimsoll.dev/drained";
pub const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
/// The marks of a drain under way, and of one that is over.
pub const DRAINING: &[&str] = &["taint", "cordon", "label"];
pub const OVER: &[&str] = &["taint", "cordon", "label", "drained"];

pub struct Termination {
    /// The seconds that the pod got.
    pub grace: i64,
    pub ends: Timestamp,
}

/// Returns the deadline.
pub async fn give_notice(lab: &Lab, node: &str, seconds: i64) -> Result<Timestamp> {
    let deadline = Timestamp::from_second(Timestamp::now().as_second() + seconds)?;
    let annotate = format!("annotate --overwrite node {node} {TERMINATES_AT}={deadline}");
    kubectl(lab, &annotate).await.map(|_| deadline)
}

pub async fn withdraw(lab: &Lab, node: &str) -> Result<()> {
    let annotate = format!("annotate node {node} {TERMINATES_AT}-");
    kubectl(lab, &annotate).await.map(drop)
}

/// A pod, as `NAMESPACE/NAME`, with the label `app=NAME` and a grace period of its own.
pub fn pod(id: &str, grace: i64) -> PodSpec {
    let (namespace, name) = id.split_once('/').expect("a namespace and a name");
    PodSpec::new(namespace, name)
        .label("app", name)
        .container("app", Usage::new(1, 16))
        .grace(grace)
}

/// Sets what a budget over one `app` allows, in a lab with no controller to work that out.
pub async fn set_budget(lab: &Lab, namespace: &str, app: &str, allowed: u32) -> Result<()> {
    lab.apply(&objects::budget(namespace, app, 1)).await?;
    let status = json!({"status": {"observedGeneration": 1, "disruptionsAllowed": allowed}});
    let patch =
        format!("-n {namespace} patch pdb {app} --subresource=status --type=merge -p {status}");
    kubectl(lab, &patch).await.map(drop)
}

pub async fn metadata(lab: &Lab, id: &str) -> Result<Value> {
    let path = format!("/api/v1/namespaces/{}", id.replace('/', "/pods/"));
    Ok(lab.get(&path).await?["metadata"].take())
}

pub async fn ensure_untouched(lab: &Lab, ids: &[&str]) -> Result<()> {
    for id in ids {
        let deletion = &metadata(lab, id).await?["deletionTimestamp"];
        ensure!(deletion.is_null(), "{id} is terminating");
    }
    Ok(())
}

pub async fn await_terminating(lab: &Lab, id: &str) -> Result<Termination> {
    eventually(&format!("{id} is terminating"), PATIENCE, async || {
        let metadata = metadata(lab, id).await?;
        let grace = metadata["deletionGracePeriodSeconds"].as_i64();
        let ends = metadata["deletionTimestamp"]
            .as_str()
            .context("it is not")?;
        Ok(Termination {
            grace: grace.context("no grace period")?,
            ends: ends.parse()?,
        })
    })
    .await
}

/// The request's own time in the API server comes on top, and so does rounding.
pub fn ensure_ends_about(ends: Timestamp, expected: Timestamp) -> Result<()> {
    let late = ends.duration_since(expected);
    let range = SignedDuration::from_secs(-2)..SignedDuration::from_secs(30);
    ensure!(range.contains(&late), "it ends at {ends}, not {expected}");
    Ok(())
}

/// Does what a kubelet does once a pod's containers have stopped.
pub async fn finish(lab: &Lab, ids: &[&str]) -> Result<()> {
    for id in ids {
        kubectl(
            lab,
            &format!("delete pod --force -n {}", id.replace('/', " ")),
        )
        .await?;
    }
    Ok(())
}

/// Waits until a Node has exactly these of `taint`, `cordon`, `label` and `drained`, and returns it.
pub async fn await_marks(lab: &Lab, name: &str, expected: &[&str]) -> Result<Value> {
    eventually(&format!("{name} has {expected:?}"), PATIENCE, async || {
        let node = lab.get(&format!("/api/v1/nodes/{name}")).await?;
        let (metadata, spec) = (&node["metadata"], &node["spec"]);
        let taint = json!({"key": "plimsoll.dev/terminating", "effect": "NoSchedule"});
        let drained = metadata["annotations"].get(DRAINED);
        ensure!(drained.is_none_or(|it| *it == metadata["annotations"][TERMINATES_AT]));
        let marks = [
            (
                "taint",
                spec["taints"]
                    .as_array()
                    .is_some_and(|it| it.contains(&taint)),
            ),
            ("cordon", spec["unschedulable"] == true),
            ("label", metadata["labels"].get(NO_LOAD_BALANCERS).is_some()),
            ("drained", drained.is_some()),
        ];
        let marks: Vec<_> = marks
            .into_iter()
            .filter_map(|(mark, is_there)| is_there.then_some(mark))
            .collect();
        ensure!(marks == expected, "it has {marks:?}");
        Ok(node)
    })
    .await
}
