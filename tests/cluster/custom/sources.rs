//! How a pod's page is found and fetched, and what may be on it.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PodPage, PodServer, objects};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

const PAGE: &str = "queue_length 7\n";

#[tokio::test]
async fn pages_are_found_by_annotations_and_monitors() -> Result<()> {
    let lab = Lab::start().await?;
    lab.apply(&json!(["PodMonitor", "ServiceMonitor"].map(definition)))
        .await?;
    kubectl(&lab, "wait crd --all --for=condition=Established").await?;
    let stage = Fixture::on(lab).await?;
    concurrently![
        annotations_work_as_people_type_them(&stage),
        a_service_speaks_for_its_pods(&stage),
        monitors_name_pages(&stage),
        a_monitors_params_are_sent_and_its_ignored_fields_named(&stage),
        no_credentials_go_to_a_pod(&stage),
        what_exporters_send_parses(&stage),
        values_keep_their_size(&stage),
        loopback_is_denied_by_default(&stage),
    ]?;
    Ok(())
}

fn definition(kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

async fn await_page(stage: &Fixture, namespace: &str, name: &str) -> Result<()> {
    let path = format!("{namespace}/pods/{name}/queue_length");
    stage.await_values(&path, &[(name, 7.0)]).await.map(drop)
}

async fn annotations_work_as_people_type_them(stage: &Fixture) -> Result<()> {
    let number = stage.fleet.port();
    let padded = format!(" \"{number}\" ");
    let cases: [(_, &[_], _); 4] = [
        ("declared-port", &[("scrape", "True")], "/metrics"),
        (
            "named-port",
            &[("scrape", "yes"), ("port", "metrics")],
            "/metrics",
        ),
        (
            "quoted-port",
            &[("scrape", "true"), ("port", &padded)],
            "/metrics",
        ),
        (
            "no-slash",
            &[
                ("scrape", "true"),
                ("path", "stats"),
                ("param_format", "text"),
            ],
            "/stats?format=text",
        ),
    ];
    for (name, annotations, path) in cases {
        let mut spec = pod("typed", name).port("metrics", number);
        for (key, value) in annotations {
            spec = spec.annotation(&format!("prometheus.io/{key}"), value);
        }
        let _server = stage
            .run(spec)
            .await?
            .serve(PodPage::text(PAGE).at(path))
            .await?;
        await_page(stage, "typed", name).await?;
    }
    Ok(())
}

async fn a_service_speaks_for_its_pods(stage: &Fixture) -> Result<()> {
    let port = stage.fleet.port();
    let _plain = stage
        .run(pod("dns", "plain"))
        .await?
        .serve(PodPage::text(PAGE))
        .await?;
    let _named_twice = stage
        .serve("dns", "named-twice", PodPage::text(PAGE))
        .await?;
    // As with CoreDNS, the annotated port is none of the Service's.
    let mut service = objects::service("dns", "web", 53);
    service["metadata"]["annotations"] =
        json!({"prometheus.io/scrape": "true", "prometheus.io/port": port.to_string()});
    stage.lab.apply(&service).await?;
    let expected = [("plain", 7.0), ("named-twice", 7.0)];
    stage
        .await_values("dns/pods/*/queue_length", &expected)
        .await
        .map(drop)
}

fn monitor(kind: &str, namespace: &str, mut spec: Value) -> Value {
    spec["selector"] = json!({"matchLabels": {"app": "web"}});
    let metadata = json!({"name": "web", "namespace": namespace});
    json!({"apiVersion": "monitoring.coreos.com/v1", "kind": kind, "metadata": metadata, "spec": spec})
}

async fn a_monitors_params_are_sent_and_its_ignored_fields_named(stage: &Fixture) -> Result<()> {
    let page = || PodPage::text(PAGE).at("/metrics?format=prometheus&name%5B%5D=a+b&name%5B%5D=c");
    let _plain = stage
        .run(pod("params", "plain"))
        .await?
        .serve(page())
        .await?;
    // Its annotations name the same port, without the parameters.
    let _annotated = stage.serve("params", "annotated", page()).await?;
    let endpoint = json!({
        "port": "web",
        "params": {"format": ["prometheus"], "name[]": ["a b", "c"]},
        "bearerTokenSecret": {"key": ""},
        "metricRelabelings": [{"action": "labeldrop", "regex": "id"}],
    });
    let spec = json!({"endpoints": [{"port": "web", "params": "mistyped"}, endpoint]});
    let service = objects::service("params", "web", stage.fleet.port());
    let both = json!([service, monitor("ServiceMonitor", "params", spec)]);
    stage.lab.apply(&both).await?;
    let expected = [("plain", 7.0), ("annotated", 7.0)];
    stage
        .await_values("params/pods/*/queue_length", &expected)
        .await?;

    let page = &stage.pages("params", "plain").await?[0];
    ensure!(
        page["ignoredFields"] == json!(["metricRelabelings"]),
        "{page}"
    );
    let note = "the metricRelabelings of ServiceMonitor params/web are not applied";
    stage.await_reason("params/pods/plain/renamed", note).await
}

async fn monitors_name_pages(stage: &Fixture) -> Result<()> {
    let port = stage.fleet.port();
    let by_pod = stage.run(pod("by-pod", "a").port("metrics", port)).await?;
    let _server = PodServer::https(by_pod.address()?, PodPage::text(PAGE).at("/stats")).await?;
    let endpoint = json!({"port": "metrics", "path": "/stats", "scheme": "https"});
    let spec = json!({"podMetricsEndpoints": [endpoint]});
    stage
        .lab
        .apply(&monitor("PodMonitor", "by-pod", spec))
        .await?;
    await_page(stage, "by-pod", "a").await?;

    let _server = stage
        .run(pod("by-service", "a"))
        .await?
        .serve(PodPage::text(PAGE))
        .await?;
    let spec = json!({"endpoints": [{"port": "web"}], "namespaceSelector": {"matchNames": ["by-service"]}});
    let both = json!([
        objects::service("by-service", "web", port),
        monitor("ServiceMonitor", "by-pod", spec.clone()),
        monitor("ServiceMonitor", "default", spec)
    ]);
    stage.lab.apply(&both).await?;
    await_page(stage, "by-service", "a").await?;

    // The tenant's monitor remains, and may not reach out of its namespace.
    kubectl(&stage.lab, "delete servicemonitor web").await?;
    stage
        .await_reason("by-service/pods/a/queue_length", "no annotation")
        .await
}

async fn no_credentials_go_to_a_pod(stage: &Fixture) -> Result<()> {
    let spec = stage
        .annotated("tls", "a")
        .annotation("prometheus.io/scheme", "HTTPS");
    let address = stage.run(spec).await?.address()?;
    let server = PodServer::https(address, PodPage::text(PAGE).gzip()).await?;
    await_page(stage, "tls", "a").await?;
    let headers = server.last_headers();
    let mut names: Vec<_> = headers.keys().map(http::HeaderName::as_str).collect();
    names.sort_unstable();
    assert_eq!(names, ["accept", "accept-encoding", "host", "user-agent"]);
    Ok(())
}

async fn what_exporters_send_parses(stage: &Fixture) -> Result<()> {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0";
    let cases = [
        (
            "crlf",
            None,
            "queue_length{a=\"1\"} 3\r\n\r\nqueue_length{a=\"2\",} 4",
        ),
        ("bom", Some("text/plain"), "\u{feff}queue_length 7\n"),
        (
            "escapes",
            Some("text/html"),
            r#"queue_length{a="},\" # \\"} 7 1700000000000"#,
        ),
        (
            "quoted",
            None,
            "{\"other.name\",\"k.é\"=\"v\"} 1\n{\"queue_length\"} 7\n",
        ),
        (
            "exemplar",
            Some(OPEN_METRICS),
            "queue_length 7 1.5 # {id=\"a\"} 1\nqueue_length_created 1e9\n# EOF\n",
        ),
    ];
    let mut servers = Vec::new();
    for (name, content_type, text) in cases {
        servers.push(
            stage
                .serve(
                    "formats",
                    name,
                    PodPage::text(text).content_type(content_type),
                )
                .await?,
        );
    }
    let expected = cases.map(|(name, ..)| (name, 7.0));
    stage
        .await_values("formats/pods/*/queue_length", &expected)
        .await?;

    let _odd = stage
        .serve("names", "a", PodPage::text("job:queue 1\n{\"größe.kb\"} 2"))
        .await?;
    stage
        .await_values("names/pods/a/job:queue", &[("a", 1.0)])
        .await?;
    stage
        .await_values("names/pods/a/gr%C3%B6%C3%9Fe.kb", &[("a", 2.0)])
        .await
        .map(drop)
}

async fn values_keep_their_size(stage: &Fixture) -> Result<()> {
    let finite = [
        ("tiny", 3.5e-12),
        ("small", 2.5e-4),
        ("negative", -1.5),
        ("zero", 0.0),
        ("huge", 7e30),
    ];
    let others = [("nan", f64::NAN), ("infinite", f64::NEG_INFINITY)];
    let mut servers = Vec::new();
    for (name, value) in others.into_iter().chain(finite) {
        servers.push(
            stage
                .serve("sizes", name, PodPage::text(format!("size {value:e}")))
                .await?,
        );
    }
    stage
        .await_values("sizes/pods/*/size", &finite)
        .await
        .map(drop)
}

async fn loopback_is_denied_by_default(stage: &Fixture) -> Result<()> {
    let server = stage.lab.server(PLIMSOLL).start().await?;
    let client = admin(&stage.lab, &server);
    let pod = stage.serve("denied", "a", PodPage::text(PAGE)).await?;
    await_reason(&client, "denied/pods/a/queue_length", "is in 127.0.0.0/8").await?;
    let target = "/apis/diagnostics.plimsoll.dev/v1/namespaces/denied/podtargets/a";
    let target = client.get(target).await?.json()?;
    ensure!(
        target["status"]["pages"][0]["cause"] == "Denied",
        "{target}"
    );
    assert_eq!(pod.scrapes(), 0);
    Ok(())
}
