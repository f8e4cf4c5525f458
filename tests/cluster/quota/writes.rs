//! What the controller writes, and what it leaves alone. Most steps are cases that Kotary gets
//! wrong. No other controller runs here, so a quota's status stays as the test sets it.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, Server};
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::*;

fn config(max_cpu: &str) -> Value {
    json!({
        "capacity": "cpu: 100\r\nmemory: \"100Gi\"\r\n",
        "defaultClaimSpec": "cpu: \"1\"\nmemory: 2Gi",
        "ratioMaxAllocationCPU": max_cpu,
    })
}

#[tokio::test]
async fn claims_are_carried_out_with_care() -> Result<()> {
    let lab = Lab::start().await?;
    let server = start(&lab, config(" 0.1\r\n")).await?;
    for name in [
        "keys", "lag", "guarded", "odd", "order", "git", "late", "dry",
    ] {
        create(&lab, namespace(name)).await?;
    }

    every_counter_starts_at_zero(&lab, &server).await?;
    in_order![
        a_grant_keeps_the_quotas_other_keys_and_marks(&lab),
        a_lagging_status_does_not_skip_the_write(&lab),
        a_claim_is_deleted_only_as_it_was_read(&lab),
        a_refused_write_holds_up_no_other_claim(&lab),
        a_malformed_claim_is_rejected_alone(&lab),
        an_old_claim_never_undoes_a_newer_grant(&lab, &server),
        a_kept_claim_stays_and_follows_its_edits(&lab),
        a_replaced_claim_is_not_decided_again(&lab),
        a_late_label_or_a_deleted_quota_brings_the_default(&lab, &server),
        a_bad_config_leaves_the_last_good_one(&lab, &server),
        a_percentage_is_warned_of(&lab, &server),
        a_dry_run_only_reports(&lab, &server)
    ]
}

async fn every_counter_starts_at_zero(lab: &Lab, server: &Server) -> Result<()> {
    for (name, status) in [
        ("claims", "success"),
        ("claims", "rejected"),
        ("claims", "pending"),
        ("default_claims", "success"),
        ("default_claims", "error"),
    ] {
        let series = format!(r#"rq_operator_{name}{{status="{status}"}}"#);
        await_gauge(lab, server, &series, "0").await?;
    }
    Ok(())
}

async fn a_grant_keeps_the_quotas_other_keys_and_marks(lab: &Lab) -> Result<()> {
    let mut old = quota(
        "keys",
        &json!({"requests.cpu": "1", "memory": "3Gi", "pods": "9"}),
    );
    old["metadata"]["labels"] = json!({"team": "a"});
    old["metadata"]["annotations"] = json!({"note": "b"});
    lab.apply(&old).await?;
    create(lab, claim("keys", "cpu", &json!({"cpu": 2}))).await?;
    let hard = json!({"cpu": "2", "requests.cpu": "2", "memory": "3Gi", "pods": "9"});
    await_quota(lab, "keys", &hard).await?;
    let metadata = &get_quota(lab, "keys").await?["metadata"];
    let labels = json!({"team": "a", "creator": "kotary-controller"});
    assert_eq!(metadata["labels"], labels);
    assert_eq!(metadata["annotations"], json!({"note": "b"}));
    Ok(())
}

async fn a_lagging_status_does_not_skip_the_write(lab: &Lab) -> Result<()> {
    let wanted = amounts("2", "2Gi");
    lab.apply(&quota("lag", &amounts("1", "1Gi"))).await?;
    let patch = "-n lag patch quota managed-quota --subresource status --type merge -p";
    kubectl(
        lab,
        &format!("{patch} {}", json!({"status": {"hard": wanted}})),
    )
    .await?;
    create(lab, claim("lag", "again", &wanted)).await?;
    await_quota(lab, "lag", &wanted).await
}

async fn a_claim_is_deleted_only_as_it_was_read(lab: &Lab) -> Result<()> {
    create(lab, claim("guarded", "probe", &json!({}))).await?;
    let rule = "has(request.options.preconditions) \
        && request.options.preconditions.uid == oldObject.metadata.uid \
        && request.options.preconditions.resourceVersion == oldObject.metadata.resourceVersion";
    let deletions = ("DELETE", "resourcequotaclaims");
    add_admission_policy(lab, "guarded", deletions, rule, "delete quotaclaim probe").await?;
    create(lab, claim("guarded", "plain", &amounts("1", "1Gi"))).await?;
    await_quota(lab, "guarded", &amounts("1", "1Gi")).await
}

async fn a_refused_write_holds_up_no_other_claim(lab: &Lab) -> Result<()> {
    lab.apply(&json!([
        namespace("capped"),
        quota("capped", &amounts("1", "1Gi"))
    ]))
    .await?;
    let (updates, rule) = (("UPDATE", "resourcequotas"), "object.spec.hard.cpu != '9'");
    let probe = r#"patch quota managed-quota -p {"spec":{"hard":{"cpu":"9"}}}"#;
    add_admission_policy(lab, "capped", updates, rule, probe).await?;
    create(lab, claim("capped", "refused", &json!({"cpu": 9}))).await?;
    await_event(lab, "refused", "FailedClaim", "against the policy").await?;
    create(lab, claim("guarded", "elsewhere", &json!({"cpu": 2}))).await?;
    await_quota(lab, "guarded", &amounts("2", "1Gi")).await?;
    create(lab, claim("capped", "smaller", &json!({"cpu": 3}))).await?;
    await_claim(lab, "capped", "refused", "REJECTED Superseded").await?;
    await_quota(lab, "capped", &amounts("3", "1Gi")).await
}

async fn a_malformed_claim_is_rejected_alone(lab: &Lab) -> Result<()> {
    for (name, spec, reason) in [
        (
            "dots",
            json!({"cpu": "1.2.3"}),
            "cpu is \"1.2.3\": expected",
        ),
        (
            "negative",
            json!({"memory": -1}),
            "memory is \"-1\": it must not be negative",
        ),
        ("huge", json!({"cpu": "9E"}), "cpu is \"9E\": too large"),
        ("empty", Value::Null, "it names neither"),
    ] {
        create(lab, claim("odd", name, &spec)).await?;
        await_claim(
            lab,
            "odd",
            name,
            &format!("REJECTED Invalid claim: {reason}"),
        )
        .await?;
    }
    create(lab, claim("odd", "sound", &amounts("1", "1G"))).await?;
    await_quota(lab, "odd", &amounts("1", "1G")).await
}

async fn an_old_claim_never_undoes_a_newer_grant(lab: &Lab, server: &Server) -> Result<()> {
    kubectl(lab, "-n order create serviceaccount default").await?;
    let container = json!({"name": "a", "image": "a", "resources": {"requests": {"cpu": 3}}});
    let overrides = json!({"spec": {"containers": [container]}});
    kubectl(
        lab,
        &format!("-n order run a --image a --overrides {overrides}"),
    )
    .await?;
    create(lab, claim("order", "old", &amounts("2", "1Gi"))).await?;
    await_claim(lab, "order", "old", "PENDING Awaiting lower CPU").await?;
    create(lab, claim("order", "new", &amounts("4", "1Gi"))).await?;
    await_claim(
        lab,
        "order",
        "old",
        "REJECTED Superseded by the newer claim new",
    )
    .await?;
    await_quota(lab, "order", &amounts("4", "1Gi")).await?;

    // An edit is a new claim, and its rejection is as final as the first.
    lab.apply(&claim("order", "old", &amounts("11", "1Gi")))
        .await?;
    await_claim(lab, "order", "old", "REJECTED Exceeded CPU").await?;
    set_config_map(lab, "kotary-config", config("0.2")).await?;
    await_gauge(lab, server, "kotary_ratio_max_allocation_cpu", "0.2").await?;
    create(lab, claim("lag", "as-large", &json!({"cpu": 11}))).await?;
    await_quota(lab, "lag", &amounts("11", "2Gi")).await?;
    await_claim(lab, "order", "old", "REJECTED Exceeded CPU").await?;
    await_quota(lab, "order", &amounts("4", "1Gi")).await
}

async fn a_kept_claim_stays_and_follows_its_edits(lab: &Lab) -> Result<()> {
    for cpu in ["3", "4"] {
        let mut kept = claim("git", "kept", &amounts(cpu, "1Gi"));
        kept["metadata"]["annotations"] = json!({"plimsoll.dev/keep": "true"});
        lab.apply(&kept).await?;
        await_claim(
            lab,
            "git",
            "kept",
            &format!("ACCEPTED Granted {cpu} of CPU"),
        )
        .await?;
        await_quota(lab, "git", &amounts(cpu, "1Gi")).await?;
    }
    kubectl(lab, "-n git delete quota managed-quota --wait=false").await?;
    await_quota(lab, "git", &amounts("4", "1Gi")).await
}

/// The rejected claim `order/old` has been edited, and would fit by now.
async fn a_replaced_claim_is_not_decided_again(lab: &Lab) -> Result<()> {
    let manifest = claim("order", "old", &amounts("11", "1Gi")).to_string();
    let rejection = "Exceeded CPU allocation limit claiming 11 but limited to 10";
    lab.kubectl_with_input(["replace", "-f-"], &manifest)
        .await?;
    // Claims are decided in order, so this one's grant shows that the other has had its turn.
    let later = amounts("2", "1Gi");
    create(lab, claim("odd", "later", &later)).await?;
    await_quota(lab, "odd", &later).await?;
    await_quota(lab, "order", &amounts("4", "1Gi")).await?;
    await_claim(lab, "order", "old", &format!("REJECTED {rejection}")).await
}

async fn a_late_label_or_a_deleted_quota_brings_the_default(
    lab: &Lab,
    server: &Server,
) -> Result<()> {
    create(lab, namespace("dying")).await?;
    kubectl(lab, "delete namespace dying --wait=false").await?;
    kubectl(lab, "label namespace dying late keys quota=managed").await?;
    await_quota(lab, "late", &amounts("1", "2Gi")).await?;
    kubectl(lab, "-n late delete quota managed-quota --wait=false").await?;
    await_quota(lab, "late", &amounts("1", "2Gi")).await?;
    for (status, count) in [("success", "2"), ("error", "0")] {
        let series = format!(r#"rq_operator_default_claims{{status="{status}"}}"#);
        await_gauge(lab, server, &series, count).await?;
    }
    Ok(())
}

async fn a_bad_config_leaves_the_last_good_one(lab: &Lab, server: &Server) -> Result<()> {
    set_config_map(lab, "kotary-config", config("0,9")).await?;
    let note = "ratioMaxAllocationCPU: \"0,9\": expected a number";
    await_event(lab, "kotary-config", "InvalidConfig", note).await?;
    await_gauge(lab, server, "plimsoll_quota_config_valid", "0.0").await?;
    create(lab, claim("keys", "large", &json!({"cpu": 21}))).await?;
    let details = "REJECTED Exceeded CPU allocation limit claiming 21 but limited to 20";
    await_claim(lab, "keys", "large", details).await
}

async fn a_percentage_is_warned_of(lab: &Lab, server: &Server) -> Result<()> {
    set_config_map(lab, "kotary-config", config("33")).await?;
    await_gauge(lab, server, "kotary_ratio_max_allocation_cpu", "33.0").await?;
    await_event(lab, "kotary-config", "SuspiciousConfig", "write 0.33").await
}

async fn a_dry_run_only_reports(lab: &Lab, server: &Server) -> Result<()> {
    set_config_map(lab, "plimsoll", json!({"quota": "dry-run"})).await?;
    let mode = r#"plimsoll_controller_mode{controller="quota",mode="dry-run"}"#;
    await_gauge(lab, server, mode, "1").await?;
    create(lab, claim("dry", "trial", &amounts("1", "1Gi"))).await?;
    await_event(lab, "trial", "DryRun", "would be ACCEPTED").await?;
    ensure!(get_quota(lab, "dry").await.is_err());
    set_config_map(lab, "plimsoll", json!({"quota": "on"})).await?;
    await_quota(lab, "dry", &amounts("1", "1Gi")).await
}
