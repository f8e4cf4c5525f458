//! A Helm install is repaired with Helm.

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Lab, Program};
use serde_json::Value;

use super::{Fixture, NAMESPACE, check, doctor};
use crate::support::*;

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn fixes_are_helm_commands_and_what_is_off_says_so() -> Result<()> {
    let clinic = Fixture::empty(Lab::builder()).await?;
    let environment = format!(
        r#"helm() {{ '{}' "$@"; }}; CHART='{}/deploy' REPOSITORY=lab.local/plimsoll TAG=1"#,
        Program::Helm.locate().await?.display(),
        env!("CARGO_MANIFEST_DIR"),
    );
    let shell = async |script: &str| clinic.shell(&format!("{environment}\n{script}")).await;
    let cure = async |id: &str, finding: Value| {
        let command = finding["fixes"][0]["command"].as_str().context("no fix")?;
        ensure!(command.starts_with("helm "), "{finding}");
        shell(command).await?;
        clinic.await_absence(id).await
    };

    // Nothing listens there, so the pull fails at once.
    shell(&format!(
        r#"helm install prod "$CHART" -n {NAMESPACE} --create-namespace --set replicas=1 \
            --set image.repository=127.0.0.1:1/absent --set 'controllers={{drain}}' \
            --set 'extraArgs={{--metric-resolution=2s,--shutdown-delay-duration=0s}}'"#
    ))
    .await?;
    let id = "image-pull-failed";
    cure(id, clinic.await_only(id).await?).await?;
    clinic.await_no_findings().await?;

    let (_, report) = doctor(&clinic.lab, &[]).await?;
    assert_eq!(check(&report, "drain")?["status"], "ok");
    for name in [
        "autoscalers",
        "proportional",
        "quota",
        "affinity",
        "node-groups",
        "agent",
    ] {
        assert_eq!(check(&report, name)?["status"], "off", "{name}");
    }
    let text = clinic.lab.command(PLIMSOLL).arg("doctor").output().await?;
    let text = String::from_utf8(text.stdout)?;
    ensure!(
        text.contains("node-groups   off: it is not in --controllers"),
        "{text}"
    );

    for (damage, id) in [
        (
            "delete apiservice v1.quota.plimsoll.dev",
            "apiservice-missing",
        ),
        ("delete clusterrolebinding plimsoll:drain", "rbac-missing"),
    ] {
        clinic.kubectl(damage).await?;
        cure(id, clinic.await_finding(id).await?).await?;
    }
    let autoscaler = plimsoll_lab::objects::autoscaler("default", "web", &[]);
    clinic.lab.apply(&autoscaler).await?;
    let id = "autoscaler-controller-off";
    cure(id, clinic.await_finding(id).await?).await?;
    clinic
        .await_finding("autoscaler-target-missing")
        .await
        .map(drop)
}
