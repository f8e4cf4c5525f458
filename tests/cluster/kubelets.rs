//! Reaching kubelets, and living with those that are sick.

use anyhow::{Result, ensure};
use plimsoll_lab::{Fault, Lab, Memory, PATIENCE, PodSpec, ServingCertificate, Usage, eventually};

use crate::support::*;

#[tokio::test]
async fn a_sick_kubelet_costs_only_its_own_node() -> Result<()> {
    let faults = [
        (Fault::Hang, "did not answer in time"),
        (Fault::Status(500), "answered with an error"),
        (Fault::Status(403), "get on nodes/metrics"),
        (Fault::Html, "holds no metrics"),
        (Fault::Refuse, "connection was refused"),
    ];
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(6).start().await?;
    let pod = |n| PodSpec::new("shop", &format!("web-{n}")).container("app", Usage::new(100, 64));
    let pods = fleet.run((0..6).map(pod)).await?;
    for (node, (fault, _)) in fleet.nodes()[1..].iter().zip(faults) {
        node.set_fault(fault).await?;
    }
    let server = lab.server(PLIMSOLL).start().await?;
    let client = admin(&lab, &server);

    await_pod(&client, &pods[0]).await?;
    await_scrapes(fleet.node(2), 2).await?;
    assert_eq!(
        names(&client.get(&format!("{METRICS}/nodes")).await?.json()?),
        ["node-0"]
    );
    assert_eq!(
        names(&client.get(&format!("{METRICS}/pods")).await?.json()?),
        ["web-0"]
    );
    for (_, message) in faults {
        await_log(&server, message).await?;
    }
    let is_first_report =
        |line: &&str| line.contains("answered with an error") && !line.contains("repeated");
    assert_eq!(server.log().lines().filter(is_first_report).count(), 1);
    assert!(
        fleet.node(0).connections() < fleet.node(0).scrapes(),
        "connections are kept alive"
    );

    for node in fleet.nodes() {
        node.clear_fault().await?;
    }
    for pod in &pods {
        await_pod(&client, pod).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_endless_reply_is_cut_off_and_never_held() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(2).start().await?;
    let server = lab
        .server(PLIMSOLL)
        .flag("--metric-resolution=30s")
        .flag("--kubelet-request-timeout=27s")
        .start()
        .await?;
    let before = server.process_usage()?.peak_resident;

    fleet.node(1).set_fault(Fault::EndlessStream).await?;
    await_log(&server, "over 16 MiB").await?;
    let growth = server
        .process_usage()?
        .peak_resident
        .bytes
        .saturating_sub(before.bytes);
    assert!(
        growth < Memory::mebibytes(8).bytes,
        "half the reply was kept: {growth} bytes"
    );
    await_node(&admin(&lab, &server), fleet.node(0)).await?;
    Ok(())
}

#[tokio::test]
async fn the_last_good_value_is_served_with_its_own_timestamp_until_it_expires() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().start().await?;
    let (node, server) = (fleet.node(0), lab.server(PLIMSOLL).start().await?);
    let client = admin(&lab, &server);
    await_node(&client, node).await?;

    node.set_fault(Fault::Status(500)).await?;
    await_scrapes(node, 1).await?;
    let last_good = await_node(&client, node).await?;
    await_scrapes(node, 2).await?;
    assert_eq!(
        get_node(&client, node).await?.json()?["timestamp"],
        last_good["timestamp"]
    );

    await_status(&client, &format!("{METRICS}/nodes/node-0"), 404).await?;
    assert_eq!(server.https().get("/readyz").await?.status, 200);
    Ok(())
}

#[tokio::test]
async fn certificates_are_verified_unless_told_otherwise() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(4).start().await?;
    fleet
        .node(0)
        .set_certificate(ServingCertificate::NameOnly)
        .await?;
    let bad = [
        (
            ServingCertificate::SelfSigned,
            "self-signed or from an unknown CA; set serverTLSBootstrap",
        ),
        (
            ServingCertificate::WrongName,
            "names neither the node nor its address",
        ),
        (ServingCertificate::Expired, "has expired"),
    ];
    for (node, (kind, _)) in fleet.nodes()[1..].iter().zip(bad) {
        node.set_certificate(kind).await?;
    }

    let server = lab.server(PLIMSOLL).start().await?;
    await_node(&admin(&lab, &server), fleet.node(0)).await?;
    for (node, (_, message)) in fleet.nodes()[1..].iter().zip(bad) {
        await_log(&server, message).await?;
        assert_eq!(node.scrapes(), 0, "the token went to an unverified kubelet");
    }

    let trusting = lab
        .server(PLIMSOLL)
        .flag("--kubelet-insecure-tls")
        .start()
        .await?;
    for node in fleet.nodes() {
        await_node(&admin(&lab, &trusting), node).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_next_address_is_tried_when_the_preferred_one_fails() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().start().await?;
    let node = fleet.node(0);
    node.set_addresses(&[
        ("ExternalIP", &node.address().ip().to_string()),
        ("InternalIP", "127.254.0.1"),
    ])
    .await?;
    let preference = "--kubelet-preferred-address-types=InternalIP,ExternalIP";
    let server = lab.server(PLIMSOLL).flag(preference).start().await?;
    await_node(&admin(&lab, &server), node).await.map(drop)
}

#[tokio::test]
async fn the_node_selector_follows_labels() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(2).start().await?;
    kubectl(&lab, "label node node-0 pool=a").await?;
    let server = lab
        .server(PLIMSOLL)
        .flag("--node-selector=pool in (a)")
        .start()
        .await?;
    let client = admin(&lab, &server);
    await_node(&client, fleet.node(0)).await?;
    assert_eq!(fleet.node(1).scrapes(), 0);

    kubectl(&lab, "label node node-0 pool-").await?;
    kubectl(&lab, "label node node-1 pool=a").await?;
    eventually(
        "only the newly selected node is served",
        PATIENCE,
        async || {
            ensure!(names(&client.get(&format!("{METRICS}/nodes")).await?.json()?) == ["node-1"]);
            Ok(())
        },
    )
    .await
}
