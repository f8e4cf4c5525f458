//! Who leaves when a label goes, and who stays.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, Server, eventually};
use serde_json::{Value, json};

use super::{ALWAYS, MISMATCHED, await_only, pod, pods_in, requiring, start_server};
use crate::support::*;

const STAYS: &str = "NodeAffinityNotEnforced";

#[tokio::test]
async fn removing_a_label_evicts_exactly_the_annotated_pods_that_need_it() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    let fleet = lab.fleet().nodes(3).start().await?;
    let [chosen, flapping, spare] = [0, 1, 2].map(|at| fleet.node(at).name());
    kubectl(&lab, &format!("label node {chosen} node1=TheChosenOne")).await?;
    kubectl(&lab, &format!("label node {flapping} flaps=yes")).await?;
    kubectl(&lab, "create namespace shop").await?;
    kubectl(
        &lab,
        "-n shop create pdb guard --selector=app=guarded --min-available=1",
    )
    .await?;
    let pods = test_pods(chosen, flapping);
    eventually("the pods are made", PATIENCE, async || {
        lab.apply(&pods).await
    })
    .await?;
    let running = "-n shop wait pods --all --for=condition=Ready --timeout=2m";
    kubectl(&lab, running).await?;
    // Once the burst is spent, nothing more is evicted while the test runs.
    let server = start_server(&lab, "1h").await?;
    await_event(&lab, "misspelt", STAYS, r#"is "Required", and must be"#).await?;

    kubectl(&lab, &format!("label node {flapping} flaps-")).await?;
    await_gauge(&lab, &server, MISMATCHED, "1").await?;
    kubectl(&lab, &format!("label node {flapping} flaps=yes")).await?;
    await_gauge(&lab, &server, MISMATCHED, "0").await?;

    // The flap began before this, so its pod would be the first to go.
    kubectl(&lab, &format!("label node {chosen} node1-")).await?;
    let cause = "asks for node1=TheChosenOne, and the node has no node1";
    for (pod, rule) in [("selector", "nodeSelector"), ("affinity", "node affinity")] {
        await_event(
            &lab,
            pod,
            "NodeAffinityEviction",
            &format!("the {rule} {cause}"),
        )
        .await?;
    }
    await_event(&lab, "guarded", STAYS, "The disruption budget guard").await?;
    await_event(&lab, "replaceable", STAYS, "no other node can take it").await?;
    let staying = ["either", "flaps", "misspelt", "prefers", "unmarked"];
    await_only(
        &lab,
        "shop",
        &[&staying[..], &["guarded", "replaceable"]].concat(),
    )
    .await?;

    kubectl(&lab, "-n shop delete pdb guard").await?;
    kubectl(&lab, &format!("label node {spare} node1=TheChosenOne")).await?;
    await_only(&lab, "shop", &staying).await?;
    a_slip_costs_only_the_rest_of_the_burst(&lab, &server, spare).await
}

/// Four pods have been evicted, and one eviction was refused.
async fn a_slip_costs_only_the_rest_of_the_burst(
    lab: &Lab,
    server: &Server,
    node: &str,
) -> Result<()> {
    let spec = json!({"nodeName": node, "nodeSelector": {"lost": "label"}});
    let pods = (0..9).map(|n| pod("default", &format!("p{n}"), Some(ALWAYS), spec.clone()));
    lab.apply(&pods.collect()).await?;
    eventually("six of nine are gone", PATIENCE, async || {
        ensure!(items(&pods_in(lab, "default").await?).len() == 3);
        Ok(())
    })
    .await?;
    await_gauge(lab, server, MISMATCHED, "3").await?;
    let evicted = r#"plimsoll_affinity_evictions_total{result="evicted"}"#;
    ensure!(own_metric(lab, server, evicted).await? == "10");
    Ok(())
}

fn test_pods(chosen: &str, flapping: &str) -> Value {
    let term = |key, value| json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    let (needed, linux) = (
        term("node1", "TheChosenOne"),
        term("kubernetes.io/os", "linux"),
    );
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": needed}]});
    let selector = json!({"nodeName": chosen, "nodeSelector": {"node1": "TheChosenOne"}});
    let affinity = |affinity| json!({"nodeName": chosen, "affinity": affinity});
    let cast = [
        ("selector", Some(ALWAYS), selector.clone()),
        (
            "affinity",
            Some(ALWAYS),
            affinity(requiring(std::slice::from_ref(&needed))),
        ),
        ("guarded", Some(ALWAYS), selector.clone()),
        (
            "replaceable",
            Some("RequiredDuringExecutionIfReplaceable"),
            selector.clone(),
        ),
        (
            "either",
            Some(ALWAYS),
            affinity(requiring(&[needed, linux])),
        ),
        (
            "prefers",
            Some(ALWAYS),
            affinity(json!({"nodeAffinity": preferred})),
        ),
        ("misspelt", Some("Required"), selector.clone()),
        ("unmarked", None, selector),
        (
            "flaps",
            Some(ALWAYS),
            json!({"nodeName": flapping, "nodeSelector": {"flaps": "yes"}}),
        ),
    ];
    cast.map(|(name, enforcement, spec)| pod("shop", name, enforcement, spec))
        .to_vec()
        .into()
}
