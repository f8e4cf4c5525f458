//! A namespace whose pages are costly to read is scraped less often, and is told so.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, PodPage, eventually, objects};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

const NOISY_PODS: usize = 30;

#[tokio::test]
async fn only_the_namespace_that_is_over_its_share_of_cpu_is_slowed() -> Result<()> {
    let lab = Lab::start().await?;
    lab.grant_autoscalers().await?;
    let limit = "--pod-scrape-cpu-per-namespace=20m".to_owned();
    let fixture = Fixture::with(lab, [limit]).await?;
    let (lab, server) = (&fixture.lab, &fixture.server);

    let lines = (0..1000).map(|shard| format!("queue_length{{shard=\"{shard}\"}} 1"));
    let page = PodPage::text(lines.collect::<Vec<_>>().join("\n"));
    let mut pods = Vec::new();
    for index in 0..NOISY_PODS {
        pods.push((fixture.serve("noisy", &format!("web-{index}"), page.clone())).await?);
    }
    let metrics = [objects::pods_metric("queue_length", 1000)];
    lab.apply(&json!([
        objects::deployment("noisy", "web", 1, &objects::template("web")),
        objects::autoscaler("noisy", "web", &metrics),
    ]))
    .await?;

    await_event(lab, "web", "ScrapesSlowed", "less often than requested").await?;
    let autoscaler = "get autoscalers.plimsoll.dev web -n noisy -o json";
    ensure!(kubectl(lab, autoscaler).await?.contains("ScrapedOnTime"));
    let delay =
        |namespace| format!("plimsoll_pod_scrape_delay_seconds{{namespace=\"{namespace}\"}}");
    ensure!(
        own_metric(lab, server, &delay("noisy"))
            .await?
            .parse::<f64>()?
            >= 1.0
    );
    let targets = kubectl(lab, "get podtargets -n noisy").await?;
    ensure!(targets.contains("less often than requested"), "{targets}");

    let _quiet = (fixture.serve("quiet", "web", PodPage::text("queue_length 7"))).await?;
    (fixture.await_values("quiet/pods/web/queue_length", &[("web", 7.0)])).await?;
    eventually("the quiet namespace is on time", PATIENCE, async || {
        ensure!(own_metric(lab, server, &delay("quiet")).await.is_err());
        Ok(())
    })
    .await
}
