//! The CRD and the controllers' roles, as `doctor` and `uninstall` see them.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};

use super::fixture::*;
use crate::support::*;

#[tokio::test]
async fn doctor_knows_the_roles_and_uninstall_keeps_the_crd() -> Result<()> {
    let lab = Lab::start().await?;
    let yaml = run(
        &lab,
        PLIMSOLL,
        "manifests --proportional-target deployment/dns",
    )
    .await?;
    lab.kubectl_with_input(["apply", "-f-"], &yaml).await?;
    // No replica ever starts in this lab, so doctor always has some fault to report.
    let report = async || {
        let outcome = run(&lab, PLIMSOLL, "doctor -o json").await;
        outcome.unwrap_or_else(|error| error.to_string())
    };
    let healthy = report().await;
    ensure!(!healthy.contains("rbac-missing"), "{healthy}");

    let bindings = "clusterrolebinding/plimsoll:autoscaler rolebinding/plimsoll:proportional";
    kubectl(&lab, &format!("delete -n kube-system {bindings}")).await?;
    eventually("doctor names the missing rights", PATIENCE, async || {
        let report = report().await;
        let named = ["rbac-missing", "*/scale", "plimsoll:proportional"];
        ensure!(named.iter().all(|it| report.contains(it)), "{report}");
        Ok(())
    })
    .await?;

    let crd = "get crd autoscalers.plimsoll.dev";
    kubectl(
        &lab,
        "create configmap -n kube-system plimsoll-nodes-status",
    )
    .await?;
    plimsoll(&lab, "uninstall").await?;
    kubectl(&lab, crd).await?;
    let roles = kubectl(&lab, "get roles,clusterroles,configmaps -A -o name").await?;
    ensure!(!roles.contains("plimsoll"), "{roles}");
    plimsoll(&lab, "uninstall --purge").await?;
    eventually("the CRD is gone", PATIENCE, async || {
        ensure!(kubectl(&lab, "get crds -o name").await?.is_empty());
        Ok(())
    })
    .await
}
