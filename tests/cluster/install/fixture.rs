//! A real node with Plimsoll's image and a tenant, and the checks that every install must pass.

use std::ffi::OsStr;

use anyhow::{Result, ensure};
use plimsoll_lab::{Credentials, Image, Lab, LabBuilder, PATIENCE, RealNode, eventually};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::*;

pub const IMAGE: &str = "plimsoll:test";
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Makes a replica ready sooner than the default does.
pub const QUICK: &str = "--metric-resolution=2s";

/// Returns what a command printed, or fails with all of its output.
pub async fn output(command: &mut Command) -> Result<String> {
    let output = command.output().await?;
    let printed = String::from_utf8(output.stdout)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{printed}{complaint}");
    Ok(printed)
}

/// Runs a program in the repository's root, with arguments that hold no spaces.
pub async fn run(lab: &Lab, program: impl AsRef<OsStr>, arguments: &str) -> Result<String> {
    let mut command = lab.command(program);
    output(command.current_dir(ROOT).args(arguments.split_whitespace())).await
}

pub async fn plimsoll(lab: &Lab, arguments: &str) -> Result<String> {
    let printed = run(lab, PLIMSOLL, arguments).await;
    printed.inspect(|it| println!("$ plimsoll {arguments}\n{it}"))
}

pub async fn ensure_refused(lab: &Lab, arguments: &str, reason: &str) -> Result<()> {
    let outcome = plimsoll(lab, arguments).await.map_err(|it| it.to_string());
    println!("$ plimsoll {arguments}\n{outcome:?}");
    ensure!(
        outcome.is_err_and(|it| it.contains(reason)),
        "no {reason:?}"
    );
    Ok(())
}

pub async fn start(builder: LabBuilder) -> Result<Lab> {
    let lab = builder.real_node().start().await?;
    let image = Image::new(IMAGE, PLIMSOLL, "/plimsoll");
    lab.real_node().load(&image).await?;
    lab.token("shop", "default").await?;
    kubectl(
        &lab,
        "create rolebinding viewer -n shop --clusterrole=view --serviceaccount=shop:viewer",
    )
    .await?;
    let container = json!({"name": "app", "image": RealNode::BUSYBOX, "args": ["-c", "sleep inf"]});
    lab.apply(&json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
    }))
    .await?;
    Ok(lab)
}

pub async fn api_services_at(lab: &Lab, service: &str) -> Result<Vec<Value>> {
    let all = lab
        .get("/apis/apiregistration.k8s.io/v1/apiservices")
        .await?;
    let is_at = |it: &&Value| it["spec"]["service"]["name"] == service;
    Ok(items(&all).iter().filter(is_at).cloned().collect())
}

pub async fn replicas(lab: &Lab) -> Result<Vec<Value>> {
    let path = "/api/v1/pods?labelSelector=app.kubernetes.io/name%3Dplimsoll";
    Ok(items(&lab.get(path).await?).to_vec())
}

/// It serves, and `doctor` is content.
pub async fn await_working(lab: &Lab) -> Result<()> {
    await_serving(lab).await?;
    let doctor = async || plimsoll(lab, "doctor").await.map(drop);
    eventually("doctor finds no fault", PATIENCE, doctor).await
}

/// `kubectl top` works, also with only `view`, over verified TLS, and nothing has restarted.
pub async fn await_serving(lab: &Lab) -> Result<()> {
    let token = lab.token("shop", "viewer").await?;
    let viewer = lab.kubeconfig_for("viewer", Credentials::Token(&token))?;
    let top = format!("--kubeconfig={} top pods", viewer.display());
    eventually("kubectl top works", PATIENCE, async || {
        kubectl(lab, "top node lab").await?;
        kubectl(lab, &format!("{top} -n shop web")).await?;
        kubectl(lab, "get nodetargets lab").await
    })
    .await?;
    let elsewhere = kubectl(lab, &format!("{top} -n kube-system")).await;
    ensure!(elsewhere.is_err_and(|it| it.to_string().contains("Forbidden")));

    let registered = api_services_at(lab, "plimsoll").await?;
    ensure!(!registered.is_empty());
    for spec in registered.iter().map(|it| &it["spec"]) {
        let is_verified = spec["caBundle"].is_string() && spec["insecureSkipTLSVerify"].is_null();
        ensure!(is_verified, "{spec}");
    }
    for status in replicas(lab).await?.iter().map(|it| &it["status"]) {
        let restarts = status["containerStatuses"][0]["restartCount"].as_u64();
        ensure!(restarts.unwrap_or(0) == 0, "{status}");
    }
    Ok(())
}

/// No APIService or right is left, Plimsoll's namespace is, and others can still be deleted.
pub async fn ensure_removed(lab: &Lab, namespace: &str) -> Result<()> {
    let kinds = "apiservices,clusterroles,clusterrolebindings,roles,rolebindings,\
        serviceaccounts,secrets,services,deployments,poddisruptionbudgets,daemonsets,\
        validatingadmissionpolicies,validatingadmissionpolicybindings";
    let left = kubectl(lab, &format!("get {kinds} -A -o name")).await?;
    // The API server registers this one itself, for as long as the CRD is kept.
    let is_ours = |it: &&str| it.contains("plimsoll") && !it.ends_with("/v1.plimsoll.dev");
    let left: Vec<_> = left.lines().filter(is_ours).collect();
    ensure!(left.is_empty(), "{left:?}");
    ensure!(api_services_at(lab, "plimsoll").await?.is_empty());

    let home = lab.get(&format!("/api/v1/namespaces/{namespace}")).await?;
    ensure!(home["status"]["phase"] == "Active");
    kubectl(lab, "create namespace passing").await?;
    kubectl(lab, "delete namespace passing --timeout=2m").await?;
    Ok(())
}
