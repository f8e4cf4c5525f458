//! A pod that misbehaves costs only itself.

use anyhow::{Result, ensure};
use plimsoll_lab::{Demand, Memory, PodFault, PodPage};

use super::fixture::*;

/// Far less than holding the bomb or the million series would take.
const TOLERATED_GROWTH: Memory = Memory::mebibytes(32);

/// On two threads, so that making a million series does not hold up the honest pod.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn hostile_pods_cost_only_themselves() -> Result<()> {
    let stage = Fixture::start().await?;
    let honest = stage
        .serve("shop", "honest", PodPage::under(Demand::new(3.0, 50.0)))
        .await?;
    stage
        .await_values("shop/pods/*/queue_length", &[("honest", 3.0)])
        .await?;
    let before = stage.server.process_usage()?.peak_resident;

    let lure = stage.run(pod("private", "lure")).await?;
    let lure = lure.serve(PodPage::text("queue_length 1")).await?;
    let cases = [
        ("redirect", PodFault::Redirect(lure.address()), "302 Found"),
        ("drip", PodFault::Drip, "did not answer in time"),
        ("bomb", PodFault::GzipBomb, "over 16 MiB"),
        // On a busy machine, an unoptimized server runs out of time before it reaches the limit.
        ("million", PodFault::MillionSeries, "cannot scrape it"),
    ];
    let mut servers = Vec::new();
    for (name, fault, _) in cases {
        servers.push(stage.serve("shop", name, PodPage::faulty(fault)).await?);
    }
    let lie = r#"queue_length{pod="honest",namespace="shop"} 1000"#;
    servers.push(stage.serve("shop", "liar", PodPage::text(lie)).await?);
    servers.push(stage.serve("rival", "liar", PodPage::text(lie)).await?);
    stage
        .await_values("rival/pods/*/queue_length", &[("liar", 1000.0)])
        .await?;
    for (name, _, reason) in cases {
        stage
            .await_reason(&format!("shop/pods/{name}/queue_length"), reason)
            .await?;
    }

    honest.set_demand(Demand::new(4.0, 50.0))?;
    stage
        .await_values(
            "shop/pods/*/queue_length",
            &[("honest", 4.0), ("liar", 1000.0)],
        )
        .await?;
    // The liar is a replica of the honest pod, and its page has counted no request.
    stage
        .await_values(
            "shop/pods/*/http_requests",
            &[("honest", 50.0), ("liar", 0.0)],
        )
        .await?;
    let posing = "shop/pods/*/queue_length?metricLabelSelector=pod%3Dhonest";
    stage.await_values(posing, &[("honest", 4.0)]).await?;
    assert_eq!(lure.scrapes(), 0);
    let after = stage.server.process_usage()?.peak_resident;
    println!("peak memory: {before}, then {after}");
    ensure!(after.bytes <= before.bytes + TOLERATED_GROWTH.bytes);
    Ok(())
}
