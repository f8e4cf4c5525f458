//! What Plimsoll tells of itself.

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use plimsoll_lab::{Lab, PATIENCE, PodSpec, Program, ServingCertificate, Usage, eventually};
use tokio::process::Command;

use crate::support::*;

#[tokio::test]
async fn node_targets_and_own_metrics_say_why_a_node_is_missing() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(3).start().await?;
    fleet
        .node(0)
        .set_clock_offset(SignedDuration::from_mins(10));
    fleet
        .node(1)
        .set_certificate(ServingCertificate::SelfSigned)
        .await?;
    let pod = fleet
        .node(0)
        .run(PodSpec::new("shop", "web").container("app", Usage::new(100, 8)))
        .await?;
    let server = lab
        .server(PLIMSOLL)
        .flag("--node-selector=kubernetes.io/hostname!=node-2")
        .start()
        .await?;
    server.register(&["diagnostics.plimsoll.dev/v1"]).await?;
    await_pod(&admin(&lab, &server), &pod).await?;

    let table = eventually("both selected nodes were tried", PATIENCE, async || {
        let table = kubectl(&lab, "get nodetargets --no-headers -o wide").await?;
        let states: Vec<_> = rows(&table).iter().map(|row| row[1..3].join(" ")).collect();
        ensure!(
            states == ["Healthy 1/1", "Failing 0/0", "NotSelected 0/0"],
            "{table}"
        );
        Ok(table)
    })
    .await?;
    assert!(
        table.contains("self-signed") && table.contains("serverTLSBootstrap"),
        "{table}"
    );
    let target = lab
        .get("/apis/diagnostics.plimsoll.dev/v1/nodetargets/node-0")
        .await?;
    assert!(
        (590..=610).contains(&target["status"]["clockSkewSeconds"].as_i64().unwrap()),
        "{target}"
    );

    assert_eq!(server.https().get("/metrics").await?.status, 403);
    for (series, value) in [
        (r#"plimsoll_nodes{state="Failing"}"#, "1"),
        (r#"plimsoll_requests_total{group="other",code="403"}"#, "1"),
        ("plimsoll_served_pods", "1"),
        ("plimsoll_store_containers", "1"),
    ] {
        assert_eq!(own_metric(&lab, &server, series).await?, value, "{series}");
    }

    let page = admin(&lab, &server)
        .get("/metrics")
        .await?
        .text()
        .into_owned();
    let rules =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/alerts.yaml"))?;
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let is_servers = |word: &&str| word.starts_with("plimsoll_") && !word.contains("_agent_");
    for name in words.filter(is_servers) {
        // This one has a series only while a scaler has a problem.
        let start = if name == "plimsoll_scaler_problem" {
            format!("# TYPE {name} ")
        } else {
            name.into()
        };
        assert!(
            page.lines().any(|line| line.starts_with(&start)),
            "an alert uses {name}, which is not served"
        );
    }
    Ok(())
}

#[tokio::test]
async fn promtool_accepts_the_alerts_and_sees_them_fire() -> Result<()> {
    for arguments in [
        ["check", "rules", "deploy/alerts.yaml"],
        ["test", "rules", "tests/alerts.yaml"],
    ] {
        let output = Command::new(Program::Promtool.locate().await?)
            .args(arguments)
            .output()
            .await?;
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(())
}
