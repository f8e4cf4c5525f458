//! The server's own `/metrics`.

use anyhow::{Result, ensure};
use plimsoll_lab::Lab;

use crate::support::*;

/// `rate()` misses the first event of a series that appears only then.
#[tokio::test]
async fn every_counter_starts_at_zero() -> Result<()> {
    let lab = Lab::start().await?;
    let server = lab.server(PLIMSOLL).flag("--controllers=*,quota,nodes");
    let server = server.start().await?;
    let reply = admin(&lab, &server).get("/metrics").await?.success()?;
    let page = reply.text();
    for (counter, labels) in [
        ("requests", r#"group="metrics.k8s.io",code="503""#),
        ("kubelet_scrapes", r#"result="TimedOut""#),
        ("pod_scrapes", r#"result="Ok""#),
        ("cadvisor_scrapes", r#"result="Refused""#),
        ("rescales", r#"controller="nodes",result="failed""#),
        ("hpa_raises", r#"result="raised""#),
        ("node_removals", r#"step="failed""#),
        ("drain_pods", r#"result="blocked""#),
        ("affinity_evictions", r#"result="evicted""#),
    ] {
        let series = format!("plimsoll_{counter}_total{{{labels}}} 0\n");
        ensure!(page.contains(&series), "no {series} in {page}");
    }
    Ok(())
}
