//! The dashboard's queries, put to a real Prometheus.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, Server, eventually, objects};
use serde_json::{Value, json};

const DASHBOARD: &str = include_str!("../../../deploy/dashboard.json");

pub async fn every_query_has_data(lab: &Lab, server: &Server) -> Result<()> {
    let web = objects::deployment("a", "web", 1, &objects::template("web"));
    let autoscaler = objects::autoscaler("a", "web", &[objects::cpu_metric(50)]);
    let unevaluated = objects::hpa("a", "other", &[objects::cpu_metric(50)]);
    lab.apply(&json!([web, autoscaler, unevaluated])).await?;
    let prometheus = lab.prometheus(&[server]).await?;

    let dashboard: Value = serde_json::from_str(DASHBOARD)?;
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let panels = list(&dashboard["panels"]);
    let targets = panels.iter().flat_map(|panel| list(&panel["targets"]));
    let mut queries: Vec<_> = targets
        .filter_map(|it| it["expr"].as_str().map(String::from))
        .collect();
    ensure!(queries.len() == DASHBOARD.matches("\"expr\"").count());
    let namespaces = dashboard["templating"]["list"][1]["query"].as_str();
    let series = namespaces.and_then(|it| {
        it.strip_prefix("label_values(")?
            .strip_suffix(", namespace)")
    });
    queries.push(series.unwrap_or("no series behind the variable").into());

    for query in queries {
        let query = (query.replace("$namespace", "a")).replace("$__rate_interval", "1m");
        eventually(&query, PATIENCE, async || prometheus.query(&query).await).await?;
    }
    let quota = r#"plimsoll_quota_namespace_hard{namespace="a",resource="cpu"} == 3.36"#;
    prometheus.query(quota).await.map(drop)
}
