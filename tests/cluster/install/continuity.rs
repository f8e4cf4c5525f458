//! Changes to a running install lose no query, and answer none with an empty list.

use std::{fs, net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{
    Authority, Certificate, Https, Identity, Lab, PATIENCE, Pki, Program, Server, eventually,
};
use serde_json::{Value, json};

use super::{fixture::*, traffic::Traffic};
use crate::support::*;

const BETA: &str = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io";

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn a_take_over_a_restart_and_the_way_back_lose_nothing() -> Result<()> {
    let lab = start(Lab::builder()).await?;
    let other = lab.server(PLIMSOLL).start().await?;
    other.register(&["metrics.k8s.io/v1beta1"]).await?;
    let injector = "cert-manager.io/inject-ca-from=kube-system/other";
    let annotate = format!("annotate apiservice v1beta1.metrics.k8s.io {injector}");
    kubectl(&lab, &annotate).await?;
    let original = lab.get(BETA).await?;
    eventually("the other provider answers", PATIENCE, async || {
        kubectl(&lab, "top node lab").await?;
        kubectl(&lab, "top pod -n shop web").await
    })
    .await?;
    let traffic = Traffic::start(&lab).await?;

    plimsoll(&lab, &format!("install --image {IMAGE} --take-over")).await?;
    let taken = lab.get(BETA).await?;
    ensure!(taken["spec"]["service"]["name"] == "plimsoll");
    ensure!(taken["metadata"]["annotations"]["cert-manager.io/inject-ca-from"].is_null());
    await_working(&lab).await?;
    traffic.ensure_unharmed_by("the take-over").await?;

    kubectl(&lab, "rollout restart deployment/plimsoll -n kube-system").await?;
    plimsoll(&lab, &format!("install --image {IMAGE}")).await?;
    eventually("the old replicas are gone", PATIENCE, async || {
        ensure!(replicas(&lab).await?.len() == 2);
        Ok(())
    })
    .await?;
    traffic.ensure_unharmed_by("the rolling restart").await?;

    plimsoll(&lab, "uninstall").await?;
    traffic.ensure_unharmed_by("the way back").await?;
    let restored = lab.get(BETA).await?;
    assert_eq!(restored["spec"], original["spec"]);
    let annotations = |object: &Value| object["metadata"]["annotations"].clone();
    assert_eq!(annotations(&restored), annotations(&original));
    ensure_removed(&lab, "kube-system").await
}

/// The steps of `docs/migrations/from-metrics-server.md`.
#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn a_move_from_one_helm_release_to_another_loses_nothing() -> Result<()> {
    let (lab, program) = (start(Lab::builder()).await?, Program::Helm.locate().await?);
    let helm = async |words: &str| run(&lab, &program, &format!("-n kube-system {words}")).await;
    let other = lab.server(PLIMSOLL).start().await?;
    let old_chart = chart_for(&lab, &other).await?;
    let old_release = format!("metrics-server {}", old_chart.display());
    helm(&format!("install {old_release}")).await?;
    eventually("the other provider answers", PATIENCE, async || {
        kubectl(&lab, "top node lab").await?;
        kubectl(&lab, "top pod -n shop web").await
    })
    .await?;
    let traffic = Traffic::start(&lab).await?;

    let values = format!("image.tag=test,replicas=1,args={{{QUICK}}},apiService.create=false");
    helm(&format!("install plimsoll ./deploy --set {values}")).await?;
    let annotate = "annotate apiservice v1beta1.metrics.k8s.io helm.sh/resource-policy";
    kubectl(&lab, &format!("{annotate}=keep")).await?;
    helm(&format!(
        "upgrade {old_release} --reuse-values --set apiService.create=false"
    ))
    .await?;
    kubectl(&lab, &format!("{annotate}-")).await?;
    traffic
        .ensure_unharmed_by("leaving the old release")
        .await?;

    let printed = plimsoll(&lab, "take-over").await?;
    ensure!(printed.contains(r#"came from the Helm release "metrics-server""#));
    helm("upgrade plimsoll ./deploy --reuse-values --set apiService.create=true").await?;
    helm("uninstall metrics-server").await?;
    drop(other);
    await_serving(&lab).await?;
    traffic.ensure_unharmed_by("the take-over").await?;

    // The take-over must own no field that the next version of the chart changes.
    let dir = lab.dir().display();
    helm(&format!("package ./deploy --version 99.0.0 -d {dir}")).await?;
    let next_chart = format!("{dir}/plimsoll-99.0.0.tgz");
    helm(&format!("upgrade plimsoll {next_chart} --reuse-values")).await?;

    helm("uninstall plimsoll").await?;
    ensure!(api_services_at(&lab, "plimsoll").await?.is_empty());
    Ok(())
}

/// A chart that has the APIService as metrics-server's has it, for a server that is not in a pod.
async fn chart_for(lab: &Lab, server: &Server) -> Result<PathBuf> {
    server.register(&["metrics.k8s.io/v1beta1"]).await?;
    let mut object = lab.get(BETA).await?;
    kubectl(lab, "delete apiservice v1beta1.metrics.k8s.io").await?;
    let labels = json!({"app.kubernetes.io/name": "metrics-server"});
    object["metadata"] = json!({"name": object["metadata"]["name"], "labels": labels});
    object["status"] = json!({});

    let chart = lab.dir().join("metrics-server");
    fs::create_dir_all(chart.join("templates"))?;
    let description = "{apiVersion: v2, name: metrics-server, version: 1.0.0}";
    fs::write(chart.join("Chart.yaml"), description)?;
    fs::write(chart.join("values.yaml"), "apiService: {create: true}")?;
    let template = [
        "{{ if .Values.apiService.create }}",
        &object.to_string(),
        "{{ end }}",
    ];
    fs::write(chart.join("templates/apiservice.yaml"), template.join("\n"))?;
    Ok(chart)
}

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn rotating_its_own_ca_or_the_front_proxys_loses_nothing() -> Result<()> {
    let log_reloads = "--vmodule=dynamic_serving_content=2";
    let lab = start(Lab::builder().flag(Program::ApiServer, log_reloads)).await?;
    plimsoll(&lab, &format!("install --image {IMAGE} --arg {QUICK}")).await?;
    await_working(&lab).await?;
    let traffic = Traffic::start(&lab).await?;

    rotate_certificate(&lab).await?;
    traffic.ensure_unharmed_by("the new certificate").await?;

    let (old, new) = (&lab.pki().front_proxy, Authority::new("new proxies")?);
    let aggregator = Certificate::client(Pki::AGGREGATOR_NAME).signed_by(&new)?;
    lab.trust_front_proxies_of(&[old, &new])?;
    await_status_for_proxy(&lab, &aggregator, 200).await?;
    switch_aggregator(&lab, &aggregator).await?;
    traffic.ensure_unharmed_by("the new front proxy").await?;

    lab.trust_front_proxies_of(&[&new])?;
    // The API server only adds to what it has published, so withdrawing a CA takes an edit.
    let patch = json!({"data": {"requestheader-client-ca-file": new.pem()}}).to_string();
    let edit = "patch configmap extension-apiserver-authentication -n kube-system -p";
    eventually("the old CA is withdrawn", PATIENCE, async || {
        lab.kubectl(edit.split(' ').chain([patch.as_str()])).await?;
        ensure_status_for_proxy(&lab, &lab.pki().aggregator, 401).await
    })
    .await?;
    traffic.ensure_unharmed_by("the old CA's removal").await
}

async fn rotate_certificate(lab: &Lab) -> Result<()> {
    let path = "/api/v1/namespaces/kube-system/secrets/plimsoll-tls";
    let before = lab.get(path).await?["data"].take();
    let rotate = "annotate secret plimsoll-tls -n kube-system plimsoll.dev/rotate=now";
    kubectl(lab, rotate).await?;
    eventually("only the new CA is left", PATIENCE * 2, async || {
        let now = lab.get(path).await?["data"].take();
        ensure!(now["ca.crt"] != before["ca.crt"] && now["tls.crt"] != before["tls.crt"]);
        ensure!(now["next-ca.crt"].is_null() && now["previous-ca.crt"].is_null());
        ensure!(lab.get(BETA).await?["spec"]["caBundle"] == now["ca.crt"]);
        Ok(())
    })
    .await
}

async fn switch_aggregator(lab: &Lab, identity: &Identity) -> Result<()> {
    let reloads = || -> Result<usize> {
        let log = fs::read_to_string(lab.dir().join("kube-apiserver.log"))?;
        let is_reload = |it: &&str| it.contains("Loaded a new") && it.contains("aggregator");
        Ok(log.lines().filter(is_reload).count())
    };
    let before = reloads()?;
    lab.set_aggregator_identity(identity)?;
    eventually("the aggregator reloads", PATIENCE, async || {
        ensure!(reloads()? > before);
        Ok(())
    })
    .await
}

async fn await_status_for_proxy(lab: &Lab, proxy: &Identity, status: u16) -> Result<()> {
    let verdict = async || ensure_status_for_proxy(lab, proxy, status).await;
    eventually("every replica follows", PATIENCE, verdict).await
}

/// Asks each replica directly, as an aggregator with this certificate would.
async fn ensure_status_for_proxy(lab: &Lab, proxy: &Identity, status: u16) -> Result<()> {
    for pod in replicas(lab).await? {
        let ip = pod["status"]["podIP"].as_str().context("no IP")?.parse()?;
        let address = lab.real_node().reach(SocketAddr::new(ip, 10250)).await?;
        let client = Https::to(address)
            .identity(proxy)
            .header("x-remote-user", "root")
            .header("x-remote-group", "system:masters");
        let reply = client.get(&format!("{METRICS}/nodes")).await?;
        ensure!(reply.status == status, "{}", reply.text());
    }
    Ok(())
}
