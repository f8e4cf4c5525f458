//! Seeded rules go to the real scheduler and to Plimsoll, which must judge them alike.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, SeededRng, eventually};
use serde_json::{Value, json};

use super::{ALWAYS, MISMATCHED, await_only, pod, pods_in, requiring, start_server};
use crate::support::*;

const RULES: u64 = 100;
const LABELS: &str = "disk=ssd cores=8 zero=007 empty=";
const KEYS: [&str; 5] = ["disk", "cores", "zero", "empty", "absent"];
const VALUES: [&str; 5] = ["ssd", "hdd", "8", "7", ""];
/// How the scheduler refuses for affinity. For a rule that names only a node that does not exist,
/// Kubernetes 1.30 gives no reason at all.
const REFUSALS: [&str; 3] = ["affinity", "NodeAffinity", "are available: preemption:"];

/// The cluster has one node. For each rule, one pod waits for the scheduler, and its twin starts on
/// the node: the twin must be evicted exactly when the scheduler refuses.
#[tokio::test]
async fn the_matcher_agrees_with_the_scheduler() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    let fleet = lab.fleet().nodes(1).start().await?;
    let node = fleet.node(0).name();
    kubectl(&lab, &format!("label node {node} {LABELS}")).await?;
    let roomy = json!({"status": {"allocatable": {"pods": "1000"}}});
    kubectl(
        &lab,
        &format!("patch node {node} --subresource=status --patch={roomy}"),
    )
    .await?;
    kubectl(&lab, "create namespace twins").await?;
    let pods = (0..RULES).flat_map(|seed| {
        let (name, rules) = (
            format!("rule-{seed}"),
            rules(&mut SeededRng::new(seed), node),
        );
        let mut bound = rules.clone();
        bound["nodeName"] = node.into();
        [
            pod("default", &name, None, rules),
            pod("twins", &name, Some(ALWAYS), bound),
        ]
    });
    let pods: Value = pods.collect();
    eventually("the pods are made", PATIENCE, async || {
        lab.apply(&pods).await
    })
    .await?;
    let server = start_server(&lab, "0s").await?;

    let placed = eventually("the scheduler has judged all", PATIENCE, async || {
        let mut placed = Vec::new();
        for pod in items(&pods_in(&lab, "default").await?) {
            if pod["spec"]["nodeName"].is_null() {
                let verdict = pod["status"]["conditions"][0]["message"].to_string();
                ensure!(REFUSALS.iter().any(|it| verdict.contains(it)), "{verdict}");
            } else {
                placed.extend(pod["metadata"]["name"].as_str().map(String::from));
            }
        }
        Ok(placed)
    })
    .await?;
    ensure!((20..80).contains(&placed.len()), "the rules are one-sided");
    await_only(
        &lab,
        "twins",
        &placed.iter().map(String::as_str).collect::<Vec<_>>(),
    )
    .await?;
    await_gauge(&lab, &server, MISMATCHED, "0").await?;
    ensure!(items(&pods_in(&lab, "twins").await?).len() == placed.len());
    Ok(())
}

fn rules(dice: &mut SeededRng, node: &str) -> Value {
    let terms: Vec<_> = (0..=dice.below(2)).map(|_| term(dice, node)).collect();
    let mut spec = json!({"affinity": requiring(&terms)});
    if dice.below(8) == 0 {
        spec["nodeSelector"] = json!({dice.pick(&KEYS): dice.pick(&VALUES)});
    }
    spec
}

fn term(dice: &mut SeededRng, node: &str) -> Value {
    let expressions: Vec<_> = (0..=dice.below(2)).map(|_| expression(dice)).collect();
    let mut term = json!({"matchExpressions": expressions});
    if dice.below(4) == 0 {
        let (operator, name) = (dice.pick(&["In", "NotIn"]), dice.pick(&[node, "another"]));
        term["matchFields"] =
            json!([{"key": "metadata.name", "operator": operator, "values": [name]}]);
    }
    term
}

fn expression(dice: &mut SeededRng) -> Value {
    let operator = dice.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]);
    let values = match operator {
        "In" | "NotIn" => vec![dice.pick(&VALUES), dice.pick(&VALUES)],
        "Gt" | "Lt" => vec![dice.pick(&["6", "7", "8", "9"])],
        _ => vec![],
    };
    json!({"key": dice.pick(&KEYS), "operator": operator, "values": values})
}
