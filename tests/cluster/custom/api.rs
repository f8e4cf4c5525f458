//! The API as its clients see it, through the aggregator.

use anyhow::{Result, ensure};
use plimsoll_lab::{
    Credentials, CustomValues, Demand, PATIENCE, PodPage, PodServer, eventually, objects,
};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

const DURATION: &str = "http_request_duration_seconds";

#[tokio::test]
async fn the_api_serves_pods_and_objects_in_both_versions() -> Result<()> {
    let stage = Fixture::start().await?;
    let _servers = open_shop(&stage).await?;
    concurrently![
        names_follow_the_adapters_rules(&stage),
        selectors_pick_pods_and_series(&stage),
        objects_sum_their_pods(&stage),
        a_sum_is_never_too_low(&stage),
        a_rate_survives_a_restart(&stage),
    ]?;
    in_order![
        each_version_has_its_wire_form(&stage),
        discovery_lists_what_is_in_demand(&stage),
        a_podtarget_lists_what_its_pod_offers(&stage),
        rights_end_at_the_namespace(&stage)
    ]
}

async fn open_shop(stage: &Fixture) -> Result<[PodServer; 3]> {
    let slow = Demand {
        slowest_seconds: 10.0,
        ..Demand::new(5.0, 10.0)
    };
    let other = stage.annotated("shop", "db").label("app", "db");
    Ok([
        stage
            .serve("shop", "a", PodPage::under(Demand::new(3.0, 90.0)))
            .await?,
        stage.serve("shop", "b", PodPage::under(slow)).await?,
        stage
            .run(other)
            .await?
            .serve(PodPage::text("queue_length 100\nshop_only 7"))
            .await?,
    ])
}

async fn names_follow_the_adapters_rules(stage: &Fixture) -> Result<()> {
    for (metric, value) in [
        ("queue_length", 3.0),
        ("http_requests", 90.0),
        ("http_requests_per_second", 90.0),
        (&format!("{DURATION}_avg"), 0.5),
        (&format!("{DURATION}_p50"), 0.5),
        (&format!("{DURATION}_p99"), 0.99),
    ] {
        stage
            .await_values(&format!("shop/pods/a/{metric}"), &[("a", value)])
            .await?;
    }
    Ok(())
}

async fn selectors_pick_pods_and_series(stage: &Fixture) -> Result<()> {
    let all = [("a", 3.0), ("b", 5.0), ("db", 100.0)];
    stage.await_values("shop/pods/*/queue_length", &all).await?;
    stage
        .await_values(
            "shop/pods/%2A/queue_length?labelSelector=app%3Dweb",
            &all[..2],
        )
        .await?;
    let posts = "shop/pods/%2A/http_requests?metricLabelSelector=method%3DPOST";
    stage
        .await_values(posts, &[("a", 22.5), ("b", 2.5)])
        .await?;
    let malformed = in_namespaces("shop/pods/a/queue_length?metricLabelSelector=%3D%3D");
    await_status(&stage.client(), &malformed, 400).await
}

async fn objects_sum_their_pods(stage: &Fixture) -> Result<()> {
    let workloads = ["Deployment", "StatefulSet", "ReplicaSet"].map(|kind| {
        let mut workload = objects::deployment("shop", "web", 2, &objects::template("web"));
        workload["kind"] = kind.into();
        workload
    });
    stage.lab.apply(&json!(workloads)).await?;
    stage
        .lab
        .apply(&objects::service("shop", "web", 8080))
        .await?;
    for resource in [
        "services",
        "deployments.apps",
        "statefulsets.apps",
        "replicasets.apps",
    ] {
        let path = format!("shop/{resource}/web/http_requests");
        stage.await_values(&path, &[("web", 100.0)]).await?;
    }
    // Of 100 requests, the 5 slowest are the slower half of b's. No mean of percentiles gives that.
    let merged = format!("shop/services/web/{DURATION}_p95");
    stage.await_values(&merged, &[("web", 5.0)]).await?;
    stage
        .await_values("shop/metrics/queue_length", &[("shop", 108.0)])
        .await?;
    eventually("the node has its pods' sum", PATIENCE, async || {
        let list = stage
            .lab
            .get(&format!("{CUSTOM}/nodes/node-0/shop_only"))
            .await?;
        CustomValues::from_json(&list)?.ensure_near(&[("node-0", 7.0)], 0)
    })
    .await
}

async fn a_sum_is_never_too_low(stage: &Fixture) -> Result<()> {
    let sum = "sum/services/web/queue_length";
    let _serving = stage
        .serve("sum", "serving", PodPage::text("queue_length 2"))
        .await?;
    stage.run(stage.annotated("sum", "silent")).await?;
    stage
        .lab
        .apply(&objects::service("sum", "web", 8080))
        .await?;

    stage.set_long_ready("sum", "silent", "True").await?;
    stage
        .await_reason(sum, "pod silent: cannot scrape it")
        .await?;
    stage.set_long_ready("sum", "silent", "False").await?;
    stage.await_values(sum, &[("web", 2.0)]).await?;

    stage.run(stage.annotated("sum", "starting")).await?;
    stage
        .await_reason("sum/pods/starting/queue_length", "refused")
        .await?;
    stage.await_values(sum, &[("web", 2.0)]).await.map(drop)
}

async fn a_rate_survives_a_restart(stage: &Fixture) -> Result<()> {
    let (path, demand) = ("restart/pods/a/http_requests", Demand::new(0.0, 40.0));
    let server = stage.serve("restart", "a", PodPage::under(demand)).await?;
    stage.await_values(path, &[("a", 40.0)]).await?;
    await_pod_scrapes(&server, 3).await?;
    server.set_page(PodPage::under(demand));
    for _ in 0..3 {
        await_pod_scrapes(&server, 1).await?;
        let rate =
            CustomValues::from_json(&stage.lab.get(&in_namespaces(path)).await?)?.get("a")?;
        ensure!((15.0..60.0).contains(&rate), "{rate}");
    }
    server.set_demand(Demand::new(0.0, 400.0))?;
    stage.await_values(path, &[("a", 400.0)]).await.map(drop)
}

async fn each_version_has_its_wire_form(stage: &Fixture) -> Result<()> {
    let selector = json!({"matchLabels": {"method": "GET"}});
    for (version, window, mut item) in [
        (
            "v1beta1",
            "window",
            json!({"metricName": "http_requests", "selector": selector}),
        ),
        (
            "v1beta2",
            "windowSeconds",
            json!({"metric": {"name": "http_requests", "selector": selector}}),
        ),
    ] {
        let api_version = format!("custom.metrics.k8s.io/{version}");
        let path = "namespaces/shop/pods/a/http_requests?metricLabelSelector=method%3DGET";
        let list = stage
            .lab
            .get(&format!("/apis/{api_version}/{path}"))
            .await?;
        let served = &list["items"][0];
        served["timestamp"]
            .as_str()
            .unwrap_or_default()
            .parse::<jiff::Timestamp>()?;
        ensure!(
            served["value"].is_string() && served[window].is_u64(),
            "{list}"
        );

        item["describedObject"] =
            json!({"kind": "Pod", "apiVersion": "v1", "namespace": "shop", "name": "a"});
        for varying in ["timestamp", "value", window] {
            item[varying] = served[varying].clone();
        }
        let expected = json!({"kind": "MetricValueList", "apiVersion": api_version, "metadata": {}, "items": [item]});
        assert_eq!(list, expected);
    }
    Ok(())
}

async fn discovery_lists_what_is_in_demand(stage: &Fixture) -> Result<()> {
    let listed = stage.lab.get(CUSTOM).await?;
    let entry = |name: &str| {
        listed["resources"]
            .as_array()?
            .iter()
            .find(|it| it["name"] == name)
    };
    for (name, namespaced) in [
        ("pods/network_receive_bytes", true),
        ("nodes/cpu_usage", false),
        ("pods/http_requests", true),
        ("deployments.apps/http_requests", true),
        ("namespaces/queue_length", false),
    ] {
        let expected = json!({
            "name": name, "singularName": "", "namespaced": namespaced,
            "kind": "MetricValueList", "verbs": ["get"],
        });
        assert_eq!(entry(name), Some(&expected));
    }
    ensure!(
        entry(&format!("pods/{DURATION}_p90")).is_none(),
        "nobody asked for it"
    );

    let group = stage.lab.get("/apis/custom.metrics.k8s.io").await?;
    assert_eq!(group["preferredVersion"]["version"], "v1beta2");
    // This fails if any group's discovery is stale or cannot be read.
    kubectl(&stage.lab, "api-resources").await?;
    // The group's `pods` must not hide the real ones.
    ensure!(kubectl(&stage.lab, "get pod a -n shop -o name").await? == "pod/a\n");
    Ok(())
}

async fn a_podtarget_lists_what_its_pod_offers(stage: &Fixture) -> Result<()> {
    let offered = "get podtarget a -n shop -o jsonpath={.status.pages[0].metrics[*]}";
    let offered = kubectl(&stage.lab, offered).await?;
    let histogram =
        ["avg", "count", "p50", "p90", "p95", "p99"].map(|it| format!("{DURATION}_{it}"));
    assert_eq!(
        offered,
        format!("{} http_requests queue_length", histogram.join(" "))
    );

    let table = kubectl(&stage.lab, "get podtargets -n shop -l app=db").await?;
    let url = format!(
        "http://{}/metrics",
        stage.fleet.addresses_of("app", "db")["db"]
    );
    assert_eq!(
        rows(&table),
        [vec!["NAME", "PAGES", "MESSAGE"], vec!["db", &url]]
    );
    let cause = "get podtarget silent -n sum -o jsonpath={.status.pages[0].cause}";
    assert_eq!(kubectl(&stage.lab, cause).await?, "Refused");
    Ok(())
}

async fn rights_end_at_the_namespace(stage: &Fixture) -> Result<()> {
    let lab = &stage.lab;
    let token = lab.token("shop", "tenant").await?;
    let grant = "create rolebinding tenant -n shop --clusterrole=plimsoll:custom-reader \
        --serviceaccount=shop:tenant";
    kubectl(lab, grant).await?;
    let tenant = lab.kubeconfig_for("tenant", Credentials::Token(&token))?;
    let get = async |path: &str| {
        kubectl(
            lab,
            &format!(
                "--kubeconfig={} get --raw {CUSTOM}/{path}",
                tenant.display()
            ),
        )
        .await
    };
    for own in ["pods/*/queue_length", "metrics/queue_length"] {
        let path = format!("namespaces/shop/{own}");
        eventually("the tenant reads its own", PATIENCE, async || {
            get(&path).await
        })
        .await?;
    }
    // The server decides too, not only the API server in front of it.
    let direct = stage.server.https().bearer(&token);
    for foreign in [
        "namespaces/sum/pods/*/queue_length",
        "namespaces/sum/metrics/queue_length",
        "nodes/node-0/shop_only",
    ] {
        ensure!(
            get(foreign)
                .await
                .is_err_and(|it| it.to_string().contains("Forbidden"))
        );
        assert_eq!(
            direct.get(&format!("{CUSTOM}/{foreign}")).await?.status,
            403
        );
    }
    for detour in [
        "shop/nodes/node-0/shop_only",
        "shop/namespaces/sum/queue_length",
    ] {
        assert_eq!(direct.get(&in_namespaces(detour)).await?.status, 404);
    }
    Ok(())
}
