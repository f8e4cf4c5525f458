//! Why is there no value? The API says, and so does `doctor`.

use std::fmt::Write as _;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{Demand, PATIENCE, PodPage, eventually, objects};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

#[tokio::test]
async fn the_api_and_doctor_say_why_there_is_no_value() -> Result<()> {
    let stage = Fixture::start().await?;
    concurrently![
        each_reason_has_its_words(&stage),
        a_rate_warms_up(&stage),
        an_unused_name_a_wrong_port_and_a_wrong_name_differ(&stage),
    ]?;
    in_order![doctor_asks_as_each_hpa_would(&stage)]
}

async fn each_reason_has_its_words(stage: &Fixture) -> Result<()> {
    let mut crowded = String::new();
    (0..=20_000).try_for_each(|id| writeln!(crowded, r#"queue{{id="{id}"}} 1"#))?;
    let _servers = [
        stage
            .serve("why", "idle", PodPage::under(Demand::new(f64::NAN, 0.0)))
            .await?,
        stage
            .serve("why", "moved", PodPage::text("").at("/elsewhere"))
            .await?,
        stage
            .serve("why", "crowded", PodPage::text(crowded))
            .await?,
    ];
    stage.run(pod("why", "plain")).await?;
    stage
        .run(
            stage
                .annotated("why", "mistyped")
                .annotation("prometheus.io/port", "80,81"),
        )
        .await?;
    let gone = stage.serve("why", "gone", PodPage::text("queue 1")).await?;
    stage
        .await_values("why/pods/gone/queue", &[("gone", 1.0)])
        .await?;
    gone.close().await;

    let cases = [
        ("plain/queue", "no annotation: set prometheus.io/scrape"),
        ("mistyped/queue", "the port must be one number"),
        ("gone/queue", "the connection was refused"),
        ("moved/queue", "404 Not Found"),
        (
            "crowded/queue",
            "over a limit: more than 20000 requested series",
        ),
        (
            "idle/http_reqests",
            "no such series; the nearest names are http_requests,",
        ),
        (
            "idle/http_requests_total",
            "the nearest names are http_requests,",
        ),
        (
            "idle/http_requests?metricLabelSelector=method%3DPUT",
            "matches the metric's selector",
        ),
        ("idle/queue_length", "NaN or infinite"),
        ("absent/queue", "there is no such Pod"),
        (
            "*/queue?labelSelector=app%3Dnone",
            "the selector matches no Pod",
        ),
    ];
    let ask = async |(path, reason)| {
        stage
            .await_reason(&format!("why/pods/{path}"), reason)
            .await
    };
    try_join_all(cases.map(ask)).await.map(drop)
}

async fn an_unused_name_a_wrong_port_and_a_wrong_name_differ(stage: &Fixture) -> Result<()> {
    let page = PodPage::text("# TYPE orders_total counter\nhits_total{code=\"200\"} 1");
    let _unused = stage.serve("causes", "unused", page).await?;
    let html = PodPage::text("<!doctype html>\n<title>Shop</title>");
    let _site = stage.serve("causes", "site", html).await?;
    stage.run(stage.annotated("causes", "closed")).await?;

    let cases = [
        (
            "unused/orders",
            "NoSeriesYet",
            "the name is right, but it has no series yet",
        ),
        (
            "unused/hits?metricLabelSelector=code%3D429",
            "NoMatchingSeries",
            "has been counted yet",
        ),
        (
            "unused/ordrs",
            "NoSuchSeries",
            "the nearest names are orders,",
        ),
        (
            "closed/orders",
            "ScrapeFailed",
            "refused (configured by the pod's annotations;",
        ),
        ("site/orders", "ScrapeFailed", "its reply holds no metrics"),
    ];
    let ask = async |(path, reason, words): (&str, &str, &str)| {
        let path = format!("causes/pods/{path}");
        stage.await_reason(&path, words).await?;
        let status = stage.client().get(&in_namespaces(&path)).await?.json()?;
        ensure!(
            status["details"]["causes"][0]["reason"] == reason,
            "{status}"
        );
        Ok(())
    };
    try_join_all(cases.map(ask)).await?;
    let page = &stage.pages("causes", "unused").await?[0];
    ensure!(
        page["metrics"] == json!(["hits"]) && page["metricsWithoutSeries"] == json!(["orders"]),
        "{page}"
    );
    Ok(())
}

async fn a_rate_warms_up(stage: &Fixture) -> Result<()> {
    let server = stage.serve("warming", "a", PodPage::text("")).await?;
    // Each scrape finds another series, so none ever has two samples.
    let churn = async {
        loop {
            server.set_page(PodPage::text(format!(
                r#"jobs_total{{run="{}"}} 1"#,
                server.scrapes()
            )));
            await_pod_scrapes(&server, 1).await?;
        }
    };
    tokio::select! {
        outcome = stage.await_reason("warming/pods/a/jobs", "still warming up") => outcome,
        failure = churn => failure,
    }
}

async fn doctor_asks_as_each_hpa_would(stage: &Fixture) -> Result<()> {
    let _web = stage
        .serve("shop", "web", PodPage::under(Demand::new(1.0, 10.0)))
        .await?;
    let mut unmatched = objects::pods_metric("queue_length", 1);
    unmatched["pods"]["metric"]["selector"] = json!({"matchLabels": {"queue": "mail"}});
    let metrics = [
        objects::pods_metric("http_requests", 1),
        objects::service_metric("web", "queue_length", 1),
        objects::pods_metric("http_reqests", 1),
        unmatched,
        objects::service_metric("absent", "queue_length", 1),
    ];
    let deployment =
        |app, replicas| objects::deployment("shop", app, replicas, &objects::template(app));
    stage
        .lab
        .apply(&json!([
            deployment("web", 1),
            objects::service("shop", "web", 8080),
            objects::hpa("shop", "web", &metrics),
            deployment("paused", 0),
            objects::hpa("shop", "paused", &metrics),
            objects::hpa("shop", "orphan", &metrics[..1]),
        ]))
        .await?;
    let expected = [
        ("shop/orphan", "hpa-target-missing", "\"orphan\" not found"),
        (
            "shop/web",
            "hpa-metric-no-value",
            "the nearest names are http_requests,",
        ),
        (
            "shop/web",
            "hpa-metric-no-value",
            "matches the metric's selector",
        ),
        (
            "shop/web",
            "hpa-metric-no-value",
            "there is no such Service",
        ),
    ];
    eventually("doctor gives each reason", PATIENCE, async || {
        let findings = findings(stage).await?;
        ensure!(findings.len() == expected.len(), "{findings:#?}");
        for (finding, (hpa, id, reason)) in findings.iter().zip(expected) {
            let has_reason = finding["evidence"]
                .as_str()
                .is_some_and(|it| it.contains(reason));
            ensure!(
                has_reason && finding["id"] == id && finding["objects"] == json!([hpa]),
                "{finding}"
            );
        }
        println!("{}", json!(findings));
        Ok(())
    })
    .await?;

    kubectl(
        &stage.lab,
        "delete apiservice v1beta1.custom.metrics.k8s.io v1beta2.custom.metrics.k8s.io",
    )
    .await?;
    let findings = findings(stage).await?;
    ensure!(
        findings.len() == 1 && findings[0]["id"] == "custom-api-missing",
        "{findings:?}"
    );
    Ok(())
}

async fn findings(stage: &Fixture) -> Result<Vec<Value>> {
    let output = stage
        .lab
        .command(PLIMSOLL)
        .args(["doctor", "-o=json"])
        .output()
        .await?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let mut checks = report["checks"].as_array().into_iter().flatten();
    let check = checks
        .find(|it| it["name"] == "hpas")
        .context("no such check")?;
    ensure!(check["status"] == "fault", "{check}");
    Ok(serde_json::from_value(check["findings"].clone())?)
}
