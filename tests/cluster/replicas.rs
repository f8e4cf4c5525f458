//! Two replicas: one leader, one certificate.

use anyhow::{Context, Result, ensure};
use k8s_openapi::{
    api::core::v1::Secret, kube_aggregator::pkg::apis::apiregistration::v1::APIService,
};
use kube::Api;
use plimsoll_lab::{Lab, PATIENCE, Signal, eventually};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_frozen_leader_is_replaced_and_knows_it_when_it_wakes() -> Result<()> {
    let lab = Lab::start().await?;
    grant_cluster_admin(&lab).await?;
    let first = lab.server(PLIMSOLL).start().await?;
    await_gauge(&lab, &first, "plimsoll_leader", "1").await?;
    let second = lab.server(PLIMSOLL).start().await?;
    assert_eq!(own_metric(&lab, &second, "plimsoll_leader").await?, "0");

    first.signal(Signal::STOP)?;
    await_gauge(&lab, &second, "plimsoll_leader", "1").await?;
    first.signal(Signal::CONT)?;
    assert_eq!(own_metric(&lab, &first, "plimsoll_leader").await?, "0");

    first.signal(Signal::TERM)?;
    first.exited().await?;
    let holder = "get lease plimsoll -n kube-system -o jsonpath={.spec.holderIdentity}";
    assert_ne!(
        kubectl(&lab, holder).await?,
        "",
        "only the leader may give the Lease up"
    );
    second.signal(Signal::TERM)?;
    second.exited().await?;
    assert_eq!(kubectl(&lab, holder).await?, "");
    Ok(())
}

#[tokio::test]
async fn a_leader_that_cannot_renew_steps_down_and_goes_on_serving() -> Result<()> {
    let lab = Lab::start().await?;
    grant_cluster_admin(&lab).await?;
    let server = lab.server(PLIMSOLL).start().await?;
    let drain = |mode| format!(r#"plimsoll_controller_mode{{controller="drain",mode="{mode}"}}"#);
    await_gauge(&lab, &server, &drain("on"), "1").await?;
    kubectl(
        &lab,
        "create configmap plimsoll -n kube-system --from-literal drain=dry-run",
    )
    .await?;
    await_gauge(&lab, &server, &drain("dry-run"), "1").await?;
    await_gauge(&lab, &server, "plimsoll_leader", "1").await?;

    kubectl(&lab, "delete clusterrolebinding empowered").await?;
    await_gauge(&lab, &server, "plimsoll_leader", "0").await?;
    await_status(&admin(&lab, &server), &format!("{METRICS}/nodes"), 200).await
}

fn api_service(version: &str, service: &str) -> Value {
    json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": format!("{version}.metrics.k8s.io")},
        "spec": {
            "group": "metrics.k8s.io",
            "version": version,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": true,
            "service": {"namespace": "kube-system", "name": service},
        },
    })
}

#[tokio::test]
async fn replicas_agree_on_a_certificate_and_restore_what_is_dropped() -> Result<()> {
    let lab = Lab::start().await?;
    grant_cluster_admin(&lab).await?;
    lab.apply(&json!([
        api_service("v1", "plimsoll"),
        api_service("v1beta1", "someone-else")
    ]))
    .await?;
    let replica = || lab.server(PLIMSOLL).flag("--tls-secret=tls").spawn();
    let (first, second) = (replica().await?, replica().await?);
    await_log(&first, "the certificate Secret is missing").await?;
    assert!(
        first
            .https()
            .get("/readyz")
            .await?
            .text()
            .contains("[-]certificate-loaded")
    );

    kubectl(&lab, "create secret generic tls -n kube-system").await?;
    tokio::try_join!(first.ready(), second.ready())?;
    let certificate = first.https().connect().await?.peer_certificate().clone();
    assert_eq!(
        second.https().connect().await?.peer_certificate(),
        &certificate
    );

    let secrets = Api::<Secret>::namespaced(lab.client(), "kube-system");
    let registrations = Api::<APIService>::all(lab.client());
    let stored = secrets.get("tls").await?.data.context("no data")?;
    let await_restored = || {
        eventually(
            "the Secret and caBundle are as at first",
            PATIENCE,
            async || {
                let spec = registrations
                    .get("v1.metrics.k8s.io")
                    .await?
                    .spec
                    .context("no spec")?;
                ensure!(
                    spec.ca_bundle.as_ref() == stored.get("ca.crt")
                        && spec.insecure_skip_tls_verify.is_none()
                );
                ensure!(secrets.get("tls").await?.data.as_ref() == Some(&stored));
                Ok(())
            },
        )
    };
    await_restored().await?;
    kubectl(
        &lab,
        r#"patch apiservice v1.metrics.k8s.io -p {"spec":{"caBundle":null}}"#,
    )
    .await?;
    kubectl(&lab, r#"patch secret tls -n kube-system -p {"data":null}"#).await?;
    await_restored().await?;
    let foreign = registrations
        .get("v1beta1.metrics.k8s.io")
        .await?
        .spec
        .context("no spec")?;
    assert_eq!(
        (foreign.ca_bundle, foreign.insecure_skip_tls_verify),
        (None, Some(true))
    );

    kubectl(
        &lab,
        r#"patch secret tls -n kube-system -p {"stringData":{"tls.key":"mine"}}"#,
    )
    .await?;
    await_log(&first, "holds data that Plimsoll did not write").await?;
    assert_eq!(
        secrets.get("tls").await?.data.context("no data")?["tls.key"].0,
        b"mine"
    );
    assert_eq!(
        first.https().connect().await?.peer_certificate(),
        &certificate
    );
    Ok(())
}
