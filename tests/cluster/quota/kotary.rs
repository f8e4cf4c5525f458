//! `install`, `doctor` and `uninstall` on a cluster that has Kotary.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, objects};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

/// No replica ever starts in this lab, so some commands fail after they have had their say.
async fn command_output(lab: &Lab, arguments: &str) -> Result<String> {
    let mut command = lab.command(PLIMSOLL);
    let output = command.args(arguments.split(' ')).output().await?;
    Ok(String::from_utf8(output.stdout)?)
}

#[tokio::test]
async fn kotary_is_warned_of_and_its_data_is_left_alone() -> Result<()> {
    let lab = Lab::start().await?;
    let kind = Kind::new("cagip.github.com/v1", "ResourceQuotaClaim");
    define(&lab, kind, "resourcequotaclaims", json!({"status": {}})).await?;
    let kotary = objects::deployment("kube-system", "kotary", 1, &objects::template("kotary"));
    lab.apply(&json!([
        kotary,
        claim("default", "mine", &amounts("1", "1Gi"))
    ]))
    .await?;
    set_config_map(&lab, "kotary-config", json!({"ratioOverCommitCPU": "-1"})).await?;
    let schema = "get crd resourcequotaclaims.cagip.github.com -o jsonpath={.spec}";
    let kotarys = kubectl(&lab, schema).await?;

    let elsewhere = "install --arg=--quota-config=kotary/kotary-config --timeout=1s";
    command_output(&lab, elsewhere).await?;
    kubectl(&lab, "-n kotary get rolebinding plimsoll:quota-config").await?;
    let installed =
        command_output(&lab, "install --controllers=*,quota --reset --timeout=1s").await?;
    ensure!(
        installed.contains("warning: Kotary still runs"),
        "{installed}"
    );
    let report = command_output(&lab, "doctor -o json").await?;
    let stop = "-n kube-system scale --replicas=0 deployment kotary";
    for expected in ["kotary-running", stop, "quota-config-invalid"] {
        ensure!(report.contains(expected), "{report}");
    }
    kubectl(&lab, stop).await?;
    let report = command_output(&lab, "doctor -o json").await?;
    ensure!(!report.contains("kotary-running"), "{report}");

    let removed = command_output(&lab, "uninstall --purge").await?;
    ensure!(removed.contains("Nothing of Plimsoll runs"), "{removed}");
    let rights = kubectl(&lab, "get roles,rolebindings -A -o name").await?;
    ensure!(!rights.contains("plimsoll"), "{rights}");
    assert_eq!(kubectl(&lab, schema).await?, kotarys);
    assert_eq!(claims_in(&lab, "default").await?.len(), 1);
    kubectl(&lab, "-n kube-system get configmap kotary-config").await?;
    Ok(())
}
