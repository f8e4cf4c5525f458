//! Room is never granted twice, whatever happens to the leader.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{Lab, PATIENCE, Server, Signal, eventually};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::fixture::*;
use crate::support::*;

const TEAMS: usize = 100;
const ROOM: usize = 37;

#[tokio::test]
async fn room_is_granted_once() -> Result<()> {
    let lab = Lab::start().await?;
    let first = start(&lab, json!({"capacity": "{cpu: 37, memory: 1Ti}"})).await?;
    let second = lab.server(PLIMSOLL).flag(CONTROLLERS).start().await?;
    let mut servers = [first, second];

    in_order![a_hundred_claims_for_room_that_fits_37(&lab, &mut servers)]?;
    kubectl(&lab, "delete quota --all-namespaces --all --wait=false").await?;
    in_order![
        a_crash_between_the_two_writes_grants_once(&lab, &mut servers),
        a_write_that_arrives_late_takes_nobodys_room(&lab)
    ]
}

async fn granted(lab: &Lab) -> Result<usize> {
    let quotas = lab.get("/api/v1/resourcequotas").await?;
    let is_granted = |it: &&Value| !it["spec"]["hard"].is_null();
    let count = items(&quotas).iter().filter(is_granted).count();
    assert!(count <= ROOM, "{count} are granted");
    Ok(count)
}

/// Looks often, so as to catch the leader at work.
async fn await_grants(lab: &Lab, count: usize) -> Result<()> {
    let poll = async {
        while granted(lab).await? < count.min(ROOM) {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    };
    timeout(PATIENCE, poll).await.context("too few grants")?
}

async fn leader<'a>(lab: &Lab, servers: &'a mut [Server]) -> Result<&'a mut Server> {
    let at = eventually("a replica leads", PATIENCE, async || {
        let path = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/plimsoll";
        let holder = lab.get(path).await?["spec"]["holderIdentity"].to_string();
        let holds = |it: &Server| holder.contains(&format!("-{}_", it.pid()));
        servers.iter().position(holds).context(holder.clone())
    });
    let at = at.await?;
    Ok(&mut servers[at])
}

/// Saves the wait for the Lease to expire. A leader that still lives does not learn of it at once.
async fn clear_lease_holder(lab: &Lab) -> Result<()> {
    let patch = r#"patch lease plimsoll --type merge -p {"spec":{"holderIdentity":null}}"#;
    kubectl(lab, &format!("-n kube-system {patch}")).await?;
    Ok(())
}

async fn a_hundred_claims_for_room_that_fits_37(lab: &Lab, servers: &mut [Server]) -> Result<()> {
    let teams: Vec<_> = (0..TEAMS).map(|it| format!("team-{it}")).collect();
    try_join_all(teams.iter().map(|it| create(lab, namespace(it)))).await?;
    let spec = amounts("1", "1Gi");
    let claims = try_join_all(teams.iter().map(|it| create(lab, claim(it, "one", &spec))));
    let havoc = async {
        for (after, is_killed) in [(2, true), (8, false), (17, true), (24, false), (33, true)] {
            await_grants(lab, after).await?;
            let leader = leader(lab, servers).await?;
            leader.signal(Signal::STOP)?;
            let so_far = granted(lab).await?;
            println!("stopped the leader after {so_far} grants; killed: {is_killed}");
            if is_killed {
                leader.restart().await?;
                clear_lease_holder(lab).await?;
            } else {
                clear_lease_holder(lab).await?;
                await_grants(lab, so_far + 2).await?;
                leader.signal(Signal::CONT)?;
            }
        }
        Ok(())
    };
    tokio::try_join!(claims, havoc)?;

    eventually("all are decided", PATIENCE, async || {
        let claims = lab.get(CLAIMS).await?;
        let full = "Not enough CPU claiming 1 but 0 currently available";
        let left = items(&claims);
        ensure!(left.iter().all(|it| it["status"]["details"] == full));
        ensure!(left.len() == TEAMS - ROOM, "{} are left", left.len());
        Ok(())
    })
    .await?;
    assert_eq!(granted(lab).await?, ROOM);
    Ok(())
}

async fn a_crash_between_the_two_writes_grants_once(
    lab: &Lab,
    servers: &mut [Server],
) -> Result<()> {
    create(lab, namespace("crash")).await?;
    create(lab, claim("crash", "probe", &json!({}))).await?;
    let deletions = ("DELETE", "resourcequotaclaims");
    add_admission_policy(lab, "crash", deletions, "false", "delete quotaclaim probe").await?;
    create(lab, claim("crash", "most", &amounts("30", "1Gi"))).await?;
    await_event(lab, "most", "FailedClaim", "against the policy").await?;
    let written = get_quota(lab, "crash").await?;

    leader(lab, servers).await?.restart().await?;
    kubectl(lab, "delete validatingadmissionpolicybinding crash").await?;
    clear_lease_holder(lab).await?;
    await_quota(lab, "crash", &amounts("30", "1Gi")).await?;
    assert_eq!(get_quota(lab, "crash").await?, written);
    Ok(())
}

/// A refused write leaves behind what a frozen leader does: a reservation, and a write in doubt.
async fn a_write_that_arrives_late_takes_nobodys_room(lab: &Lab) -> Result<()> {
    let (small, rest) = (amounts("1", "1Gi"), amounts("6", "1Gi"));
    lab.apply(&json!([
        namespace("stuck"),
        namespace("next"),
        quota("stuck", &small)
    ]))
    .await?;
    let updates = ("UPDATE", "resourcequotas");
    add_admission_policy(
        lab,
        "stuck",
        updates,
        "false",
        "label quota managed-quota a=b",
    )
    .await?;
    let version = get_quota(lab, "stuck").await?["metadata"]["resourceVersion"].take();
    create(lab, claim("stuck", "doubtful", &amounts("7", "1Gi"))).await?;
    await_event(lab, "doubtful", "FailedClaim", "against the policy").await?;
    kubectl(lab, "-n stuck delete quotaclaim doubtful").await?;

    create(lab, claim("next", "early", &rest)).await?;
    await_claim(
        lab,
        "next",
        "early",
        "REJECTED Not enough CPU claiming 6 but 0",
    )
    .await?;

    kubectl(lab, "delete validatingadmissionpolicybinding stuck").await?;
    let probe = "-n stuck label quota managed-quota a=b --dry-run=server";
    eventually("it is lifted", PATIENCE, async || kubectl(lab, probe).await).await?;
    create(lab, claim("next", "later", &rest)).await?;
    await_quota(lab, "next", &rest).await?;

    let late = json!({"metadata": {"resourceVersion": version}, "spec": {"hard": {"cpu": "7"}}});
    let outcome = kubectl(
        lab,
        &format!("-n stuck patch quota managed-quota -p {late}"),
    )
    .await;
    ensure!(outcome.is_err_and(|it| it.to_string().contains("Conflict")));
    await_quota(lab, "stuck", &small).await
}
