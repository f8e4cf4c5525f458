//! From a notice to its end or its withdrawal. No kubelet runs here, so a pod that asks for a long
//! grace period keeps its drain open.

use anyhow::Result;
use plimsoll_lab::{Fleet, Lab, Server};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

const WEEK: i64 = 7 * 24 * 3600;

#[tokio::test]
async fn notices_are_scheduled_queued_and_withdrawn() -> Result<()> {
    let lab = Lab::start().await?;
    install_rights(&lab, &[]).await?;
    let fleet = lab.fleet().nodes(4).start().await?;
    let pods = ["a/zero", "a/one", "a/two", "a/three"];
    fleet.run(pods.map(|id| pod(id, 600))).await?;
    set_config_map(&lab, "plimsoll", json!({"drain": "dry-run"})).await?;
    let server = lab.server(PLIMSOLL).start().await?;

    in_order![
        a_dry_run_only_tells(&lab),
        only_a_deadline_that_is_near_drains(&lab),
        drains_with_time_take_turns(&lab, &server),
        a_withdrawal_undoes_only_the_drains_own(&lab),
        a_budget_gives_way_and_a_long_termination_is_cut(&lab, &fleet)
    ]
}

async fn a_dry_run_only_tells(lab: &Lab) -> Result<()> {
    give_notice(lab, "node-0", 3000).await?;
    await_event(
        lab,
        "node-0",
        "DryRun",
        "would drain 1 regular and 0 system pods",
    )
    .await?;
    await_marks(lab, "node-0", &[]).await?;
    ensure_untouched(lab, &["a/zero"]).await?;

    give_notice(lab, "node-0", WEEK).await?;
    await_event(lab, "node-0", "DryRun", "its drain is due at").await?;
    set_config_map(lab, "plimsoll", json!({})).await
}

async fn only_a_deadline_that_is_near_drains(lab: &Lab) -> Result<()> {
    kubectl(lab, "taint node node-1 plimsoll.dev/terminating:NoSchedule").await?;
    kubectl(
        lab,
        &format!("annotate node node-2 {TERMINATES_AT}=2020-01-01T00:00:00"),
    )
    .await?;
    await_event(lab, "node-2", "InvalidDeadline", "not a time with a zone").await?;
    await_event(lab, "node-0", "DrainScheduled", "its drain is due at").await?;
    await_marks(lab, "node-0", &["taint"]).await?;
    await_marks(lab, "node-1", &["taint"]).await?;
    await_marks(lab, "node-2", &[]).await?;
    ensure_untouched(lab, &["a/zero", "a/one", "a/two"]).await
}

async fn drains_with_time_take_turns(lab: &Lab, server: &Server) -> Result<()> {
    kubectl(lab, "taint node node-0 theirs:NoSchedule").await?;
    give_notice(lab, "node-0", 3000).await?;
    await_terminating(lab, "a/zero").await?;
    kubectl(lab, "cordon node-1").await?;
    give_notice(lab, "node-1", 2900).await?;
    await_event(lab, "node-1", "DrainWaiting", "waits for other drains").await?;
    await_gauge(lab, server, r#"plimsoll_drain_nodes{stage="waiting"}"#, "1").await?;

    give_notice(lab, "node-2", 120).await?;
    await_terminating(lab, "a/two").await?;
    finish(lab, &["a/two"]).await?;
    await_marks(lab, "node-2", OVER).await?;
    ensure_untouched(lab, &["a/one"]).await?;

    set_budget(lab, "a", "one", 0).await?;
    finish(lab, &["a/zero"]).await?;
    await_event(lab, "one", "DrainBlocked", "disruption budget").await?;
    await_marks(lab, "node-1", DRAINING).await.map(drop)
}

async fn a_withdrawal_undoes_only_the_drains_own(lab: &Lab) -> Result<()> {
    withdraw(lab, "node-1").await?;
    await_marks(lab, "node-1", &["taint", "cordon"]).await?;
    await_event(lab, "node-1", "DrainStopped", "removed the label").await?;
    kubectl(lab, "delete pdb one -n a").await?;

    withdraw(lab, "node-0").await?;
    let node = await_marks(lab, "node-0", &[]).await?;
    assert_eq!(
        node["spec"],
        json!({"taints": [{"key": "theirs", "effect": "NoSchedule"}]})
    );
    assert_eq!(node["metadata"].get("annotations"), None);
    Ok(())
}

async fn a_budget_gives_way_and_a_long_termination_is_cut(lab: &Lab, fleet: &Fleet) -> Result<()> {
    fleet.node(3).run(pod("a/lingering", 600)).await?;
    kubectl(lab, "delete pod lingering -n a --wait=false").await?;
    set_budget(lab, "a", "three", 0).await?;
    give_notice(lab, "node-3", 12).await?;
    await_event(lab, "three", "DrainDeleted", "could wait no longer").await?;
    await_event(lab, "lingering", "GraceShortened", "grace period cut").await?;
    assert!(await_terminating(lab, "a/three").await?.grace <= 5);
    // Neither pod ever goes, as on a machine that has died.
    await_marks(lab, "node-3", OVER).await?;
    // The drain that was withdrawn has had all this time to go on.
    ensure_untouched(lab, &["a/one"]).await
}
