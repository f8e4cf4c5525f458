//! `metrics.k8s.io`, as kubectl and other clients see it.

use anyhow::{Result, ensure};
use http::Request;
use plimsoll_lab::{
    Fleet, Lab, Memory, PATIENCE, Pod, PodSpec, Server, Usage, eventually, objects,
};
use serde_json::{Value, json};

use crate::support::*;

/// Two nodes; `shop/web-0` and `shop/db` on the first, `shop/web-1` and `blog/web` on the second.
async fn shop(lab: &Lab) -> Result<(Fleet, Vec<Pod>, Server)> {
    let fleet = lab.fleet().nodes(2).start().await?;
    fleet
        .node(0)
        .set_usage(Usage::new(4000, 16384).with_swap(Memory::mebibytes(5)));
    fleet.node(1).set_usage(Usage::new(800, 2048));
    let web = |namespace, name, cpu| {
        PodSpec::new(namespace, name)
            .label("app", "web")
            .container("app", Usage::new(cpu, 64))
    };
    let swapping = Usage::new(1200, 900).with_swap(Memory::mebibytes(3));
    let pods = fleet
        .run([
            web("shop", "web-0", 250)
                .init_container("setup")
                .sidecar("proxy", Usage::new(110, 8)),
            web("shop", "web-1", 300).label("rank", "7"),
            PodSpec::new("shop", "db")
                .label("app", "db")
                .container("db", swapping),
            web("blog", "web", 150),
        ])
        .await?;
    let server = lab.server(PLIMSOLL).start().await?;
    for pod in &pods {
        await_pod(&admin(lab, &server), pod).await?;
    }
    Ok((fleet, pods, server))
}

/// Compares a line of `kubectl top` with a known usage.
fn ensure_row_is_near(
    row: &[&str],
    cpu_column: usize,
    memory_column: usize,
    expected: Usage,
) -> Result<()> {
    let shown = Usage::from_json(&json!({"cpu": row[cpu_column], "memory": row[memory_column]}))?;
    shown.ensure_near(expected.with_swap(Memory::default()), TOLERANCE)
}

#[tokio::test]
async fn kubectl_shows_the_known_usage_through_the_aggregator() -> Result<()> {
    let lab = Lab::start().await?;
    let (fleet, pods, server) = shop(&lab).await?;
    server.register(BOTH_VERSIONS).await?;

    let top = kubectl(&lab, "top nodes --no-headers").await?;
    assert_eq!(rows(&top).len(), 2);
    for (row, node) in rows(&top).iter().zip(fleet.nodes()) {
        assert_eq!(row[0], node.name());
        ensure_row_is_near(row, 1, 3, node.usage())?;
    }

    let top = kubectl(&lab, "top pods -A --containers --no-headers").await?;
    assert_eq!(
        rows(&top).len(),
        5,
        "the sidecar counts and the init container does not: {top}"
    );
    for row in rows(&top) {
        let pod = pods
            .iter()
            .find(|pod| [pod.namespace(), pod.name()] == row[..2])
            .unwrap();
        ensure_row_is_near(&row, 3, 4, pod.usage()?[row[2]])?;
    }

    let top = kubectl(&lab, "top pods -n shop -l app=web --no-headers").await?;
    assert_eq!(
        rows(&top).iter().map(|row| row[0]).collect::<Vec<_>>(),
        ["web-0", "web-1"]
    );
    ensure_row_is_near(&rows(&top)[0], 1, 2, Usage::new(360, 72))?;

    for version in BOTH_VERSIONS {
        let raw = kubectl(
            &lab,
            &format!("get --raw /apis/{version}/namespaces/shop/pods/db"),
        )
        .await?;
        let metrics: Value = serde_json::from_str(&raw)?;
        assert_eq!(
            (&metrics["apiVersion"], &metrics["kind"]),
            (&json!(version), &json!("PodMetrics"))
        );
        assert_eq!(metrics["metadata"]["labels"], json!({"app": "db"}));
        assert_eq!(metrics["containers"][0]["usage"]["swap"], "3Mi");
        ensure_pod_is_right(&metrics, &pods[2])?;
    }

    let table = kubectl(&lab, "get podmetrics -A -o wide --show-labels").await?;
    assert_eq!(
        rows(&table)[0],
        [
            "NAMESPACE",
            "NAME",
            "CPU",
            "MEMORY",
            "WINDOW",
            "SWAP",
            "LABELS"
        ]
    );
    let db = &rows(&table)[2];
    assert_eq!(
        [db[1], db[3], db[5], db[6]],
        ["db", "900Mi", "3Mi", "app=db"]
    );

    for output in ["plaintext", "plaintext-openapiv2"] {
        eventually("the aggregator has read the schema", PATIENCE, async || {
            let text = kubectl(
                &lab,
                &format!("explain podmetrics.containers --output {output}"),
            )
            .await?;
            ensure!(
                text.contains("sidecars included") && text.contains("usage"),
                "{text}"
            );
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn selectors_and_errors_follow_the_contract() -> Result<()> {
    let lab = Lab::start().await?;
    let (_fleet, _pods, server) = shop(&lab).await?;
    let client = admin(&lab, &server);

    for (query, expected) in [
        ("pods?limit=1", &["web", "db", "web-0", "web-1"][..]),
        ("pods?labelSelector=app+notin+(web)", &["db"]),
        ("pods?labelSelector=rank%3E6", &["web-1"]),
        (
            "namespaces/shop/pods?labelSelector=!rank,app%3Dweb",
            &["web-0"],
        ),
        (
            "pods?fieldSelector=spec.nodeName%3Dnode-1",
            &["web", "web-1"],
        ),
        (
            "pods?fieldSelector=metadata.namespace%3Dshop,metadata.name!%3Ddb",
            &["web-0", "web-1"],
        ),
        (
            "namespaces/blog/pods?fieldSelector=metadata.namespace%3Dshop",
            &[],
        ),
        ("namespaces/empty/pods", &[]),
        (
            "nodes?labelSelector=kubernetes.io/hostname%3Dnode-1",
            &["node-1"],
        ),
        ("nodes/?fieldSelector=metadata.name%3Dnode-0", &["node-0"]),
    ] {
        let list = client
            .get(&format!("{METRICS}/{query}"))
            .await?
            .success()?
            .json()?;
        assert!(list["items"].is_array());
        assert_eq!(names(&list), expected, "{query}");
    }

    for (query, code, message) in [
        ("pods?labelSelector=app+in+(", 400, "invalid labelSelector"),
        (
            "pods?fieldSelector=status.phase%3DRunning",
            400,
            "not a known field selector",
        ),
        (
            "nodes?fieldSelector=spec.nodeName%3Dx",
            400,
            "not a known field selector",
        ),
        (
            "namespaces/shop/pods/nobody",
            404,
            "pods \"nobody\" not found",
        ),
        ("nodes/nobody", 404, "node \"nobody\" not found"),
        ("pods/db", 404, "could not find"),
        ("namespaces/shop/nodes", 404, "could not find"),
        ("pods?watch=true", 405, "watch is not supported"),
        (
            &format!("pods?labelSelector={}", "a".repeat(40_000)),
            414,
            "longer than",
        ),
    ] {
        let reply = client.get(&format!("{METRICS}/{query}")).await?;
        let status = reply.json()?;
        assert_eq!(
            (reply.status.as_u16(), &status["code"], &status["kind"]),
            (code, &json!(code), &json!("Status"))
        );
        assert!(
            status["message"].as_str().unwrap().contains(message),
            "{status}"
        );
    }
    let delete = Request::delete(format!("{METRICS}/nodes/node-0")).body("")?;
    assert_eq!(client.connect().await?.send(delete).await?.status, 405);
    Ok(())
}

#[tokio::test]
async fn tables_metadata_and_protobuf_are_served_on_request() -> Result<()> {
    let lab = Lab::start().await?;
    let (_fleet, _pods, server) = shop(&lab).await?;
    let client = admin(&lab, &server);

    let view = async |kind: &str, path: &str| {
        let accept = format!("application/json;as={kind};g=meta.k8s.io;v=v1");
        client
            .clone()
            .header("accept", &accept)
            .get(&format!("{METRICS}/{path}"))
            .await?
            .json()
    };
    let list = view("PartialObjectMetadataList", "nodes").await?;
    assert_eq!(
        (&list["kind"], names(&list)),
        (
            &json!("PartialObjectMetadataList"),
            vec!["node-0", "node-1"]
        )
    );
    assert_eq!(items(&list)[0].get("usage"), None);
    assert_eq!(
        view("PartialObjectMetadata", "nodes/node-0").await?["kind"],
        "PartialObjectMetadata"
    );
    assert_eq!(view("PartialObjectMetadata", "nodes").await?["code"], 406);
    let table = view("Table", "nodes/node-0?includeObject=Object").await?;
    assert_eq!(table["rows"][0]["object"]["usage"]["memory"], "16Gi");
    assert_eq!(
        view("Table", "nodes?includeObject=None").await?["rows"][1]["object"],
        Value::Null
    );

    // What `kubectl top` asks for, and so what the tests of it read.
    let go_client = client.header("accept", "application/vnd.kubernetes.protobuf, */*");
    for (version, media_type) in [
        ("v1beta1", "application/vnd.kubernetes.protobuf"),
        ("v1", "application/json"),
    ] {
        let reply = go_client
            .get(&format!("/apis/metrics.k8s.io/{version}/pods"))
            .await?;
        assert_eq!(reply.success()?.headers["content-type"], media_type);
    }
    Ok(())
}

#[tokio::test]
async fn both_forms_of_discovery_list_the_same_resources() -> Result<()> {
    let lab = Lab::start().await?;
    let server = lab.server(PLIMSOLL).start().await?;
    let client = server.https_as("system:kube-aggregator");

    let groups = client.get("/apis").await?.json()?;
    assert_eq!(
        groups["groups"][0]["versions"][1]["groupVersion"],
        "metrics.k8s.io/v1beta1"
    );
    assert_eq!(
        client.get("/apis/metrics.k8s.io/").await?.json()?["kind"],
        "APIGroup"
    );
    let legacy = client.get(METRICS).await?.json()?;
    assert_eq!(legacy["resources"][1]["verbs"], json!(["get", "list"]));

    let media_type = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    let reply = client
        .clone()
        .header("accept", media_type)
        .get("/apis")
        .await?;
    assert_eq!(reply.headers["content-type"], media_type);
    let pods = &reply.json()?["items"][0]["versions"][1]["resources"][1];
    assert_eq!(pods["resource"], legacy["resources"][1]["name"]);
    assert_eq!(pods["responseKind"]["kind"], legacy["resources"][1]["kind"]);

    assert_eq!(
        client.get("/version").await?.json()?["gitVersion"],
        concat!("v", env!("CARGO_PKG_VERSION"))
    );
    assert_eq!(client.get("/apis/metrics.k8s.io/v2").await?.status, 404);
    Ok(())
}

#[tokio::test]
async fn managed_fields_of_any_bytes_or_depth_stop_no_watch_and_no_list() -> Result<()> {
    let lab = Lab::start().await?;
    lab.grant_custom_metrics().await?;
    let (fleet, _pods, server) = shop(&lab).await?;
    let create = async |version: &str, kinds: &str, spec: Value| {
        let fields = json!({"f:metadata": {"f:annotations": {"f:~": {}}}});
        let managed = json!({"manager": "tenant", "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": fields});
        let object = json!({"metadata": {"name": "odd", "managedFields": [managed]}, "spec": spec});
        let spoil = |byte| if byte == b'~' { 0xff } else { byte };
        let root = if version == "v1" { "api" } else { "apis" };
        let request = Request::post(format!("/{root}/{version}/namespaces/shop/{kinds}"))
            .header("content-type", "application/json")
            .body(object.to_string().bytes().map(spoil).collect())?;
        let echo = lab.client().request_text(request).await;
        ensure!(matches!(echo, Err(kube::Error::FromUtf8(_))), "{echo:?}");
        anyhow::Ok(())
    };
    let container = json!({"name": "app", "image": "app"});
    create("v1", "pods", json!({"containers": [container]})).await?;
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let hpa = json!({"scaleTargetRef": target, "maxReplicas": 2});
    create("autoscaling/v2", "horizontalpodautoscalers", hpa).await?;
    let mut deep = objects::hpa("shop", "deep", &[]);
    objects::nest_managed_fields(&mut deep);
    (lab.kubectl_with_input(["create", "-f-"], &deep.to_string())).await?;

    let later = PodSpec::new("shop", "later").container("app", Usage::new(100, 16));
    let later = fleet.node(0).run(later).await?;
    await_pod(&admin(&lab, &server), &later).await?;
    let restarted = lab.server(PLIMSOLL).start().await?;
    await_pod(&admin(&lab, &restarted), &later).await?;
    await_log(&restarted, "listed horizontalpodautoscalers").await?;
    let log = server.log();
    assert!(
        !log.contains("UTF-8") && !log.contains("recursion"),
        "{log}"
    );
    Ok(())
}
