//! `quota.plimsoll.dev` through the aggregator, with no controller and no CRD.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, Server, Usage, eventually};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

const API: &str = "/apis/quota.plimsoll.dev/v1";

#[tokio::test]
async fn the_quota_api_answers_without_the_controller() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(2).start().await?;
    let web = pod("shop", "web", &amounts("500m", "1Gi"))?;
    fleet.node(0).run(web).await?;
    let others = quota("default", &amounts("42", "8Gi"));
    lab.apply(&json!([quota("shop", &amounts("2", "4Gi")), others]))
        .await?;
    let config = json!({"ratioOverCommitCPU": "1.5", "ratioMaxAllocationMemory": "0.25"});
    set_config_map(&lab, "ratios", config).await?;
    let flags = ["--controllers=none", "--quota-config=kube-system/ratios"];
    install_rights(&lab, &[flags[0], "--apis=quota", "--arg", flags[1]]).await?;
    let server = lab.server(PLIMSOLL).flags(flags).start().await?;
    ensure!(!server.log().contains("listed resourcequotas"));
    server.register(&["quota.plimsoll.dev/v1"]).await?;

    in_order![
        the_capacity_adds_up(&lab),
        usage_stands_beside_quota_and_requests(&lab),
        a_review_answers_and_stores_nothing(&lab),
        a_viewer_sees_only_its_own_namespace(&lab),
        nothing_can_be_claimed_in_a_terminating_namespace(&lab),
        odd_requests_are_refused(&lab, &server)
    ]
}

async fn the_capacity_adds_up(lab: &Lab) -> Result<()> {
    let table = kubectl(lab, "get clustercapacities --no-headers").await?;
    let row = "cluster 2 32/128Gi 48/128Gi 44/12Gi 4/116Gi 32/32Gi";
    assert_eq!(rows(&table), rows(row));
    let capacity = lab.get(&format!("{API}/clustercapacities/cluster")).await?;
    assert_eq!(capacity["status"]["claimable"], amounts("4", "116Gi"));
    Ok(())
}

async fn usage_stands_beside_quota_and_requests(lab: &Lab) -> Result<()> {
    let status = eventually("the pod is measured", PATIENCE, async || {
        let path = format!("{API}/namespaces/shop/namespaceusages/shop");
        let status = lab.get(&path).await?["status"].take();
        Usage::from_json(&status["usage"])?.ensure_near(Usage::new(250, 64), TOLERANCE)?;
        Ok(status)
    })
    .await?;
    assert_eq!(status["quota"], amounts("2", "4Gi"));
    assert_eq!(status["requests"], amounts("500m", "1Gi"));
    assert_eq!(status["largestClaim"], amounts("6", "32Gi"));

    let table = kubectl(lab, "get namespaceusages -n default --no-headers").await?;
    assert_eq!(rows(&table), rows("default 42 0 0 42 8Gi 0 0 32Gi"));
    let selector = "labelSelector=kubernetes.io/metadata.name%3Dshop";
    let selected = lab
        .get(&format!("{API}/namespaceusages?{selector}"))
        .await?;
    assert_eq!(names(&selected), ["shop"]);
    Ok(())
}

async fn review(lab: &Lab, flags: &str, spec: &Value) -> Result<Value> {
    let review = json!({
        "apiVersion": "quota.plimsoll.dev/v1",
        "kind": "ClaimReview",
        "metadata": {"annotations": {"a": "b"}},
        "spec": spec,
    });
    let create = format!("create -f- -o json {flags}");
    let answer = (lab.kubectl_with_input(create.split_whitespace(), &review.to_string())).await?;
    Ok(serde_json::from_str::<Value>(&answer)?["status"].take())
}

async fn a_review_answers_and_stores_nothing(lab: &Lab) -> Result<()> {
    eventually("kubectl has the schema", PATIENCE, async || {
        let explained = kubectl(lab, "explain claimreviews.status").await?;
        ensure!(explained.contains("largestClaim"), "{explained}");
        let swagger = kubectl(lab, "get --raw /openapi/v2").await?;
        ensure!(swagger.contains("dev.plimsoll.quota.v1.ClaimReview"));
        Ok(())
    })
    .await?;
    for (spec, phase, details) in [
        (json!({"cpu": 6}), "ACCEPTED", "Granted 6 of CPU and 4Gi"),
        (
            json!({"cpu": "6.5"}),
            "REJECTED",
            "Not enough CPU claiming 6500m but 6",
        ),
        (json!({"memory": "1G"}), "PENDING", "Awaiting lower Memory"),
        (json!({"cpu": -0.5}), "REJECTED", "Invalid claim"),
    ] {
        let status = review(lab, "-n shop", &spec).await?;
        let says = status["details"].as_str().unwrap_or_default();
        ensure!(
            status["phase"] == phase && says.starts_with(details),
            "{status}"
        );
    }
    let hard = &get_quota(lab, "shop").await?["spec"]["hard"];
    assert_eq!(*hard, amounts("2", "4Gi"));
    Ok(())
}

async fn a_viewer_sees_only_its_own_namespace(lab: &Lab) -> Result<()> {
    let bind = "-n shop create rolebinding ann --user ann --clusterrole plimsoll:quota-reader";
    kubectl(lab, bind).await?;
    let spec = json!({"cpu": 1});
    eventually("ann may ask", PATIENCE, async || {
        kubectl(lab, "--as ann -n shop get namespaceusages shop").await?;
        review(lab, "--as ann -n shop", &spec).await
    })
    .await?;
    for (outcome, refusal) in [
        (
            kubectl(lab, "--as ann get namespaceusages -A").await.err(),
            "Forbidden",
        ),
        (
            kubectl(lab, "--as ann get clustercapacities").await.err(),
            "Forbidden",
        ),
        (
            review(lab, "--as ann -n default", &spec).await.err(),
            "Forbidden",
        ),
        (
            kubectl(lab, "--as ann -n shop get namespaceusages default")
                .await
                .err(),
            "NotFound",
        ),
    ] {
        ensure!(outcome.is_some_and(|it| it.to_string().contains(refusal)));
    }
    Ok(())
}

async fn nothing_can_be_claimed_in_a_terminating_namespace(lab: &Lab) -> Result<()> {
    create(lab, namespace("dying")).await?;
    kubectl(lab, "delete namespace dying --wait=false").await?;
    let expected = json!({
        "phase": "REJECTED",
        "details": "The namespace is terminating",
        "largestClaim": {},
    });
    eventually("the review is rejected", PATIENCE, async || {
        let status = review(lab, "-n dying", &json!({"cpu": 1})).await?;
        ensure!(status == expected, "{status}");
        Ok(())
    })
    .await?;
    let path = format!("{API}/namespaces/dying/namespaceusages/dying");
    assert_eq!(lab.get(&path).await?["status"]["largestClaim"], json!({}));
    Ok(())
}

async fn odd_requests_are_refused(lab: &Lab, server: &Server) -> Result<()> {
    let (reviews, sound) = ("namespaces/shop/claimreviews", r#"{"spec":{"cpu":1}}"#);
    for (method, path, body, status) in [
        ("POST", reviews, sound, 201),
        ("POST", reviews, "cpu: 1", 400),
        ("POST", reviews, r#"{"kind":"Pod"}"#, 400),
        (
            "POST",
            reviews,
            r#"{"metadata":{"namespace":"default"}}"#,
            400,
        ),
        ("POST", "namespaces/none/claimreviews", sound, 404),
        ("POST", "claimreviews", sound, 405),
        ("POST", "clustercapacities", sound, 405),
        ("GET", reviews, "", 405),
        ("GET", "clustercapacities/other", "", 404),
    ] {
        let request = http::Request::builder().method(method);
        let request = request.uri(format!("{API}/{path}")).body(body)?;
        let reply = admin(lab, server).connect().await?.send(request).await?;
        assert_eq!(reply.status, status, "{path} {body}: {}", reply.text());
    }
    Ok(())
}
