//! Who gets an answer.

use anyhow::{Result, ensure};
use plimsoll_lab::{Authority, Certificate, Https, Lab, PATIENCE, Pki, eventually};
use serde_json::json;

use crate::support::*;

const NODES: &str = "/apis/metrics.k8s.io/v1beta1/nodes";

fn posing_as_master(client: Https) -> Https {
    client
        .header("x-remote-user", "root")
        .header("x-remote-group", "system:masters")
}

#[tokio::test]
async fn forged_identity_headers_get_nowhere() -> Result<()> {
    let lab = Lab::start().await?;
    let server = lab.server(PLIMSOLL).start().await?;
    let (pki, proxy) = (lab.pki(), || Certificate::client(Pki::AGGREGATOR_NAME));
    let holding = |certificate| server.https().identity(&certificate);
    let token = lab.token("default", "mallory").await?;

    for (case, client, status, message) in [
        ("no certificate", server.https(), 403, "system:anonymous"),
        (
            "the cluster's CA",
            holding(proxy().signed_by(&pki.cluster)?),
            403,
            Pki::AGGREGATOR_NAME,
        ),
        (
            "self-signed",
            holding(proxy().self_signed()?),
            401,
            "Unauthorized",
        ),
        (
            "wrong name",
            holding(Certificate::client("other").signed_by(&pki.front_proxy)?),
            401,
            "Unauthorized",
        ),
        (
            "expired",
            holding(proxy().expired().signed_by(&pki.front_proxy)?),
            401,
            "Unauthorized",
        ),
        (
            "a token",
            server.https().bearer(&token),
            403,
            "default:mallory",
        ),
        (
            "a bad token",
            server.https().bearer("nonsense"),
            401,
            "Unauthorized",
        ),
        (
            "impersonation",
            admin(&lab, &server).header("impersonate-user", "a"),
            403,
            "impersonation",
        ),
        (
            "the real proxy",
            holding(pki.aggregator.clone()),
            200,
            "NodeMetricsList",
        ),
    ] {
        for client in [client.clone(), client.http2()] {
            let reply = posing_as_master(client).get(NODES).await?;
            assert_eq!(reply.status, status, "{case}");
            assert!(reply.text().contains(message), "{case}: {}", reply.text());
        }
    }
    Ok(())
}

#[tokio::test]
async fn rbac_decides_for_every_kind_of_caller_and_a_failed_review_refuses() -> Result<()> {
    let lab = Lab::start().await?;
    let server = lab.server(PLIMSOLL).start().await?;
    let token = lab.token("shop", "reader").await?;
    lab.apply(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "top", "namespace": "shop"},
        "rules": [{"apiGroups": ["metrics.k8s.io"], "resources": ["pods"], "verbs": ["list"]}],
    }))
    .await?;
    kubectl(
        &lab,
        "create rolebinding top -n shop --role top --group staff --serviceaccount shop:reader",
    )
    .await?;

    let certificate = Certificate::client("ann")
        .group("staff")
        .signed_by(&lab.pki().cluster)?;
    let in_many_groups = (0..1000).fold(server.https_as("bo"), |client, n| {
        client.header(
            "x-remote-group",
            &format!("a-directory-group-with-a-long-name-{n}"),
        )
    });
    let proxied = in_many_groups.header("x-remote-group", "staff");
    let own = format!("{METRICS}/namespaces/shop/pods");
    for client in [
        server.https().identity(&certificate),
        server.https().bearer(&token),
        proxied.clone(),
        proxied.http2(),
    ] {
        await_status(&client, &own, 200).await?;
        for denied in [
            "namespaces/blog/pods",
            "pods",
            "nodes",
            "namespaces/shop/pods/web",
        ] {
            assert_eq!(
                client.get(&format!("{METRICS}/{denied}")).await?.status,
                403,
                "{denied}"
            );
        }
    }
    assert_eq!(
        server.https_as("cy").get(&own).await?.json()?["message"],
        "pods.metrics.k8s.io is forbidden: User \"cy\" cannot list resource \"pods\" in API group \
         \"metrics.k8s.io\" in the namespace \"shop\""
    );

    let bindings = lab
        .get("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings")
        .await?;
    for binding in items(&bindings)
        .iter()
        .filter(|it| it["roleRef"]["name"] == "system:auth-delegator")
    {
        lab.kubectl([
            "delete",
            "clusterrolebinding",
            binding["metadata"]["name"].as_str().unwrap(),
        ])
        .await?;
    }
    await_status(&server.https().identity(&certificate), &own, 500).await?;
    assert_eq!(server.https().get("/readyz").await?.status, 200);
    Ok(())
}

#[tokio::test]
async fn both_authorities_follow_the_cluster_even_on_open_connections() -> Result<()> {
    let lab = Lab::start().await?;
    let server = lab.server(PLIMSOLL).start().await?;
    let (users, proxies) = (Authority::new("new users")?, Authority::new("new proxies")?);
    let user = Certificate::client("ann")
        .group("system:masters")
        .signed_by(&users)?;
    let proxy = Certificate::client(Pki::AGGREGATOR_NAME).signed_by(&proxies)?;
    let newcomers = [
        server.https().identity(&user),
        posing_as_master(server.https().identity(&proxy)),
    ];
    for client in &newcomers {
        assert_eq!(client.get(NODES).await?.status, 401);
    }
    let mut old_proxy = posing_as_master(server.https().identity(&lab.pki().aggregator))
        .connect()
        .await?;
    assert_eq!(old_proxy.get(NODES).await?.status, 200);

    lab.trust_clients_of(&[&users])?;
    lab.trust_front_proxies_of(&[&proxies])?;
    for client in &newcomers {
        await_status(client, NODES, 200).await?;
    }
    // The API server only adds to what it has published, so withdrawing a CA takes an edit.
    let patch = json!({"data": {"requestheader-client-ca-file": proxies.pem()}}).to_string();
    lab.kubectl([
        "patch",
        "configmap/extension-apiserver-authentication",
        "-n",
        "kube-system",
        "-p",
        &patch,
    ])
    .await?;
    eventually("the old proxy is refused", PATIENCE, async || {
        ensure!(old_proxy.get(NODES).await?.status == 401);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn authorities_given_as_files_replace_the_clusters() -> Result<()> {
    let lab = Lab::start().await?;
    let own = Authority::new("own")?;
    let file = lab.dir().join("own-ca.crt");
    std::fs::write(&file, own.pem())?;
    let server = (lab.server(PLIMSOLL))
        .flag(format!("--client-ca-file={}", file.display()))
        .flag(format!("--requestheader-client-ca-file={}", file.display()))
        .flag("--requestheader-allowed-names=gate")
        .start()
        .await?;
    for (identity, status) in [
        (lab.pki().admin.clone(), 401),
        (lab.pki().aggregator.clone(), 401),
        (Certificate::client("gate").signed_by(&own)?, 200),
        (Certificate::client("ann").signed_by(&own)?, 403),
    ] {
        assert_eq!(
            posing_as_master(server.https().identity(&identity))
                .get(NODES)
                .await?
                .status,
            status
        );
    }
    Ok(())
}
