//! A team's claims, beside Kubernetes' own controllers and admission.

use std::time::Instant;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use plimsoll_lab::{Cpu, Fleet, Lab, PATIENCE, Server, eventually, objects};
use serde_json::json;

use super::fixture::*;
use crate::support::*;

#[tokio::test]
async fn a_team_claims_shrinks_and_outgrows_its_quota() -> Result<()> {
    let lab = Lab::builder().controllers().start().await?;
    let fleet = lab.fleet().nodes(1).start().await?;
    let config = json!({"ratioMaxAllocationMemory": "0.28125", "ratioMaxAllocationCPU": "0.25"});
    let server = start(&lab, config).await?;
    create(&lab, namespace("shop")).await?;

    in_order![
        a_claim_over_the_limit_is_rejected(&lab),
        a_pending_shrink_wakes_when_a_pod_completes(&lab, &fleet),
        the_api_server_enforces_the_quota(&lab),
        only_transitions_are_reported(&lab, &server),
        the_gauges_show_the_cluster_and_the_namespace(&lab, &server),
        an_admin_may_claim_but_not_edit_the_quota(&lab),
        an_autoscaler_names_the_claim_that_it_needs(&lab, &fleet)
    ]
}

async fn a_claim_over_the_limit_is_rejected(lab: &Lab) -> Result<()> {
    create(lab, claim("shop", "greedy", &amounts("2", "20Gi"))).await?;
    let details = "Exceeded Memory allocation limit claiming 20Gi but limited to 18Gi";
    await_claim(lab, "shop", "greedy", "REJECTED").await?;
    let table = kubectl(lab, "get quotaclaim -n shop").await?;
    let lines: Vec<_> = rows(&table).iter().map(|it| it.join(" ")).collect();
    let row = format!("greedy 2 20Gi REJECTED {details}");
    assert_eq!(lines, ["NAME CPU RAM STATUS DETAILS", &row]);
    await_event(lab, "greedy", "REJECTED", details).await
}

async fn a_pending_shrink_wakes_when_a_pod_completes(lab: &Lab, fleet: &Fleet) -> Result<()> {
    let requests = amounts("500m", "1536Mi");
    let pods = ["batch-1", "batch-2", "web"].map(|it| pod("shop", it, &requests));
    fleet
        .run(pods.into_iter().collect::<Result<Vec<_>>>()?)
        .await?;
    create(lab, claim("shop", "first", &amounts("3", "18Gi"))).await?;
    await_quota(lab, "shop", &amounts("3", "18Gi")).await?;
    await_event(
        lab,
        "first",
        "ACCEPTED",
        "Granted 3 of CPU and 18Gi of Memory",
    )
    .await?;

    create(lab, claim("shop", "shrink", &json!({"memory": "2Gi"}))).await?;
    let waiting =
        "PENDING Awaiting lower Memory consumption claiming 2Gi but current total of request is";
    let pods = Api::<Pod>::namespaced(lab.client(), "shop");
    let finished = Patch::Merge(json!({"status": {"phase": "Succeeded"}}));
    for (total, pod) in [("4.5Gi", "batch-1"), ("3Gi", "batch-2")] {
        await_claim(lab, "shop", "shrink", &format!("{waiting} {total}")).await?;
        (pods.patch_status(pod, &PatchParams::default(), &finished)).await?;
    }
    let began = Instant::now();
    await_quota(lab, "shop", &amounts("3", "2Gi")).await?;
    println!("the shrink was seen after {:?}", began.elapsed());
    Ok(())
}

async fn the_api_server_enforces_the_quota(lab: &Lab) -> Result<()> {
    let run = async |memory| try_pod(lab, "shop", &amounts("1", memory)).await;
    eventually("only a pod that fits is admitted", PATIENCE, async || {
        run("512Mi").await?;
        let refusal = run("513Mi").await.err().map(|it| it.to_string());
        ensure!(refusal.is_some_and(|it| it.contains("exceeded quota: managed-quota")));
        Ok(())
    })
    .await
}

async fn only_transitions_are_reported(lab: &Lab, server: &Server) -> Result<()> {
    await_event(lab, "shrink", "ACCEPTED", "2Gi").await?;
    for (claim, phase) in [("greedy", "REJECTED"), ("shrink", "PENDING")] {
        await_event(lab, claim, phase, "").await?;
        assert_eq!(events(lab, claim, phase).await?.len(), 1);
    }
    for (status, count) in [("success", "2"), ("rejected", "1"), ("pending", "1")] {
        let series = format!(r#"rq_operator_claims{{status="{status}"}}"#);
        await_gauge(lab, server, &series, count).await?;
    }
    Ok(())
}

async fn the_gauges_show_the_cluster_and_the_namespace(lab: &Lab, server: &Server) -> Result<()> {
    await_gauge(lab, server, "kotary_ratio_max_allocation_cpu", "0.25").await?;
    let (cluster, shop) = (
        r#"{resource="cpu"}"#,
        r#"{namespace="shop",resource="cpu"}"#,
    );
    let memory = r#"{namespace="shop",resource="memory"}"#;
    for (name, labels, value) in [
        ("allocatable", cluster, "16.0"),
        ("reserved", cluster, "3.0"),
        ("claimable", cluster, "13.0"),
        ("namespace_hard", shop, "3.0"),
        ("namespace_requests", shop, "0.5"),
        ("namespace_largest_claim", shop, "4.0"),
        ("namespace_usage", memory, "67108864.0"),
    ] {
        let series = format!("plimsoll_quota_{name}{labels}");
        await_gauge(lab, server, &series, value).await?;
    }
    Ok(())
}

async fn an_admin_may_claim_but_not_edit_the_quota(lab: &Lab) -> Result<()> {
    for role in ["admin", "edit"] {
        let bind = format!("-n shop create rolebinding {role} --clusterrole {role} --user {role}");
        kubectl(lab, &bind).await?;
    }
    for (question, is_allowed) in [
        ("--as admin -n shop create quotaclaim", true),
        ("--as edit -n shop list quotaclaim", true),
        ("--as edit -n shop create quotaclaim", false),
        ("--as admin -n default create quotaclaim", false),
        (
            "--as admin -n shop patch quotaclaim --subresource status",
            false,
        ),
        ("--as admin -n shop patch resourcequota", false),
        ("--as admin -n shop delete resourcequota", false),
    ] {
        eventually(question, PATIENCE, async || {
            let answer = kubectl(lab, &format!("auth can-i {question}")).await;
            ensure!(answer.is_ok() == is_allowed, "{answer:?}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn an_autoscaler_names_the_claim_that_it_needs(lab: &Lab, fleet: &Fleet) -> Result<()> {
    let mut template = objects::template("api");
    template["spec"]["containers"][0]["resources"] = json!({"requests": amounts("1", "64Mi")});
    fleet.spread_load("app", "api", Cpu::millicores(10));
    lab.apply(&objects::deployment("shop", "api", 1, &template))
        .await?;
    let await_fit = async |expected: &str| {
        eventually(expected, PATIENCE, async || {
            let path = "/apis/plimsoll.dev/v1/namespaces/shop/autoscalers/api";
            let autoscaler = lab.get(path).await?;
            let mut conditions =
                (autoscaler["status"]["conditions"].as_array().into_iter()).flatten();
            let fit = conditions.find(|it| it["type"] == "FitsQuota");
            let text = |key| fit.and_then(|it| it[key].as_str()).unwrap_or_default();
            let found = format!("{} {}", text("status"), text("message"));
            ensure!(found.starts_with(expected), "{found}");
            Ok(())
        })
        .await
    };
    let scale_to = async |replicas: u32| {
        let mut autoscaler = objects::autoscaler("shop", "api", &[objects::cpu_metric(50)]);
        autoscaler["spec"]["minReplicas"] = replicas.into();
        lab.apply(&autoscaler).await
    };

    scale_to(3).await?;
    await_fit("False").await?;
    let remedy = "more pods fit the quota managed-quota; \
        a ResourceQuotaClaim of {cpu: 3500m} would let them all fit, and would be ACCEPTED";
    await_event(lab, "api", "QuotaExceeded", remedy).await?;
    create(lab, claim("shop", "room", &json!({"cpu": "3500m"}))).await?;
    await_fit("True").await?;
    scale_to(4).await?;
    await_event(
        lab,
        "api",
        "QuotaExceeded",
        "{cpu: 4500m} would let them all fit, but would be REJECTED: Exceeded CPU allocation limit",
    )
    .await
}
