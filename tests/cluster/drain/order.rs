//! Who leaves when, whichever replica leads. No kubelet runs here, so pods terminate until the test
//! finishes them.

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use plimsoll_lab::{Lab, Node, PodSpec, Server};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

const NAME: &str = "app.kubernetes.io/name";
const RESERVE: SignedDuration = SignedDuration::from_secs(100);
const LONG: i64 = 9000;

#[tokio::test]
async fn pods_leave_in_order_through_a_crash_and_a_handover() -> Result<()> {
    let lab = Lab::start().await?;
    install_rights(&lab, &[]).await?;
    let fleet = lab.fleet().nodes(3).start().await?;
    let replica = |pod| {
        let flags = [
            "--system-pod-grace-period=100s",
            "--exclude-pods=spared:shop",
        ];
        lab.server(PLIMSOLL).flags(flags).env("POD_NAME", pod)
    };
    let mut first = replica("first").start().await?;
    in_order![a_killed_server_carries_on(&lab, fleet.node(0), &mut first)]?;

    let second = replica("second").start().await?;
    let server = |name| pod(name, 30).label(NAME, "plimsoll");
    fleet.node(1).run(server("kube-system/first")).await?;
    fleet.node(1).run(pod("shop/last", LONG)).await?;
    fleet.node(2).run(server("kube-system/second")).await?;
    in_order![a_doomed_leader_hands_over(&lab, &first, &second)]
}

fn daemon(id: &str) -> PodSpec {
    let owner = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "x", "uid": "x", "controller": true}]);
    pod(id, LONG).edit(|it| it.metadata.owner_references = serde_json::from_value(owner).ok())
}

async fn a_killed_server_carries_on(lab: &Lab, node: &Node, server: &mut Server) -> Result<()> {
    let (system, own) = (["kube-system/dns", "logs/shipper"], "kube-system/own");
    let left = [
        "kube-system/agent",
        "kube-system/static",
        "net/cni",
        "shop/spared",
    ];
    let critical = Some("system-node-critical".to_owned());
    for pod in [
        pod("shop/quick", 10),
        pod("shop/slow", LONG),
        pod("shop/guarded", LONG),
        pod("shop/impostor", 30).label(NAME, "plimsoll-agent"),
        pod(system[0], LONG),
        daemon(system[1]),
        pod(own, 30).label(NAME, "plimsoll"),
        daemon(left[0]).label(NAME, "plimsoll-agent"),
        pod(left[1], 30).annotation("kubernetes.io/config.mirror", "x"),
        daemon(left[2]).edit(|it| it.spec.get_or_insert_default().priority_class_name = critical),
        pod(left[3], 30),
    ] {
        node.run(pod).await?;
    }
    set_budget(lab, "shop", "guarded", 0).await?;
    await_gauge(lab, server, "plimsoll_running_pods", "11").await?;

    let deadline = give_notice(lab, node.name(), 3000).await?;
    assert_eq!(await_terminating(lab, "shop/quick").await?.grace, 10);
    assert_eq!(await_terminating(lab, "shop/impostor").await?.grace, 30);
    ensure_ends_about(
        await_terminating(lab, "shop/slow").await?.ends,
        deadline - RESERVE,
    )?;
    await_event(lab, "guarded", "DrainBlocked", "disruption budget").await?;
    await_event(
        lab,
        node.name(),
        "DrainStarted",
        "4 regular and 3 system pods",
    )
    .await?;
    let before = await_marks(lab, node.name(), DRAINING).await?;
    ensure_untouched(lab, &["shop/guarded"]).await?;

    server.restart().await?;
    set_budget(lab, "shop", "guarded", 1).await?;
    ensure_ends_about(
        await_terminating(lab, "shop/guarded").await?.ends,
        deadline - RESERVE,
    )?;
    assert_eq!(await_marks(lab, node.name(), DRAINING).await?, before);
    finish(lab, &["shop/quick", "shop/impostor", "shop/slow"]).await?;
    ensure_untouched(lab, &[system[0], system[1], own]).await?;

    finish(lab, &["shop/guarded"]).await?;
    for id in system {
        ensure_ends_about(await_terminating(lab, id).await?.ends, deadline)?;
    }
    ensure_untouched(lab, &[own]).await?;
    finish(lab, &system).await?;
    await_terminating(lab, own).await?;
    finish(lab, &[own]).await?;
    await_marks(lab, node.name(), OVER).await?;
    await_event(lab, node.name(), "Drained", "drained in").await?;
    ensure_untouched(lab, &left).await
}

async fn a_doomed_leader_hands_over(lab: &Lab, first: &Server, second: &Server) -> Result<()> {
    // One watch tells of both pods, so the leader knows its successor once it knows this one.
    await_gauge(lab, first, "plimsoll_running_pods", "7").await?;
    give_notice(lab, "node-1", 3000).await?;
    await_gauge(lab, second, "plimsoll_leader", "1").await?;
    await_terminating(lab, "shop/last").await?;
    ensure_untouched(lab, &["kube-system/first"]).await?;
    finish(lab, &["shop/last"]).await?;
    await_terminating(lab, "kube-system/first").await?;
    ensure!(first.log().contains("handing over"));
    Ok(())
}
