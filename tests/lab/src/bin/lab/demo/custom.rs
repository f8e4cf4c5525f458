//! An HPA that scales on requests per second, with no Prometheus.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use plimsoll_lab::{Demand, PATIENCE, PodPage, PodServer, eventually, objects};
use serde_json::json;

use super::DemoContext;

const APP: &str = "checkout";
const REQUESTS_PER_SECOND: f64 = 180.0;
const TARGET_PER_POD: u32 = 50;

/// Returns the pods' servers, which must outlive the scene.
pub async fn play(stage: &DemoContext<'_>) -> Result<Vec<PodServer>> {
    let DemoContext { lab, fleet } = stage;
    let mut template = objects::template(APP);
    template["metadata"]["annotations"] =
        json!({"prometheus.io/scrape": "true", "prometheus.io/port": fleet.port().to_string()});
    lab.apply(&objects::deployment("shop", APP, 2, &template))
        .await?;
    let mut servers = HashMap::new();
    share_requests(stage, 2, &mut servers).await?;

    println!(
        "\nTwo annotated pods share {REQUESTS_PER_SECOND} requests a second. What do they offer?"
    );
    let first = servers.keys().min().cloned().unwrap_or_default();
    let offers = format!("get podtarget {first} -n shop -o jsonpath={{.status.pages[*].metrics}}");
    eventually("the pod is known", PATIENCE, async || {
        ensure!(!lab.kubectl(offers.split(' ')).await?.is_empty());
        Ok(())
    })
    .await?;
    stage.show(&offers).await?;

    println!("\nAn HPA asks for {TARGET_PER_POD} http_requests a pod...");
    let metric = objects::pods_metric("http_requests", TARGET_PER_POD);
    lab.apply(&objects::hpa("shop", APP, &[metric])).await?;
    share_requests(stage, 4, &mut servers).await?;
    eventually("the HPA has settled", PATIENCE, async || {
        let status = "get hpa -n shop -o jsonpath={..currentReplicas}/{..current.averageValue}";
        let status = lab.kubectl(status.split(' ')).await?;
        ensure!(status.starts_with("4/4"), "{status}");
        Ok(())
    })
    .await?;
    stage.show("get hpa -n shop").await?;
    Ok(servers.into_values().collect())
}

/// Waits for this many pods, and gives each its share of the requests.
async fn share_requests(
    stage: &DemoContext<'_>,
    replicas: u8,
    servers: &mut HashMap<String, PodServer>,
) -> Result<()> {
    let pods = eventually("the pods run", PATIENCE, async || {
        let pods = stage.fleet.addresses_of("app", APP);
        ensure!(pods.len() == usize::from(replicas));
        Ok(pods)
    });
    let demand = Demand::new(0.0, REQUESTS_PER_SECOND / f64::from(replicas));
    for (name, address) in pods.await? {
        match servers.get(&name) {
            Some(server) => server.set_demand(demand)?,
            None => drop(servers.insert(
                name,
                PodServer::http(address, PodPage::under(demand)).await?,
            )),
        }
    }
    Ok(())
}
