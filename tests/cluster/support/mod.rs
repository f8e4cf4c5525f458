//! What the tests share.

mod controllers;
mod kinds;
mod scenarios;

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{Https, Lab, Node, PATIENCE, Pod, Reply, Server, Usage, eventually};
use serde_json::Value;

pub(crate) use self::scenarios::{concurrently, in_order};
pub use self::{
    controllers::*,
    kinds::*,
    scenarios::{ensure_none_failed, failure_of},
};

pub const PLIMSOLL: &str = env!("CARGO_BIN_EXE_plimsoll");
pub const METRICS: &str = "/apis/metrics.k8s.io/v1beta1";
pub const BOTH_VERSIONS: &[&str] = &["metrics.k8s.io/v1beta1", "metrics.k8s.io/v1"];
/// The lab's requirement on every served value, in percent.
pub const TOLERANCE: u64 = 1;

/// A direct client with the administrator's certificate.
pub fn admin(lab: &Lab, server: &Server) -> Https {
    server.https().identity(&lab.pki().admin)
}

pub fn items(list: &Value) -> &[Value] {
    list["items"].as_array().map_or(&[], Vec::as_slice)
}

pub fn names(list: &Value) -> Vec<&str> {
    items(list)
        .iter()
        .filter_map(|item| item["metadata"]["name"].as_str())
        .collect()
}

/// The words of each line.
pub fn rows(table: &str) -> Vec<Vec<&str>> {
    table
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect()
}

/// Runs kubectl with arguments that hold no spaces.
pub async fn kubectl(lab: &Lab, arguments: &str) -> Result<String> {
    lab.kubectl(arguments.split_whitespace()).await
}

pub async fn get_node(client: &Https, node: &Node) -> Result<Reply> {
    client
        .get(&format!("{METRICS}/nodes/{}", node.name()))
        .await
}

pub async fn get_pod(client: &Https, pod: &Pod) -> Result<Reply> {
    client
        .get(&format!(
            "{METRICS}/namespaces/{}/pods/{}",
            pod.namespace(),
            pod.name()
        ))
        .await
}

/// Fails unless `metrics` has exactly the running containers of `pod`, at their known usage.
pub fn ensure_pod_is_right(metrics: &Value, pod: &Pod) -> Result<()> {
    let (served, expected) = (
        metrics["containers"].as_array().context("no containers")?,
        pod.usage()?,
    );
    ensure!(served.len() == expected.len(), "{metrics}");
    for (name, usage) in expected {
        let container = served.iter().find(|it| it["name"] == *name).context(name)?;
        Usage::from_json(&container["usage"])?.ensure_near(usage, TOLERANCE)?;
    }
    Ok(())
}

pub async fn await_node(client: &Https, node: &Node) -> Result<Value> {
    eventually(
        &format!("{} is served", node.name()),
        PATIENCE,
        async || {
            let metrics = get_node(client, node).await?.success()?.json()?;
            Usage::from_json(&metrics["usage"])?.ensure_near(node.usage(), TOLERANCE)?;
            Ok(metrics)
        },
    )
    .await
}

pub async fn await_pod(client: &Https, pod: &Pod) -> Result<Value> {
    eventually(&format!("{} is served", pod.name()), PATIENCE, async || {
        let metrics = get_pod(client, pod).await?.success()?.json()?;
        ensure_pod_is_right(&metrics, pod)?;
        Ok(metrics)
    })
    .await
}

/// Waits until `count` more scrapes of `node` have begun.
pub async fn await_scrapes(node: &Node, count: u64) -> Result<()> {
    await_count(|| node.scrapes(), count).await
}

/// Waits until a count of scrapes has risen by `more`.
pub async fn await_count(scrapes: impl Fn() -> u64, more: u64) -> Result<()> {
    let target = scrapes() + more;
    eventually("it is scraped again", PATIENCE, async || {
        ensure!(scrapes() >= target);
        Ok(())
    })
    .await
}

pub async fn await_status(client: &Https, path: &str, status: u16) -> Result<()> {
    eventually(&format!("{path} answers {status}"), PATIENCE, async || {
        let reply = client.get(path).await?;
        ensure!(reply.status == status, "{}: {}", reply.status, reply.text());
        Ok(())
    })
    .await
}

pub async fn await_log(server: &Server, text: &str) -> Result<()> {
    eventually(&format!("the log says {text:?}"), PATIENCE, async || {
        ensure!(server.log().contains(text));
        Ok(())
    })
    .await
}

/// Gives servers outside a pod every right. Tests of the shipped RBAC run Plimsoll in pods.
pub async fn grant_cluster_admin(lab: &Lab) -> Result<()> {
    let grant = format!(
        "create clusterrolebinding empowered --clusterrole cluster-admin --user {}",
        Server::USER
    );
    kubectl(lab, &grant).await.map(drop)
}

/// The value of one series on the server's own `/metrics`.
pub async fn own_metric(lab: &Lab, server: &Server, series: &str) -> Result<String> {
    let reply = admin(lab, server).get("/metrics").await?.success()?;
    let page = reply.text();
    let value = page
        .lines()
        .find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    Ok(value
        .with_context(|| format!("no {series} in {page}"))?
        .to_owned())
}

pub async fn await_gauge(lab: &Lab, server: &Server, series: &str, expected: &str) -> Result<()> {
    eventually(&format!("{series} is {expected}"), PATIENCE, async || {
        let value = own_metric(lab, server, series).await?;
        ensure!(value == expected, "it is {value}");
        Ok(())
    })
    .await
}
