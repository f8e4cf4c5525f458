//! Each way of installing leads to a working `kubectl top`, and can be undone.

use std::env;

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, Program, eventually};

use super::fixture::*;
use crate::support::*;

const MAKE_CA: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own";

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn applying_the_manifests_is_all_it_takes() -> Result<()> {
    let lab = start(Lab::builder()).await?;
    let yaml = run(&lab, PLIMSOLL, &format!("manifests --image {IMAGE}")).await?;
    lab.kubectl_with_input(["apply", "-f-"], &yaml).await?;
    await_working(&lab).await?;

    // What the server has written since is no drift, and a second apply leaves it alone.
    let written = "get secret/plimsoll-tls deployment/plimsoll -n kube-system \
        -o jsonpath={..data}{..generation}";
    let before = kubectl(&lab, written).await?;
    let registered = api_services_at(&lab, "plimsoll").await?;
    lab.kubectl_with_input(["apply", "-f-"], &yaml).await?;
    ensure!(kubectl(&lab, written).await? == before);
    for (now, then) in (api_services_at(&lab, "plimsoll").await?.iter()).zip(&registered) {
        ensure!(now["spec"] == then["spec"]);
    }
    await_working(&lab).await?;

    lab.kubectl_with_input(["delete", "-f-"], &yaml).await?;
    ensure_removed(&lab, "kube-system").await
}

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn the_chart_installs_under_the_restricted_policy_and_takes_an_own_ca() -> Result<()> {
    let (lab, helm) = (start(Lab::builder()).await?, Program::Helm.locate().await?);
    kubectl(&lab, "create namespace ops").await?;
    let restrict = "label namespace ops pod-security.kubernetes.io/enforce=restricted";
    kubectl(&lab, restrict).await?;
    let release = format!("plimsoll ./deploy -n ops --set image.tag=test,extraArgs={{{QUICK}}}");
    run(&lab, &helm, &format!("install {release}")).await?;
    await_working(&lab).await?;
    ensure_refused(&lab, "uninstall -n ops", "Helm manages").await?;

    let ca = format!("{0}/own.crt {0}/own.key", lab.dir().display());
    let files = ca.replace(' ', " -keyout ");
    run(&lab, "openssl", &format!("{MAKE_CA} -out {files}")).await?;
    let own = "--set tls.existingSecret=plimsoll-serving";
    run(&lab, &helm, &format!("upgrade {release} {own}")).await?;
    let programs = lab.program(Program::Kubectl).with_file_name("");
    let path = format!("{}:{}", programs.display(), env::var("PATH")?);
    let mut issue = lab.command(format!("{ROOT}/certs/own-ca/issue.sh"));
    output(issue.env("PATH", path).args(ca.split(' ')).arg("ops")).await?;
    kubectl(&lab, "rollout status deploy/plimsoll -n ops --timeout=3m").await?;
    await_working(&lab).await?;
    let secret = "get secret plimsoll-serving -n ops -o jsonpath={.data.ca\\.crt}";
    let registered = api_services_at(&lab, "plimsoll").await?;
    ensure!(
        registered.first().context("none")?["spec"]["caBundle"] == kubectl(&lab, secret).await?
    );

    run(&lab, &helm, "uninstall plimsoll -n ops").await?;
    // The user made this one, so it is still there.
    kubectl(&lab, "delete secret plimsoll-serving -n ops").await?;
    ensure_removed(&lab, "ops").await
}

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn install_adds_and_drops_what_its_flags_say() -> Result<()> {
    let lab = start(Lab::builder()).await?;
    let install = format!("install -n ops --image {IMAGE} --host-network --arg {QUICK}");
    // Dropping `custom` would replace the pod, for which one node's port leaves no room.
    plimsoll(&lab, &format!("{install} --apis metrics,diagnostics")).await?;
    kubectl(&lab, "top node lab").await?;
    await_working(&lab).await?;
    ensure_refused(&lab, "uninstall", "--namespace ops").await?;

    // Without the metrics API, as on GKE, the rest works on.
    plimsoll(&lab, &format!("{install} --apis diagnostics")).await?;
    kubectl(&lab, "get nodetargets lab").await?;
    ensure!(api_services_at(&lab, "plimsoll").await?.len() == 1);
    let roles = kubectl(&lab, "get clusterroles -o name").await?;
    ensure!(!roles.contains("plimsoll:metrics"));

    kubectl(&lab, "create configmap plimsoll -n ops").await?;
    plimsoll(&lab, "uninstall -n ops").await?;
    ensure_removed(&lab, "ops").await?;
    let left = "get leases,configmaps -n ops --field-selector=metadata.name=plimsoll -o name";
    ensure!(kubectl(&lab, left).await? == "configmap/plimsoll\n");
    plimsoll(&lab, "uninstall -n ops --purge").await?;
    ensure!(kubectl(&lab, left).await?.is_empty());
    Ok(())
}

/// `.ci/run` lists the results of `cargo install` in `INSTALLED_PLIMSOLL`.
#[tokio::test]
async fn the_binary_needs_nothing_beside_it() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(1).start().await?;
    let binaries = env::var_os("INSTALLED_PLIMSOLL").unwrap_or(PLIMSOLL.into());
    for binary in env::split_paths(&binaries) {
        let yaml = output(lab.command(&binary).current_dir(lab.dir()).arg("manifests")).await?;
        let check = ["apply", "--dry-run=server", "--validate=strict", "-f-"];
        let accepted = lab.kubectl_with_input(check, &yaml).await?;
        ensure!(accepted.contains("deployment.apps/plimsoll"));
        let server = lab.server(&binary).start().await?;
        await_node(&admin(&lab, &server), fleet.node(0)).await?;
        server.register(&["metrics.k8s.io/v1beta1"]).await?;
        let top = async || kubectl(&lab, "top nodes").await;
        let table = eventually("kubectl top answers", PATIENCE, top).await?;
        ensure!(table.contains(fleet.node(0).name()), "{table}");
    }
    Ok(())
}
