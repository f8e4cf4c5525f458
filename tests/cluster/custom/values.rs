//! A name leads to the right series, each series counts once, and no events is a measurement.

use anyhow::{Result, ensure};
use futures::FutureExt;
use plimsoll_lab::{Demand, PodPage, PodServer, Port, objects};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

#[tokio::test]
async fn values_are_neither_wrong_nor_needlessly_missing() -> Result<()> {
    let stage = Fixture::start().await?;
    let second_port = Port::reserve()?;
    let (stage, port) = (&stage, second_port.number());
    concurrently![
        a_name_on_the_page_beats_a_derived_one(stage),
        a_name_on_one_page_beats_one_derived_from_another(stage, port),
        a_gauge_may_end_in_total(stage),
        quantiles_are_not_added_up(stage),
        a_gauge_on_two_pages_counts_once(stage, port),
        a_counter_on_two_pages_counts_once(stage, port),
        a_dead_page_hides_nothing_that_it_never_gave(stage, port),
        an_unrelated_dead_pod_does_not_hold_a_namespace_back(stage),
        a_counter_that_has_not_fired_is_zero(stage),
        no_observations_are_zero(stage),
        a_series_that_vanishes_is_not_zero(stage),
        a_sidecar_does_not_stand_in_for_a_dead_page(stage, port),
    ]
}

/// Annotates a Service that selects the namespace's pods.
async fn name_port_by_service(stage: &Fixture, namespace: &str, port: u16) -> Result<()> {
    let mut service = objects::service(namespace, "web", port);
    service["metadata"]["annotations"] =
        json!({"prometheus.io/scrape": "true", "prometheus.io/port": port.to_string()});
    stage.lab.apply(&service).await
}

/// Runs the pod `a`. Its own annotations name the first page, and a Service's the second.
async fn serve_two_pages(
    stage: &Fixture,
    namespace: &str,
    port: u16,
    [first, second]: [PodPage; 2],
) -> Result<[PodServer; 2]> {
    let first = stage.serve(namespace, "a", first).await?;
    let second = PodServer::http((first.address().ip(), port).into(), second).await?;
    name_port_by_service(stage, namespace, port).await?;
    Ok([first, second])
}

async fn await_value(stage: &Fixture, namespace: &str, metric: &str, value: f64) -> Result<()> {
    let path = format!("{namespace}/pods/a/{metric}");
    stage.await_values(&path, &[("a", value)]).await.map(drop)
}

async fn a_name_on_the_page_beats_a_derived_one(stage: &Fixture) -> Result<()> {
    let page = PodPage::text("heap_bytes_total 5e9\nheap_bytes 9e6");
    let _server = stage.serve("literal", "a", page).await?;
    await_value(stage, "literal", "heap_bytes", 9e6).await?;
    await_value(stage, "literal", "heap_bytes_per_second", 0.0).await?;
    let offered = &stage.pages("literal", "a").await?[0]["metrics"];
    ensure!(
        *offered == json!(["heap_bytes", "heap_bytes_per_second"]),
        "{offered}"
    );
    Ok(())
}

async fn a_name_on_one_page_beats_one_derived_from_another(
    stage: &Fixture,
    port: u16,
) -> Result<()> {
    let pages = ["heap_bytes_total 5e9", "heap_bytes 9e6"].map(PodPage::text);
    let _servers = serve_two_pages(stage, "split", port, pages).await?;
    await_value(stage, "split", "heap_bytes", 9e6).await
}

async fn a_gauge_may_end_in_total(stage: &Fixture) -> Result<()> {
    let page = PodPage::text("# TYPE handles_total gauge\nhandles_total 12");
    let _server = stage.serve("total", "a", page).await?;
    await_value(stage, "total", "handles_total", 12.0).await
}

async fn quantiles_are_not_added_up(stage: &Fixture) -> Result<()> {
    let page = PodPage::text("wait{quantile=\"0.5\"} 2\nwait{quantile=\"0.99\"} 3");
    let _server = stage.serve("summary", "a", page).await?;
    await_value(
        stage,
        "summary",
        "wait?metricLabelSelector=quantile%3D0.99",
        3.0,
    )
    .await?;
    stage
        .await_reason("summary/pods/a/wait", "differ in the label quantile")
        .await
}

async fn a_gauge_on_two_pages_counts_once(stage: &Fixture, port: u16) -> Result<()> {
    let own = "queue{q=\"a\"} 30\nonly_own 1";
    let merged = "queue{q=\"a\"} 30\nenvoy_up 1";
    let pages = [merged, own].map(PodPage::text);
    let [_merged, own] = serve_two_pages(stage, "merged", port, pages).await?;
    await_value(stage, "merged", "only_own", 1.0).await?;
    await_value(stage, "merged", "queue", 30.0).await?;

    own.set_page(PodPage::text("queue{q=\"a\"} 30\nqueue{q=\"b\"} 12"));
    await_value(stage, "merged", "queue", 42.0).await
}

async fn a_counter_on_two_pages_counts_once(stage: &Fixture, port: u16) -> Result<()> {
    let page = PodPage::under(Demand::new(0.0, 50.0));
    let pages = [page.clone(), page.padded_with("only_own 1\n".into())];
    let [merged, own] = serve_two_pages(stage, "rates", port, pages).await?;
    await_value(stage, "rates", "only_own", 1.0).await?;
    await_value(stage, "rates", "http_requests", 50.0).await?;

    let scrapes_until_stale = 7;
    merged.close().await;
    await_pod_scrapes(&own, scrapes_until_stale).await?;
    await_value(stage, "rates", "http_requests", 50.0).await
}

async fn a_dead_page_hides_nothing_that_it_never_gave(stage: &Fixture, port: u16) -> Result<()> {
    let _server = stage.serve("dead", "a", PodPage::text("queue 60")).await?;
    name_port_by_service(stage, "dead", port).await?;
    let fault = "refused (configured by Service web;";
    stage.await_reason("dead/pods/a/other", "refused").await?;
    await_value(stage, "dead", "queue", 60.0).await?;
    stage.await_reason("dead/pods/a/other", fault).await?;
    let page = &stage.pages("dead", "a").await?[1];
    ensure!(
        page["source"] == "Service web" && page["cause"] == "Refused",
        "{page}"
    );
    Ok(())
}

async fn an_unrelated_dead_pod_does_not_hold_a_namespace_back(stage: &Fixture) -> Result<()> {
    let sum = "mixed/metrics/queue";
    let _server = stage.serve("mixed", "a", PodPage::text("queue 60")).await?;
    stage
        .run(stage.annotated("mixed", "db").label("app", "db"))
        .await?;
    stage.set_long_ready("mixed", "db", "True").await?;
    stage.run(stage.annotated("mixed", "replica")).await?;
    stage.set_long_ready("mixed", "replica", "True").await?;
    stage
        .await_reason(sum, "pod replica: cannot scrape it")
        .await?;
    stage.set_long_ready("mixed", "replica", "False").await?;
    stage.await_values(sum, &[("mixed", 60.0)]).await.map(drop)
}

async fn a_counter_that_has_not_fired_is_zero(stage: &Fixture) -> Result<()> {
    let pages = [
        ("busy", PodPage::under(Demand::new(0.0, 20.0))),
        (
            "other-labels",
            PodPage::text("http_requests_total{method=\"GET\"} 7"),
        ),
        (
            "declared",
            PodPage::text("# TYPE http_requests_total counter"),
        ),
        ("undeclared", PodPage::text("go_goroutines 9")),
    ];
    let mut servers = Vec::new();
    for (name, page) in pages {
        servers.push(stage.serve("unfired", name, page).await?);
        stage.set_long_ready("unfired", name, "True").await?;
    }
    let deployment = objects::deployment("unfired", "web", 4, &objects::template("web"));
    stage.lab.apply(&deployment).await?;

    let posts = "http_requests?metricLabelSelector=method%3DPOST";
    let (sum, each) = (
        format!("unfired/deployments.apps/web/{posts}"),
        format!("unfired/pods/*/{posts}"),
    );
    stage.await_values(&sum, &[("web", 5.0)]).await?;
    let expected = [
        ("busy", 5.0),
        ("other-labels", 0.0),
        ("declared", 0.0),
        ("undeclared", 0.0),
    ];
    stage.await_values(&each, &expected).await?;
    // A gauge that is not there is unknown, and so is a counter that no pod ever had.
    stage
        .await_reason(
            "unfired/deployments.apps/web/queue_length",
            "no such series",
        )
        .await?;
    stage
        .await_reason(&sum.replace("POST", "PSOT"), "could not find the metric")
        .await?;

    stage.set_long_ready("unfired", "busy", "False").await?;
    stage.await_values(&sum, &[("web", 0.0)]).await.map(drop)
}

async fn no_observations_are_zero(stage: &Fixture) -> Result<()> {
    let summary = "pause{quantile=\"0.99\"} NaN\n";
    let page = PodPage::under(Demand::new(0.0, 0.0)).padded_with(summary.into());
    let _server = stage.serve("quiet", "a", page).await?;
    let metrics = [
        "http_request_duration_seconds_p95",
        "http_request_duration_seconds_avg",
        "pause?metricLabelSelector=quantile%3D0.99",
    ];
    let zeros = metrics.map(|metric| {
        failure_of(
            metric,
            await_value(stage, "quiet", metric, 0.0).boxed_local(),
        )
    });
    ensure_none_failed(futures::future::join_all(zeros).await)
}

async fn a_series_that_vanishes_is_not_zero(stage: &Fixture) -> Result<()> {
    let page = || PodPage::text("req_total{code=\"200\"} 5\njobs_total 1\nq 10");
    let _steady = stage.serve("vanishing", "steady", page()).await?;
    let server = stage.serve("vanishing", "a", page()).await?;
    stage.set_long_ready("vanishing", "a", "True").await?;
    let deployment = objects::deployment("vanishing", "web", 2, &objects::template("web"));
    stage.lab.apply(&deployment).await?;
    let metrics = ["req?metricLabelSelector=code%3D200", "jobs", "q"];
    for (metric, value) in metrics.into_iter().zip([0.0, 0.0, 20.0]) {
        let sum = format!("vanishing/deployments.apps/web/{metric}");
        stage.await_values(&sum, &[("web", value)]).await?;
    }
    let changed = "req_total{status=\"200\"} 5\n# TYPE jobs_total counter\n# TYPE q gauge";
    server.set_page(PodPage::text(changed));
    for metric in metrics {
        let sum = format!("vanishing/deployments.apps/web/{metric}");
        stage.await_reason(&sum, "has stopped listing it").await?;
    }
    Ok(())
}

async fn a_sidecar_does_not_stand_in_for_a_dead_page(stage: &Fixture, port: u16) -> Result<()> {
    let pages = ["hits_total{src=\"side\"} 1", "hits_total{src=\"app\"} 1"].map(PodPage::text);
    let _half_dead = stage.serve("half", "b", pages[0].clone()).await?;
    let _servers = serve_two_pages(stage, "half", port, pages).await?;
    for metric in ["hits?metricLabelSelector=src%3Dapp", "hits"] {
        await_value(stage, "half", metric, 0.0).await?;
        stage
            .await_reason(&format!("half/pods/b/{metric}"), "cannot scrape it")
            .await?;
    }
    Ok(())
}
