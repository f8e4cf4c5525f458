//! The process: its certificate, its probes, its log and its end.

use anyhow::{Result, ensure};
use plimsoll_lab::{Certificate, Fault, Lab, PATIENCE, Signal, eventually};
use serde_json::Value;

use crate::support::*;

#[tokio::test]
async fn a_given_certificate_is_reloaded_and_a_broken_one_is_not() -> Result<()> {
    let lab = Lab::start().await?;
    let issue = || Certificate::serving(&["plimsoll.test"]).signed_by(&lab.pki().cluster);
    let (first, second) = (issue()?, issue()?);
    let files = first.write(lab.dir(), "serving")?;
    let server = (lab.server(PLIMSOLL))
        .flag(format!("--tls-cert-file={}", files.certificate.display()))
        .flag(format!("--tls-private-key-file={}", files.key.display()))
        .start()
        .await?;
    let client = server.https().verify(&lab.pki().cluster, "plimsoll.test");

    std::fs::write(&files.certificate, second.certificate_pem())?;
    await_log(&server, "keeping the previous").await?;
    assert_eq!(
        client.connect().await?.peer_certificate(),
        first.certificate()
    );

    std::fs::write(&files.key, second.key_pem())?;
    eventually("the new certificate is served", PATIENCE, async || {
        ensure!(client.connect().await?.peer_certificate() == second.certificate());
        Ok(())
    })
    .await
}

#[tokio::test]
async fn it_is_ready_without_a_single_scrape_and_stops_cleanly() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().start().await?;
    fleet.node(0).set_fault(Fault::Hang).await?;
    let flags = [
        "--logging-format=json",
        "--shutdown-delay-duration=10s",
        "--log_dir=/nowhere",
    ];
    let server = lab.server(PLIMSOLL).flags(flags).start().await?;
    let mut open = admin(&lab, &server).http2().connect().await?;
    for probe in ["/livez", "/readyz", "/healthz"] {
        assert_eq!(server.https().get(probe).await?.text(), "ok");
    }

    server.signal(Signal::TERM)?;
    await_status(&server.https(), "/readyz", 500).await?;
    open.get(&format!("{METRICS}/nodes")).await?.success()?;
    assert!(server.exited().await?.success());

    let lines = server
        .log()
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<Vec<Value>, _>>()?;
    assert!(
        lines
            .iter()
            .any(|line| line["level"] == "WARN" && line["node"] == "node-0"),
        "{lines:?}"
    );
    Ok(())
}

#[tokio::test]
async fn it_answers_503_rather_than_an_empty_list_until_it_has_listed_the_cluster() -> Result<()> {
    let lab = Lab::start().await?;
    let token = lab.token("default", "powerless").await?;
    let powerless = lab.kubeconfig_for("powerless", plimsoll_lab::Credentials::Token(&token))?;
    let server = lab
        .server(PLIMSOLL)
        .flag(format!("--kubeconfig={}", powerless.display()))
        .spawn()
        .await?;

    await_log(&server, "cannot watch pods: grant").await?;
    await_log(
        &server,
        "read kube-system/extension-apiserver-authentication",
    )
    .await?;
    await_status(&admin(&lab, &server), &format!("{METRICS}/pods"), 503).await?;
    assert!(
        server
            .https()
            .get("/readyz")
            .await?
            .text()
            .contains("[-]nodes-and-pods-listed")
    );
    assert_eq!(server.https().get("/livez").await?.status, 200);

    kubectl(&lab, "create clusterrolebinding late --clusterrole cluster-admin --serviceaccount default:powerless").await?;
    server.ready().await
}
