//! Only what is wanted is scraped, and what an HPA wants is always there.

use std::{cell::RefCell, time::Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{Demand, PATIENCE, PodPage, eventually, objects};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

const OF_THE_HPA: &str = "shop/pods/%2A/http_requests?labelSelector=app%3Dweb";
/// The server's limit on the queries that it keeps warm for one namespace.
const KEPT_WARM: usize = 32;

#[tokio::test]
async fn only_what_is_wanted_is_scraped() -> Result<()> {
    let stage = Fixture::start().await?;
    let page = || PodPage::under(Demand::new(3.0, 50.0));
    let wanted = stage.serve("shop", "web", page()).await?;
    let unwanted = stage.annotated("shop", "db").label("app", "db");
    let unwanted = stage.run(unwanted).await?.serve(page()).await?;
    await_scrapes(stage.fleet.node(0), 2).await?;
    kubectl(&stage.lab, "get podtargets -A").await?;
    assert_eq!(wanted.scrapes(), 0);

    // This lab has no controller-manager, so the HPA never asks.
    let deployment = objects::deployment("shop", "web", 1, &objects::template("web"));
    let hpa = objects::hpa("shop", "web", &[objects::pods_metric("http_requests", 10)]);
    stage.lab.apply(&json!([deployment, hpa])).await?;
    await_pod_scrapes(&wanted, 5).await?;
    ensure_warm(&stage).await?;
    assert_eq!(unwanted.scrapes(), 0);

    kubectl(&stage.lab, "delete hpa web -n shop").await?;
    eventually("nothing is in demand", PATIENCE, async || {
        ensure!(demanded_names(&stage, "http_requests").await? == 0);
        Ok(())
    })
    .await?;
    let settled = async || {
        let before = wanted.scrapes();
        await_scrapes(stage.fleet.node(0), 2).await?;
        ensure!(wanted.scrapes() == before);
        Ok(())
    };
    eventually("the scraping ends", PATIENCE, settled).await?;

    // A first query waits for the two samples that a rate takes.
    stage
        .lab
        .get(&in_namespaces("shop/pods/db/http_requests"))
        .await?;
    await_pod_scrapes(&unwanted, 2).await
}

#[tokio::test]
async fn a_flood_of_names_displaces_nothing_that_an_hpa_needs() -> Result<()> {
    let stage = Fixture::start().await?;
    let web = stage
        .serve("shop", "web", PodPage::under(Demand::new(3.0, 50.0)))
        .await?;
    let deployment = objects::deployment("shop", "web", 1, &objects::template("web"));
    let hpa = objects::hpa("shop", "web", &[objects::pods_metric("http_requests", 10)]);
    stage.lab.apply(&json!([deployment, hpa])).await?;
    await_pod_scrapes(&web, 5).await?;

    let (began, before) = (Instant::now(), web.scrapes());
    // More callers than may wait for a first value, so that some get through the names quickly.
    let names = RefCell::new(0..1000);
    let next_name = || names.borrow_mut().next();
    let callers = (0..72).map(async |_| {
        while let Some(name) = next_name() {
            let path = in_namespaces(&format!("shop/pods/web/flood_{name}"));
            let error = stage.lab.get(&path).await.err().map(|it| format!("{it:#}"));
            ensure!(
                error
                    .as_ref()
                    .is_some_and(|it| it.contains("could not find the metric")),
                "{error:?}"
            );
        }
        Ok(())
    });
    try_join_all(callers).await?;

    ensure_warm(&stage).await?;
    ensure!(demanded_names(&stage, "flood_").await? <= KEPT_WARM);
    // About one a second for the values, and one every two for the nearest names.
    let (scrapes, seconds) = (web.scrapes() - before, began.elapsed().as_secs());
    ensure!(
        scrapes <= 2 * seconds + 3,
        "{scrapes} scrapes in {seconds} s"
    );
    Ok(())
}

/// A metric that was fetched for this query would cover a single second.
async fn ensure_warm(stage: &Fixture) -> Result<()> {
    let list = stage.lab.get(&in_namespaces(OF_THE_HPA)).await?;
    ensure!(
        list["items"][0]["windowSeconds"].as_u64() >= Some(2),
        "{list}"
    );
    stage
        .await_values(OF_THE_HPA, &[("web", 50.0)])
        .await
        .map(drop)
}

async fn demanded_names(stage: &Fixture, prefix: &str) -> Result<usize> {
    let listed = stage.client().get(CUSTOM).await?.success()?;
    Ok(listed.text().matches(&format!("pods/{prefix}")).count())
}
