//! Kubernetes' own HPA and an `Autoscaler` give the same answers.
//!
//! `SITUATIONS=200 cargo test --test cluster agreement -- --nocapture` tries more than the usual 20.

use std::{cmp::Ordering, collections::HashMap, env};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{Api, api::PostParams};
use plimsoll_lab::{Lab, Node, PATIENCE, Pod, Program, eventually};
use serde_json::Value;

use super::{
    fixture::*,
    situation::{Member, Situation},
};
use crate::support::*;

const NODES: u16 = 4;

#[tokio::test]
async fn the_hpa_and_an_autoscaler_agree() -> Result<()> {
    let count = env::var("SITUATIONS").map_or(Ok(20), |it| it.parse())?;
    let situations: Vec<_> = (0..count).map(Situation::new).collect();
    let manager = Program::ControllerManager;
    let lab = (Lab::builder().controllers())
        .flag(
            manager,
            "--controllers=horizontalpodautoscaling,serviceaccount",
        )
        .flag(manager, "--horizontal-pod-autoscaler-sync-period=5s")
        .start()
        .await?;
    define_widgets(&lab).await?;
    install_rights(&lab, &[]).await?;
    let fleet = lab.fleet().nodes(NODES).start().await?;
    let placed = situations.iter().zip(fleet.nodes().iter().cycle());
    let started = stream::iter(placed).map(|(it, node)| run_pods(&lab, node, it));
    let measured: Vec<_> = started.buffered(8).try_concat().await?;

    // An answer from half of the samples would move a target, and change the question.
    let server = lab.server(PLIMSOLL).start().await?;
    server.register(BOTH_VERSIONS).await?;
    eventually("every pod is measured", PATIENCE, async || {
        let list = lab.get(&format!("{METRICS}/pods")).await?;
        ensure!(items(&list).len() == measured.len());
        Ok(())
    })
    .await?;
    lab.apply(&situations.iter().flat_map(objects).collect())
        .await?;

    let theirs = settled_counts(&lab, HPA).await?;
    let ours = settled_counts(&lab, AUTOSCALER).await?;
    let (mut moves, mut differences) = (Vec::new(), Vec::new());
    for situation in &situations {
        let (theirs, ours) = (theirs[&situation.name], ours[&situation.name]);
        moves.push(theirs.cmp(&(situation.pods.len() as u64)));
        if theirs != ours {
            differences.push(format!("the HPA says {theirs}, not {ours}: {situation:?}"));
        }
    }
    let [down, same, up] = [Ordering::Less, Ordering::Equal, Ordering::Greater]
        .map(|way| moves.iter().filter(|it| **it == way).count());
    println!(
        "{up} grew, {down} shrank, {same} stayed; {} differ",
        differences.len()
    );
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}

/// Returns those that the node runs.
async fn run_pods(lab: &Lab, node: &Node, situation: &Situation) -> Result<Vec<Pod>> {
    let mut measured = Vec::new();
    for (n, member) in situation.pods.iter().enumerate() {
        let name = format!("{}-{n}", situation.name);
        let pod = situation.pod(&name)?;
        if let Member::Measured(usage) = member {
            measured.push(node.run(situation.using(pod, usage)).await?);
        } else {
            let api = Api::namespaced(lab.client(), NAMESPACE);
            api.create(&PostParams::default(), &pod).await?;
        }
        if !matches!(member, Member::Pending) {
            backdate_pod(lab, &name).await?;
        }
    }
    Ok(measured)
}

/// Each autoscaler has a target of its own, and both targets select the same pods.
fn objects(situation: &Situation) -> impl Iterator<Item = Value> {
    [HPA, AUTOSCALER].into_iter().flat_map(|kind| {
        let target = format!("{}-{}", situation.name, kind.name.to_lowercase());
        [
            widget(&target, &situation.name, situation.pods.len()),
            kind.object(&situation.name, &situation.spec(&WIDGET.reference(&target))),
        ]
    })
}

/// The count of each, by name, once none has anything left to do or to wait for.
async fn settled_counts(lab: &Lab, kind: Kind) -> Result<HashMap<String, u64>> {
    let settled = |object: &Value| {
        let status = &object["status"];
        let mut holds = status["decision"]["holds"].as_array().into_iter().flatten();
        let is_settled = has_reason(status, "ValidMetricFound")
            && has_reason(status, "ReadyForNewScale")
            && status["currentReplicas"] == status["desiredReplicas"]
            && !holds.any(|it| it["reason"] == "AwaitingNewSamples");
        let name = object["metadata"]["name"].as_str().map(String::from);
        let count = status["desiredReplicas"].as_u64().filter(|_| is_settled);
        name.zip(count).with_context(|| object.to_string())
    };
    eventually(
        &format!("every {} has settled", kind.name),
        2 * PATIENCE,
        async || {
            items(&lab.get(&kind.collection()).await?)
                .iter()
                .map(settled)
                .collect()
        },
    )
    .await
}
