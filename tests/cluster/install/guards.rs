//! What `install` and `uninstall` refuse to do to another provider's API.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, ServingCertificate, eventually};
use serde_json::json;

use super::{fixture::*, traffic::Traffic};
use crate::support::*;

const BETA: &str = "apiservice v1beta1.metrics.k8s.io";

#[tokio::test]
async fn another_providers_api_is_left_alone() -> Result<()> {
    let lab = Lab::start().await?;
    let other = lab.server(PLIMSOLL).start().await?;
    other.register(&["metrics.k8s.io/v1beta1"]).await?;
    let spec = async || kubectl(&lab, &format!("get {BETA} -o jsonpath={{.spec}}")).await;
    let original = spec().await?;

    ensure_refused(&lab, "install", "pass --take-over").await?;
    let account = "get serviceaccount plimsoll -n kube-system";
    ensure!(kubectl(&lab, account).await.is_err());

    // This lab has no controllers, so no replica ever starts.
    let hasty = "install --take-over --timeout 2s";
    ensure_refused(&lab, hasty, "No APIService was changed").await?;
    ensure!(api_services_at(&lab, "plimsoll").await?.is_empty());
    plimsoll(&lab, "uninstall").await?;
    ensure!(kubectl(&lab, account).await.is_err());

    let managed = "addonmanager.kubernetes.io/mode=Reconcile";
    kubectl(&lab, &format!("label {BETA} {managed}")).await?;
    ensure_refused(&lab, hasty, "would undo a take-over").await?;
    assert_eq!(spec().await?, original);
    Ok(())
}

#[tokio::test]
async fn an_api_is_not_handed_back_to_a_provider_that_cannot_answer() -> Result<()> {
    let lab = Lab::start().await?;
    let yaml = run(&lab, PLIMSOLL, "manifests").await?;
    lab.kubectl_with_input(["apply", "-f-"], &yaml).await?;
    let service = json!({"namespace": "default", "name": "old"});
    let record = json!({"spec": {"service": service}, "annotations": {}});
    let annotate = format!("annotate --overwrite {BETA} plimsoll.dev/previous-provider");

    kubectl(&lab, &format!("{annotate}=garbled")).await?;
    ensure_refused(&lab, "uninstall", "correct or remove").await?;

    kubectl(&lab, &format!("{annotate}={record}")).await?;
    kubectl(&lab, "create service clusterip old --tcp=443").await?;
    ensure_refused(&lab, "uninstall", "default/old, which has no ready pod").await?;
    kubectl(&lab, "get apiservice v1.metrics.k8s.io").await?;

    kubectl(&lab, "delete service old").await?;
    plimsoll(&lab, "uninstall").await?;
    ensure!(kubectl(&lab, &format!("get {BETA}")).await.is_err());
    Ok(())
}

#[tokio::test]
async fn an_install_that_names_no_image_keeps_the_users_own() -> Result<()> {
    let lab = Lab::start().await?;
    let default = concat!("plimsoll:", env!("CARGO_PKG_VERSION"));
    for (flags, image) in [
        ("--image team/plimsoll:a", "team/plimsoll:a"),
        ("", "team/plimsoll:a"),
        ("--reset", default),
        ("--image plimsoll:older", "plimsoll:older"),
        ("", default),
    ] {
        // This lab has no controllers, so no replica ever starts.
        let install = format!("install --timeout 1ms {flags}");
        ensure_refused(&lab, &install, "No APIService was changed").await?;
        let get = "get deployment plimsoll -n kube-system -o jsonpath={..image}";
        assert_eq!(kubectl(&lab, get).await?, image, "{flags}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn a_plimsoll_that_cannot_read_the_kubelets_takes_nothing_over() -> Result<()> {
    let lab = start(Lab::builder()).await?;
    let self_signed = ServingCertificate::SelfSigned;
    lab.real_node().restart_kubelet(self_signed).await?;
    let other = lab.server(PLIMSOLL).flag("--kubelet-insecure-tls");
    let other = other.start().await?;
    other.register(&["metrics.k8s.io/v1beta1"]).await?;
    let top = async || kubectl(&lab, "top pod -n shop web").await;
    eventually("the other provider answers", PATIENCE, top).await?;
    let traffic = Traffic::start(&lab).await?;

    let install = format!("install --image {IMAGE} --take-over --arg {QUICK}");
    ensure_refused(&lab, &install, "no node has metrics").await?;
    let registered = api_services_at(&lab, "plimsoll").await?;
    let serves_metrics = |it: &serde_json::Value| it["spec"]["group"] == "metrics.k8s.io";
    ensure!(!registered.iter().any(serves_metrics));
    traffic.ensure_unharmed_by("the failed take-over").await
}
