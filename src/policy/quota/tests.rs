//! Most of these are cases that Kotary gets wrong. Those that are about writes are cluster tests.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{headroom::QuotaShortfall, *};
use crate::{
    cluster::from_json,
    model::{
        Name, Node, Pod, WallTime,
        quota::{
            Amount, Amounts, ClaimPhase, ClaimSpec, MANAGED_QUOTA, Namespace, PerResource, Quota,
            QuotaClaim, QuotaConfig, RESOURCES,
        },
    },
};

fn list(cpu: &str, memory: &str) -> Value {
    json!({"cpu": cpu, "memory": memory})
}

fn amounts(cpu: &str, memory: &str) -> Amounts {
    let spec = ClaimSpec::parse(&list(cpu, memory)).unwrap();
    spec.0.unwrap_or(Amounts::default())
}

/// Has 10 CPUs and 60Gi.
fn worker() -> Value {
    let ready = json!([{"type": "Ready", "status": "True"}]);
    json!({"metadata": {}, "status": {"allocatable": list("10", "60Gi"), "conditions": ready}})
}

fn quota(namespace: &str, name: &str, spec: &Value) -> Quota {
    let metadata = json!({"namespace": namespace, "name": name, "resourceVersion": "1"});
    from_json(json!({"metadata": metadata, "spec": spec}))
}

fn managed(namespace: &str, cpu: &str, memory: &str) -> Quota {
    quota(
        namespace,
        MANAGED_QUOTA,
        &json!({"hard": list(cpu, memory)}),
    )
}

/// With one worker.
fn accounting_with(config: &[(&str, &str)], quotas: &[Quota]) -> QuotaAccounting {
    let data = config
        .iter()
        .map(|&(key, value)| (key.into(), value.into()));
    let (config, _) = QuotaConfig::parse(&data.collect()).unwrap();
    QuotaAccounting::new(&config, [from_json::<Node>(worker())], quotas)
}

fn accounting_for(quotas: &[Quota]) -> QuotaAccounting {
    accounting_with(&[], quotas)
}

/// The phase and details of a claim in the namespace `a`.
fn answer(accounting: &QuotaAccounting, spec: &Value, requests: Amounts) -> String {
    let decision = accounting.decide_claim("a", &ClaimSpec::parse(spec), requests);
    format!("{} {decision}", decision.phase().name())
}

fn idle_answer(accounting: &QuotaAccounting, spec: &Value) -> String {
    answer(accounting, spec, Amounts::default())
}

fn pod(phase: &str, spec: &Value) -> Pod {
    from_json(json!({"metadata": {}, "spec": spec, "status": {"phase": phase}}))
}

fn container(cpu: &str) -> Value {
    json!({"name": "c", "resources": {"requests": list(cpu, "1Gi")}})
}

#[test]
fn each_blocker_is_reported_in_kotarys_words() {
    let ratios = [
        ("ratioMaxAllocationCPU", "0.33"),
        ("ratioMaxAllocationMemory", "0.3"),
    ];
    let accounting = accounting_with(&ratios, &[managed("b", "7500m", "57.36Gi")]);
    #[rustfmt::skip]
    let cases = [
        ("1", "1Gi", "PENDING Awaiting lower Memory consumption claiming 1Gi but current total of request is 1.5Gi"),
        ("1000m", "2Gi", "PENDING Awaiting lower CPU consumption claiming 1 but current total of CPU request is 1200m"),
        ("9", "20Gi", "REJECTED Exceeded Memory allocation limit claiming 20Gi but limited to 18Gi"),
        ("9", "3Gi", "REJECTED Exceeded CPU allocation limit claiming 9 but limited to 3300m"),
        ("3", "3.5Gi", "REJECTED Not enough Memory claiming 3584Mi but 2.64Gi currently available"),
        ("3", "2Gi", "REJECTED Not enough CPU claiming 3 but 2500m currently available"),
    ];
    for (cpu, memory, expected) in cases {
        let requests = amounts("1200m", "1.5Gi");
        assert_eq!(answer(&accounting, &list(cpu, memory), requests), expected);
    }
}

#[test]
fn an_exact_fit_is_accepted() {
    let accounting = accounting_for(&[managed("a", "1", "1Gi"), managed("b", "6", "20Gi")]);
    assert!(idle_answer(&accounting, &list("4", "40Gi")).starts_with("ACCEPTED"));
    assert!(idle_answer(&accounting, &list("4001m", "40Gi")).starts_with("REJECTED"));
}

#[test]
fn a_shrink_passes_in_a_cluster_that_is_over_reserved() {
    let unmanaged = quota("a", "old", &json!({"hard": list("20", "90Gi")}));
    for own in [managed("a", "20", "90Gi"), unmanaged] {
        let accounting = accounting_for(&[own, managed("b", "20", "90Gi")]);
        assert!(idle_answer(&accounting, &list("15", "90Gi")).starts_with("ACCEPTED"));
        assert!(idle_answer(&accounting, &list("15", "91Gi")).starts_with("REJECTED"));
    }
}

#[test]
fn a_missing_key_keeps_its_value_or_gets_the_default() {
    let (only_cpu, granted) = (json!({"cpu": 3}), "ACCEPTED Granted 3 of CPU and");
    let kept = idle_answer(&accounting_for(&[managed("a", "1", "9Gi")]), &only_cpu);
    assert_eq!(kept, format!("{granted} 9Gi of Memory"));
    let first = idle_answer(&accounting_for(&[]), &only_cpu);
    assert_eq!(first, format!("{granted} 6Gi of Memory"));
}

#[test]
fn pending_pods_count_and_finished_ones_do_not() {
    let spec = json!({"containers": [container("1")]});
    let pods = ["Pending", "Running", "Succeeded", "Failed"].map(|it| pod(it, &spec));
    assert_eq!(sum_pod_requests(pods, WallTime::now()), amounts("2", "2Gi"));
}

#[test]
fn init_containers_sidecars_overhead_and_pod_level_requests_count() {
    let mut sidecar = container("100m");
    sidecar["restartPolicy"] = "Always".into();
    let mut spec = json!({
        "containers": [container("500m")],
        "initContainers": [sidecar, container("700m")],
        "overhead": {"cpu": "50m"},
    });
    let cpu = |spec: &Value| sum_pod_requests([pod("Running", spec)], WallTime::now()).cpu;
    assert_eq!(cpu(&spec), Amount(850));
    spec["resources"] = json!({"requests": {"cpu": "2"}});
    assert_eq!(cpu(&spec), Amount(2050));
}

#[test]
fn requests_hold_back_only_a_new_or_lowered_resource() {
    let requests = amounts("5", "1Gi");
    assert!(answer(&accounting_for(&[]), &list("4", "2Gi"), requests).starts_with("PENDING"));
    let accounting = accounting_for(&[managed("a", "4", "3Gi")]);
    assert!(answer(&accounting, &list("4", "2Gi"), requests).starts_with("ACCEPTED"));
}

#[test]
fn a_namespace_reserves_its_smallest_unscoped_limit_in_either_spelling() {
    let by_class = json!([{"scopeName": "PriorityClass", "operator": "Exists"}]);
    let accounting = accounting_for(&[
        quota("a", "w", &json!({"hard": list("3", "8Gi")})),
        quota(
            "a",
            "x",
            &json!({"hard": {"requests.cpu": "2", "cpu": "5"}}),
        ),
        quota("b", "x", &json!({"hard": {"requests.memory": "1Gi"}})),
        quota("b", "y", &json!({"hard": {"limits.cpu": "7"}})),
        quota(
            "c",
            "x",
            &json!({"hard": {"cpu": "1"}, "scopes": ["Terminating"]}),
        ),
        quota(
            "c",
            "y",
            &json!({"hard": {"cpu": "1"}, "scopeSelector": {"matchExpressions": by_class}}),
        ),
    ]);
    assert_eq!(accounting.reserved(), amounts("2", "9Gi"));
}

#[test]
fn a_grant_stays_reserved_beside_a_tighter_quota_that_could_be_deleted() {
    let tighter = quota("b", "by-hand", &json!({"hard": list("1", "1Gi")}));
    let accounting = accounting_for(&[managed("b", "8", "8Gi"), tighter]);
    assert_eq!(accounting.reserved(), amounts("8", "8Gi"));
    assert_eq!(
        accounting.effective_limit("b"),
        amounts("1", "1Gi").to_optional()
    );
    assert!(idle_answer(&accounting, &list("3", "1Gi")).starts_with("REJECTED Not enough"));
}

#[test]
fn memory_is_never_shown_as_a_count_of_bytes() {
    let accounting = accounting_with(&[("ratioMaxAllocationMemory", "0.1")], &[]);
    let told = |memory| idle_answer(&accounting, &list("1", memory));
    assert!(told("2.4Gi").ends_with("and 2.4Gi of Memory"));
    assert!(told("7.1Gi").ends_with("claiming 7.1Gi but limited to 6Gi"));
    // Unless the two would read the same.
    assert!(told("6442450945").ends_with("claiming 6442450945 but limited to 6Gi"));
}

#[test]
fn only_ready_uncordoned_workers_that_are_staying_count() {
    let role = |it: &str| json!({"labels": {format!("node-role.kubernetes.io/{it}"): ""}});
    let condition = |kind: &str, status: &str| {
        let mut node = worker();
        node["status"]["conditions"] = json!([{"type": kind, "status": status}]);
        node["status"].take()
    };
    for (part, value) in [
        ("metadata", role("control-plane")),
        ("metadata", role("master")),
        (
            "metadata",
            json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}),
        ),
        ("spec", json!({"unschedulable": true})),
        ("status", condition("Ready", "Unknown")),
        ("status", condition("DiskPressure", "False")),
    ] {
        let mut odd = worker();
        odd[part] = value.clone();
        let nodes = [worker(), odd].map(from_json::<Node>);
        let capacity = QuotaAccounting::new(&QuotaConfig::default(), nodes, None::<Quota>).capacity;
        assert_eq!(capacity.allocatable, amounts("10", "60Gi"), "{value}");
    }
}

#[test]
fn without_workers_a_claim_waits_unless_the_capacity_is_fixed() {
    let mut config = QuotaConfig::default();
    let ask = |config: &QuotaConfig| {
        let accounting = QuotaAccounting::new(config, None::<Node>, None::<Quota>);
        idle_answer(&accounting, &list("1", "1Gi"))
    };
    assert!(ask(&config).starts_with("PENDING Awaiting Memory capacity"));
    config.capacity = amounts("1", "1Gi").to_optional();
    assert!(ask(&config).starts_with("ACCEPTED"));
}

#[test]
fn over_commit_raises_the_total_limit_but_not_the_namespace_limit() {
    let config = [("ratioOverCommitCPU", "1.5"), ("capacity", "cpu: 20")];
    let capacity = accounting_with(&config, &[]).capacity;
    assert_eq!(capacity.total_limit, amounts("30", "60Gi"));
    assert_eq!(capacity.namespace_limit, amounts("20", "60Gi"));
}

#[track_caller]
fn assert_invalid(spec: &Value, reason: &str) {
    let expected = format!("REJECTED Invalid claim: {reason}");
    assert_eq!(idle_answer(&accounting_for(&[]), spec), expected);
}

#[test]
fn a_malformed_or_empty_claim_is_rejected() {
    let not_a_number = r#"cpu is "1.2.3": expected a number, such as 250m, 2 or 1.5Gi"#;
    assert_invalid(&list("1.2.3", "1Gi"), not_a_number);
    let millibytes = r#"memory is "512m": m means thousandths of a byte; write Mi"#;
    assert_invalid(&list("1", "512m"), millibytes);
    for empty in [json!({}), Value::Null, json!([1])] {
        assert_invalid(&empty, "it names neither cpu nor memory");
    }
}

#[test]
fn a_negative_claim_is_rejected() {
    assert_invalid(
        &json!({"cpu": -1}),
        r#"cpu is "-1": it must not be negative"#,
    );
}

#[test]
fn huge_amounts_do_not_wrap() {
    assert_invalid(&list("10P", "1"), r#"cpu is "10P": too large"#);
    assert_invalid(&list("1", "8Ei"), r#"memory is "8Ei": too large"#);
    assert_invalid(&list("1", "1e99"), r#"memory is "1e99": too large"#);
    let huge = ["b", "c", "d"].map(|it| managed(it, "1e99", "7Ei"));
    assert_eq!(accounting_for(&huge).claimable(), Amounts::default());
}

fn claim(name: &str, version: &str, cpu: &str, phase: &str) -> QuotaClaim {
    let metadata = json!({"namespace": "a", "name": name, "resourceVersion": version});
    from_json(json!({"metadata": metadata, "spec": {"cpu": cpu}, "status": {"phase": phase}}))
}

/// The decision on each claim, in order, when the pods request 2 CPUs.
fn outcomes(mut accounting: QuotaAccounting, claims: &[QuotaClaim]) -> Vec<String> {
    let claims: Vec<_> = claims.iter().cloned().map(Arc::new).collect();
    let steps = queue_undecided_claims(&claims, &accounting);
    let outcome = |step: &QueuedClaim| {
        let decision = step.decide(&accounting, amounts("2", "0"));
        if let Some(ClaimDecision::Accepted(amounts)) = decision {
            accounting.record_grant(&step.claim.namespace, amounts);
        }
        let words = decision.map_or("withdrawn".into(), |it| it.to_string());
        format!("{} {}", step.claim.name, words.split(' ').next().unwrap())
    };
    steps.iter().map(outcome).collect()
}

#[test]
fn an_older_claim_never_undoes_a_newer_one() {
    let claims = [
        claim("newest", "10", "4", ""),
        claim("new", "9", "3", ""),
        claim("rejected", "5", "6", "REJECTED"),
        claim("kept", "6", "5", "ACCEPTED"),
        claim("waiting", "11", "1", "PENDING"),
    ];
    assert_eq!(
        outcomes(accounting_for(&[managed("a", "5", "1Gi")]), &claims),
        ["waiting Superseded", "new Granted", "newest Granted"]
    );
}

#[test]
fn a_default_claim_yields_to_the_teams_own_even_if_it_came_later() {
    let default = QuotaClaim {
        is_default: true,
        ..claim("default", "2", "2", "")
    };
    let both = [default, claim("own", "1", "4", "")];
    let expected = ["own Granted", "default withdrawn"];
    assert_eq!(outcomes(accounting_for(&[]), &both), expected);
}

#[test]
fn a_typo_supersedes_nothing() {
    let typo = QuotaClaim {
        spec: ClaimSpec::parse(&json!({"cpu": "1.2.3"})),
        ..claim("typo", "1", "4", "")
    };
    let claims = [claim("shrink", "1", "3", "PENDING"), typo].map(Arc::new);
    assert!(
        queue_undecided_claims(&claims, &accounting_for(&[]))
            .iter()
            .all(|it| it.newer_claim.is_none())
    );
}

#[test]
fn an_omitted_resource_neither_blocks_a_shrink_nor_cuts_another_quota() {
    let only_cpu = quota("a", MANAGED_QUOTA, &json!({"hard": {"cpu": "4"}}));
    let full = accounting_for(&[only_cpu, managed("b", "6", "60Gi")]);
    assert!(idle_answer(&full, &json!({"cpu": "2"})).starts_with("ACCEPTED"));
    let by_hand = accounting_for(&[quota("a", "old", &json!({"hard": {"memory": "20Gi"}}))]);
    assert!(idle_answer(&by_hand, &json!({"cpu": "2"})).ends_with("20Gi of Memory"));
}

#[test]
fn a_kept_claim_restores_a_deleted_quota() {
    let kept = [claim("kept", "1", "3", "ACCEPTED")];
    assert_eq!(outcomes(accounting_for(&[]), &kept), ["kept Granted"]);
}

#[test]
fn only_a_living_labelled_namespace_without_a_grant_awaits_the_default() {
    let labelled = Namespace {
        name: "a".into(),
        labels: [("quota", "managed")].into_iter().collect(),
        ..Namespace::default()
    };
    let awaiting = |namespace: &Namespace, claim: Option<QuotaClaim>, quotas: &[Quota]| {
        let claims = Vec::from_iter(claim.map(Arc::new));
        let mut all = namespaces_awaiting_default(
            [Arc::new(namespace.clone())],
            &claims,
            &accounting_for(quotas),
        );
        all.pop().map(|it| it.has_claim)
    };
    assert_eq!(awaiting(&labelled, None, &[]), Some(false));
    assert_eq!(awaiting(&labelled, None, &[provisional("1")]), Some(false));
    assert_eq!(awaiting(&labelled, None, &[managed("a", "1", "1")]), None);
    for (name, has_claim) in [("x", false), ("default", true)] {
        let claim = claim(name, "1", "1", "REJECTED");
        assert_eq!(awaiting(&labelled, Some(claim), &[]), Some(has_claim));
    }
    let terminating = Namespace {
        is_terminating: true,
        ..labelled
    };
    assert_eq!(awaiting(&terminating, None, &[]), None);
    assert_eq!(awaiting(&Namespace::default(), None, &[]), None);
}

/// Was written with limits of 1 CPU and 1Gi, and has `cpu` now.
fn provisional(cpu: &str) -> Quota {
    let annotations = json!({Quota::PROVISIONAL: "cpu=1,memory=1Gi"});
    let metadata = json!({"namespace": "a", "name": MANAGED_QUOTA, "annotations": annotations});
    from_json(json!({"metadata": metadata, "spec": {"hard": list(cpu, "1Gi")}}))
}

#[test]
fn a_provisional_quota_uses_capacity_and_is_no_grant_until_its_limits_are_edited() {
    let full = |own| accounting_for(&[own, managed("b", "10", "1Gi")]);
    assert_eq!(full(provisional("1")).reserved(), amounts("11", "2Gi"));
    assert!(idle_answer(&full(provisional("1")), &list("1", "1Gi")).starts_with("REJECTED"));
    assert!(idle_answer(&full(provisional("2")), &list("1", "1Gi")).starts_with("ACCEPTED"));
}

#[test]
fn a_resource_that_is_left_out_does_not_lower_a_provisional_limit() {
    let accounting = accounting_with(&[("defaultClaimSpec", "cpu: 500m")], &[provisional("1")]);
    let told = answer(&accounting, &json!({"memory": "2Gi"}), amounts("1", "1Gi"));
    assert_eq!(told, "ACCEPTED Granted 1 of CPU and 2Gi of Memory");
}

#[test]
fn a_reservation_holds_capacity_until_its_quota_has_a_new_version() {
    let mut quota = managed("b", "1", "1Gi");
    let mut reservations = Reservations::default();
    reservations.add(&quota, amounts("6", "1Gi"));
    reservations.add(&quota, amounts("2", "2Gi"));
    let stored = r#"{"b":{"quotaVersion":"1","amounts":{"cpu":6000,"memory":2147483648}}}"#;
    assert_eq!(serde_json::to_string(&reservations).unwrap(), stored);

    let mut reserved = |quota: &Quota| {
        let mut accounting = accounting_for(std::slice::from_ref(quota));
        reservations.retain_not_yet_applied([quota]);
        reservations.apply_to(&mut accounting);
        accounting.reserved()
    };
    assert_eq!(reserved(&quota), amounts("6", "2Gi"));
    quota.resource_version = "2".into();
    assert_eq!(reserved(&quota), amounts("1", "1Gi"));
}

#[test]
fn a_shortfall_names_the_smallest_claim_that_fits_all_pods() {
    let running = |cpu| Arc::new(pod("Running", &json!({"containers": [container(cpu)]})));
    let all = [running("500m"), running("500m"), running("1")];
    let short = |quotas: &[Quota], desired| {
        let quotas: Vec<_> = quotas.iter().cloned().map(Arc::new).collect();
        find_quota_shortfall(&quotas, &all[..2], &all, desired, WallTime::now())
    };
    let roomy = [managed("a", "3", "20Gi")];
    assert_eq!(short(&roomy, 4), None);
    assert_eq!(short(&[managed("a", "1", "1Gi")], 2), None);
    let expected = QuotaShortfall {
        quota: MANAGED_QUOTA.into(),
        missing: 5,
        fitting: 2,
        claim: ClaimSpec::parse(&json!({"cpu": "4500m"})).ok(),
    };
    assert_eq!(short(&roomy, 7), Some(expected));

    let counted = quota("a", "few", &json!({"hard": {"pods": "6"}}));
    let blocked = short(&[roomy[0].clone(), counted], 7).unwrap();
    assert_eq!((&*blocked.quota, blocked.claim), ("few", None));
}

fn any_spec() -> impl Strategy<Value = ClaimSpec> {
    let cpu = prop::option::weighted(0.8, (0..6000u128).prop_map(Amount));
    let memory = prop::option::weighted(0.8, (0..40u128).prop_map(|it| Amount(it << 30)));
    (cpu, memory).prop_map(|(cpu, memory)| ClaimSpec(PerResource { cpu, memory }))
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn capacity_for_37_goes_to_exactly_37_in_any_order(
        order in Just((0..100).chain(0..100).collect::<Vec<u8>>()).prop_shuffle(),
    ) {
        let mut accounting = accounting_with(&[("capacity", "cpu: 37")], &[]);
        let spec = ClaimSpec::parse(&list("1", "1Gi"));
        let names = || order.iter().map(|it| Name::from(&*it.to_string()));
        for name in names() {
            if let ClaimDecision::Accepted(amounts) = accounting.decide_claim(&name, &spec, Amounts::default()) {
                accounting.record_grant(&name, amounts);
            }
        }
        prop_assert_eq!(names().filter(|it| !accounting.managed_limits(it).is_empty()).count(), 2 * 37);
    }

    #[test]
    fn any_claims_stay_within_the_cluster_and_the_largest_claim_is_exact(
        claims in prop::collection::vec((0..6usize, any_spec()), 0..40),
    ) {
        let mut accounting = accounting_with(&[("ratioMaxAllocationCPU", "0.5")], &[]);
        let (idle, mut granted) = (Amounts::default(), [Amounts::default(); 6]);
        for (at, spec) in claims {
            let name = Name::from(&*at.to_string());
            let phase = |amounts: Amounts| accounting.decide_claim(&name, &Ok(ClaimSpec(amounts.to_optional())), idle).phase();
            let namespace = Namespace { name: name.clone(), ..Namespace::default() };
            let largest = accounting.largest_acceptable_claim(&namespace, idle).unwrap_or(idle);
            prop_assert_eq!(phase(largest), ClaimPhase::Accepted);
            for resource in RESOURCES {
                let mut more = largest;
                more[resource].0 += 1;
                prop_assert_eq!(phase(more), ClaimPhase::Rejected);
            }

            if let ClaimDecision::Accepted(amounts) = accounting.decide_claim(&name, &Ok(spec), idle) {
                accounting.record_grant(&name, amounts);
                granted[at] = amounts;
            }
            let total: Amounts = granted.into_iter().sum();
            prop_assert_eq!(accounting.reserved(), total);
            prop_assert!(total.cpu.0 <= 10_000 && total.memory.0 <= 60 << 30);
            prop_assert!(granted[at].cpu.0 <= 5000);
        }
    }
}
