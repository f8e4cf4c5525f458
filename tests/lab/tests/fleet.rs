//! The simulated fleet behaves as the tests that stand on it assume.

use std::{io::Read, time::Duration};

use anyhow::{Result, ensure};
use flate2::read::GzDecoder;
use http::Version;
use jiff::{SignedDuration, Timestamp};
use plimsoll_lab::{
    Cpu, Fault, Https, Lab, Node, PATIENCE, PodSpec, ServingCertificate, Usage, eventually, objects,
};
use serde_json::json;

const PAGE: &str = "/metrics/resource";

#[tokio::test]
async fn a_kubelet_serves_its_pods_and_fails_on_demand() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().start().await?;
    let node = fleet.node(0);
    let spec = PodSpec::new("shop", "web")
        .init_container("setup")
        .sidecar("proxy", Usage::new(5, 8));
    let pod = node.run(spec.container("app", Usage::new(250, 64))).await?;
    let anonymous = Https::to(node.address()).verify(&lab.pki().cluster, "127.1.0.1");
    let client = anonymous.clone().bearer("any");

    assert_eq!(anonymous.get(PAGE).await?.status, 401);
    let zipped = anonymous
        .identity(&lab.pki().admin)
        .http2()
        .header("accept-encoding", "gzip");
    let zipped = zipped.get(PAGE).await?.success()?;
    assert_eq!(zipped.version, Version::HTTP_2);
    let mut page = String::new();
    GzDecoder::new(&*zipped.body).read_to_string(&mut page)?;
    assert!(page.contains(r#"bytes{container="app",namespace="shop",pod="web"} 6.7108864e+07 "#));
    assert!(page.contains(r#"total{container="setup",namespace="shop",pod="web"} 0 "#));

    let mut kept_alive = client.connect().await?;
    node.set_fault(Fault::Status(500)).await?;
    assert_eq!(kept_alive.get(PAGE).await?.status, 500);
    node.set_fault(Fault::Html).await?;
    assert!(
        kept_alive
            .get(PAGE)
            .await?
            .success()?
            .text()
            .contains("<html>")
    );
    assert_eq!((node.scrapes(), node.connections()), (3, 3));
    for never_ending in [Fault::Hang, Fault::EndlessStream] {
        node.set_fault(never_ending).await?;
        assert!(
            tokio::time::timeout(Duration::from_millis(200), client.get(PAGE))
                .await
                .is_err()
        );
    }
    node.set_fault(Fault::Refuse).await?;
    assert!(client.connect().await.is_err());
    node.clear_fault().await?;
    node.set_rewrite(|page| page.replace("shop", "mall"));
    assert!(client.get(PAGE).await?.text().contains("mall"));

    for (kind, complaint) in [
        (ServingCertificate::NameOnly, "not valid for name"),
        (ServingCertificate::SelfSigned, "UnknownIssuer"),
        (ServingCertificate::Expired, "expired"),
    ] {
        node.set_certificate(kind).await?;
        let error = client.get(PAGE).await.unwrap_err().to_string();
        assert!(error.contains(complaint), "{kind:?}: {error}");
    }

    node.set_addresses(&[("ExternalIP", "127.1.0.1")]).await?;
    let addresses = &lab.get("/api/v1/nodes/node-0").await?["status"]["addresses"];
    assert_eq!(
        *addresses,
        json!([{"type": "ExternalIP", "address": "127.1.0.1"}])
    );

    node.set_clock_offset(SignedDuration::from_hours(2));
    pod.restart("app").await?;
    let restarted = lab.get("/api/v1/namespaces/shop/pods/web").await?;
    assert_eq!(
        restarted["status"]["containerStatuses"][0]["restartCount"],
        1
    );
    let running = &restarted["status"]["containerStatuses"][0]["state"]["running"];
    let started: Timestamp = serde_json::from_value(running["startedAt"].clone())?;
    assert!(started > Timestamp::now() + SignedDuration::from_hours(1));
    Ok(())
}

#[tokio::test]
async fn a_deployment_runs_on_the_fleet_and_shares_a_load() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    let fleet = lab.fleet().nodes(2).start().await?;
    let bystander = PodSpec::new("default", "bystander").label("app", "web");
    let bystander = fleet
        .node(0)
        .run(bystander.container("app", Usage::new(1, 1)))
        .await?;
    fleet.spread_load("app", "web", Cpu::millicores(72));

    for (replicas, share) in [(3, 18), (1, 36)] {
        let web = objects::deployment("default", "web", replicas, &objects::template("web"));
        lab.apply(&web).await?;
        eventually(
            "the replicas are ready and share the load",
            PATIENCE,
            async || {
                let deployment = lab
                    .get("/apis/apps/v1/namespaces/default/deployments/web")
                    .await?;
                ensure!(
                    deployment["status"]["readyReplicas"] == replicas,
                    "{}",
                    deployment["status"]
                );
                let pods = lab.kubectl(["get", "pods", "--no-headers"]).await?;
                ensure!(pods.lines().count() == replicas + 1, "{pods}");
                bystander.usage()?["app"].ensure_near(Usage::new(share, 1), 0)
            },
        )
        .await?;
    }
    for name in fleet.nodes().iter().map(Node::name) {
        lab.kubectl(["get", "lease", name, "--namespace=kube-node-lease"])
            .await?;
    }
    Ok(())
}
