//! Times are seconds after an arbitrary start.

use std::{collections::HashMap, sync::Arc, time::Duration};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    cluster::from_json,
    model::{
        DrainWindow, Node, NodeDrainState, NodeIsolationSetting, Pod, PodDeletion, PodPhase,
        WallTime, keys,
    },
    testing::seeded,
};

const HOUR: u64 = 3600;

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn at(seconds: u64) -> WallTime {
    WallTime::from_millis(1_800_000_000_000).unwrap() + secs(seconds)
}

fn drain_config() -> DrainConfig {
    DrainConfig {
        lead_time: secs(HOUR),
        max_concurrent: 1,
        system_grace: secs(10),
        excluded: vec![("shop".into(), "spared".into())],
        own_namespace: "ops".into(),
    }
}

/// A Ready pod. Each change is a path with `|` between its keys, and a value.
fn pod(id: &str, changes: &[(&str, Value)]) -> Arc<Pod> {
    let (namespace, name) = id.split_once('/').unwrap();
    let mut object = json!({
        "metadata": {"namespace": namespace, "name": name, "uid": id},
        "spec": {"nodeName": "doomed"},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    });
    for (path, value) in changes {
        *path.split('|').fold(&mut object, |it, key| &mut it[key]) = value.clone();
    }
    Arc::new(from_json(object))
}

type Change = (&'static str, Value);

fn with_grace(seconds: u64) -> Change {
    ("spec|terminationGracePeriodSeconds", seconds.into())
}

fn owned_by(kind: &str) -> Change {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": kind, "name": "x", "uid": "x", "controller": true});
    ("metadata|ownerReferences", json!([owner]))
}

fn named(name: &str) -> Change {
    ("metadata|labels|app.kubernetes.io/name", name.into())
}

fn terminating(pod: &Pod, since: u64, grace: u64) -> Arc<Pod> {
    let deletion = PodDeletion {
        at: at(since + grace),
        grace: secs(grace),
    };
    Arc::new(Pod {
        deletion: Some(deletion.into()),
        ..pod.clone()
    })
}

fn window(notice: u64) -> DrainWindow {
    DrainWindow {
        started: at(0),
        deadline: at(notice),
    }
}

fn describe_actions(
    pods: &[Arc<Pod>],
    history: EvictionAttempts,
    notice: u64,
    now: u64,
) -> Vec<String> {
    let steps = plan_drain(pods, |_| history, window(notice), &drain_config(), at(now)).actions;
    let text = |(pod, step): (Arc<Pod>, PodDrainAction)| match step {
        PodDrainAction::Evict(it) => {
            format!("evict {} {:?}", pod.name, it.grace_period_at(at(now)))
        }
        PodDrainAction::Delete(it) => {
            format!("delete {} {:?}", pod.name, it.grace_period_at(at(now)))
        }
        other => format!("{other:?} {}", pod.name),
    };
    steps.into_iter().map(text).collect()
}

fn first_actions(pods: &[Arc<Pod>], notice: u64, now: u64) -> Vec<String> {
    describe_actions(pods, EvictionAttempts::default(), notice, now)
}

fn after_refusal(pods: &[Arc<Pod>], notice: u64, now: u64) -> Vec<String> {
    let refused = EvictionAttempts {
        status: EvictionStatus::Refused,
        count: 1,
        last_at: at(0),
        ..EvictionAttempts::default()
    };
    describe_actions(pods, refused, notice, now)
}

#[test]
fn each_pod_has_its_tier_and_plimsolls_labels_count_only_in_its_namespace() {
    let critical = || ("spec|priority", json!(2_000_001_000));
    let mirror = (
        "metadata|annotations|kubernetes.io/config.mirror",
        json!("x"),
    );
    for (pod, expected) in [
        (pod("shop/web", &[]), Some(EvictionTier::Regular)),
        (pod("shop/vain", &[critical()]), Some(EvictionTier::Regular)),
        (
            pod("shop/fake", &[named("plimsoll")]),
            Some(EvictionTier::Regular),
        ),
        (
            pod("shop/fake", &[named("plimsoll-agent")]),
            Some(EvictionTier::Regular),
        ),
        (pod("other/spared", &[]), Some(EvictionTier::Regular)),
        (pod("kube-system/dns", &[]), Some(EvictionTier::System)),
        (
            pod("logs/shipper", &[owned_by("DaemonSet")]),
            Some(EvictionTier::System),
        ),
        (
            pod("ops/server", &[named("plimsoll")]),
            Some(EvictionTier::Plimsoll),
        ),
        (pod("ops/agent", &[named("plimsoll-agent")]), None),
        (pod("net/cni", &[owned_by("DaemonSet"), critical()]), None),
        (pod("kube-system/proxy", &[mirror]), None),
        (pod("shop/spared", &[]), None),
    ] {
        assert_eq!(
            eviction_tier(&pod, &drain_config()),
            expected,
            "{}",
            pod.uid
        );
    }
}

#[test]
fn a_pod_gets_its_own_grace_as_far_as_the_deadline_allows() {
    let pods = [
        ("a/60", 60),
        ("a/10", 10),
        ("a/0", 0),
        ("a/max", u64::MAX / 2),
    ];
    let pods = pods.map(|(id, grace)| pod(id, &[with_grace(grace)]));
    assert_eq!(
        first_actions(&pods, 30, 0),
        [
            "evict 60 20s",
            "evict 10 10s",
            "evict 0 1s",
            "evict max 20s"
        ]
    );
    assert_eq!(
        first_actions(&pods[..2], 30, 12),
        ["evict 60 8s", "evict 10 8s"]
    );
    // System pods do not get all of a short notice.
    assert_eq!(first_actions(&pods[..1], 8, 0), ["evict 60 4s"]);
    assert_eq!(first_actions(&pods[..1], 30, 99), ["evict 60 1s"]);
}

#[test]
fn a_tier_waits_for_the_one_before_until_its_own_time_has_come() {
    let (web, dns) = (pod("shop/web", &[]), pod("kube-system/dns", &[]));
    let own = pod("ops/own", &[named("plimsoll")]);
    let stopping = [terminating(&web, 0, 20), dns.clone(), own.clone()];
    assert!(first_actions(&stopping, 30, 19).is_empty());
    assert_eq!(first_actions(&stopping, 30, 20), ["evict dns 10s"]);
    assert_eq!(first_actions(&stopping[1..], 30, 3), ["evict dns 27s"]);
    let stopping = [terminating(&dns, 20, 10), own.clone()];
    assert!(first_actions(&stopping, 30, 27).is_empty());
    assert_eq!(first_actions(&stopping, 30, 28), ["evict own 2s"]);
    // After the deadline, the tiers still go in order.
    assert_eq!(first_actions(&[own, dns, web], 30, 60), ["evict web 1s"]);
}

#[test]
fn a_pod_that_has_stopped_or_cannot_be_deleted_holds_nothing_up() {
    let (web, dns) = (pod("shop/web", &[]), pod("kube-system/dns", &[]));
    let finished = Arc::new(Pod {
        phase: PodPhase::Succeeded,
        ..(*web).clone()
    });
    for stopped in [finished, terminating(&web, 59, 0), terminating(&web, 0, 30)] {
        assert_eq!(
            first_actions(&[stopped, dns.clone()], HOUR, 60),
            ["evict dns 30s"]
        );
    }
    let stuck = |pod: &Pod| EvictionAttempts {
        status: if pod.uid == web.uid {
            EvictionStatus::DeleteRefused
        } else {
            EvictionStatus::NotAttempted
        },
        ..EvictionAttempts::default()
    };
    let plan = plan_drain(
        &[web.clone(), dns],
        stuck,
        window(30),
        &drain_config(),
        at(40),
    );
    assert_eq!((plan.actions.len(), plan.is_complete), (2, false));
}

#[test]
fn a_budget_holds_while_a_useful_grace_period_is_left() {
    let web = [pod("shop/web", &[with_grace(30)])];
    assert_eq!(after_refusal(&web, HOUR, HOUR - 42), ["evict web 30s"]);
    assert_eq!(after_refusal(&web, HOUR, HOUR - 41), ["delete web 30s"]);
    assert_eq!(after_refusal(&web, 30, 8), ["evict web 12s"]);
    assert_eq!(after_refusal(&web, 30, 9), ["delete web 11s"]);
    // However late it is, an eviction is tried once before a deletion.
    assert_eq!(first_actions(&web, 30, 15), ["evict web 5s"]);
}

#[test]
fn a_termination_that_would_outlast_the_machine_is_shortened_once() {
    let web = pod("shop/web", &[]);
    assert_eq!(
        first_actions(&[terminating(&web, 2, 600)], 30, 5),
        ["Shorten(18s) web"]
    );
    assert!(first_actions(&[terminating(&web, 2, 18)], 30, 5).is_empty());
    assert!(first_actions(&[terminating(&web, 50, 1)], 30, 50).is_empty());
}

#[test]
fn a_pod_created_during_the_drain_is_not_evicted() {
    let made = |second| ("metadata|creationTimestamp", json!(at(second)));
    let tolerant = || ("spec|tolerations", json!([{"operator": "Exists"}]));
    let pods = [
        pod("a/old", &[tolerant()]),
        pod("a/recreated", &[tolerant(), made(0)]),
        pod("a/just-scheduled", &[made(1)]),
        pod("a/pinned", &[made(5)]),
    ];
    assert_eq!(
        first_actions(&pods, HOUR, 9),
        ["evict old 30s", "evict just-scheduled 30s"]
    );
    let returned = [pods[1].clone(), pods[3].clone()];
    assert!(
        plan_drain(
            &returned,
            |_| EvictionAttempts::default(),
            window(HOUR),
            &drain_config(),
            at(9)
        )
        .is_complete
    );
}

fn with_template_hash() -> Change {
    ("metadata|labels|pod-template-hash", json!("abc"))
}

fn detached() -> Change {
    ("metadata|labels|plimsoll.dev/detached", json!("abc"))
}

#[test]
fn only_a_serving_pod_of_a_deployment_surges_and_only_with_time() {
    let surge = |text: &str| ("metadata|annotations|plimsoll.dev/surge", json!(text));
    let web = |more: Change| {
        [pod(
            "a/web",
            &[
                surge(" True\n"),
                with_template_hash(),
                owned_by("ReplicaSet"),
                more,
            ],
        )]
    };
    assert_eq!(first_actions(&web(with_grace(30)), 120, 0), ["Detach web"]);
    assert_eq!(first_actions(&web(with_grace(5)), 30, 0), ["evict web 5s"]);
    for change in [
        surge("false"),
        owned_by("StatefulSet"),
        ("metadata|labels", json!({})),
        ("status|conditions", json!([])),
    ] {
        assert_eq!(first_actions(&web(change), 120, 0), ["evict web 30s"]);
    }
}

#[test]
fn a_detached_pod_serves_until_it_is_replaced_or_must_go() {
    let web = [pod("a/web", &[detached()])];
    assert_eq!(first_actions(&web, 120, 78), ["AwaitReplacement web"]);
    assert_eq!(first_actions(&web, 120, 79), ["evict web 30s"]);
    let replaced = EvictionAttempts {
        is_replaced: true,
        ..EvictionAttempts::default()
    };
    assert_eq!(describe_actions(&web, replaced, 120, 5), ["evict web 30s"]);
}

#[test]
fn as_many_detached_pods_stay_as_their_replica_set_lacks() {
    let elsewhere = || ("spec|nodeName", json!("safe"));
    let pods = [
        pod("a/first", &[detached()]),
        pod("a/second", &[detached()]),
        pod("a/ready", &[with_template_hash(), elsewhere()]),
        pod(
            "a/starting",
            &[
                with_template_hash(),
                elsewhere(),
                ("status|conditions", json!([])),
            ],
        ),
        pod("a/no-safer", &[with_template_hash()]),
    ];
    let spared = |replicas| -> Vec<&str> {
        let spare = surplus_detached_pods(replicas, pods.iter().map(|it| &**it), &"doomed".into());
        spare.into_iter().map(|it| &*it.name).collect()
    };
    assert!(spared(3).is_empty());
    assert_eq!(spared(2), ["second"]);
    assert_eq!(spared(1), ["first", "second"]);
}

fn notice(deadline: u64, spec: &Value) -> NodeDrainState {
    let metadata = json!({"annotations": {keys::TERMINATES_AT: at(deadline)}});
    *from_json::<Node>(json!({"metadata": metadata, "spec": spec}))
        .drain
        .unwrap()
}

fn stages_at(now: u64, all: &[&NodeDrainState]) -> Vec<DrainStage> {
    let candidate = |marks| DrainCandidate {
        state: marks,
        has_slot: false,
        longest_grace: secs(50),
    };
    assign_stages(
        &all.iter().copied().map(candidate).collect::<Vec<_>>(),
        &drain_config(),
        at(now),
    )
}

#[test]
fn drains_with_time_wait_for_a_slot_and_urgent_ones_do_not() {
    let [far, later, sooner, urgent] = [9 * HOUR, 3000, 2000, 120].map(|it| notice(it, &json!({})));
    let waiting = |deadline: u64| DrainStage::Waiting {
        until: at(deadline - 360),
    };
    let scheduled = DrainStage::Scheduled {
        starts: at(8 * HOUR),
    };
    assert_eq!(
        stages_at(0, &[&far, &later, &sooner]),
        [scheduled, waiting(3000), DrainStage::Draining]
    );

    let begun = desired_drain_state(DrainStage::Draining, &later, at(0));
    assert_eq!(
        stages_at(1, &[&begun, &sooner, &urgent]),
        [DrainStage::Draining, waiting(2000), DrainStage::Draining]
    );
    assert_eq!(
        stages_at(1640, &[&begun, &sooner]),
        [DrainStage::Draining; 2]
    );
    let over = desired_drain_state(DrainStage::Drained, &begun, at(9));
    assert_eq!(
        stages_at(9, &[&over, &sooner]),
        [DrainStage::Drained, DrainStage::Draining]
    );
    // A drain that is stuck past its deadline gives up its slot.
    assert_eq!(
        stages_at(200, &[&urgent, &sooner]),
        [DrainStage::Draining; 2]
    );
}

fn reconcile(state: &NodeDrainState, now: u64) -> NodeDrainState {
    let next = desired_drain_state(stages_at(now, &[state])[0], state, at(now));
    let again = desired_drain_state(stages_at(now + 1, &[&next])[0], &next, at(now + 1));
    assert_eq!(again, next, "a second write");
    next
}

#[test]
fn a_drain_undoes_only_what_it_set() {
    let taint = json!([{"key": keys::TERMINATING_TAINT, "effect": "NoSchedule"}]);
    for spec in [
        json!({}),
        json!({"unschedulable": true}),
        json!({"taints": taint}),
    ] {
        let before = notice(600, &spec);
        let during = reconcile(&before, 0);
        assert_eq!(
            (&during.exclusions, during.active_window()),
            (&NodeIsolationSetting::ALL.into(), Some(window(600)))
        );
        let over = desired_drain_state(DrainStage::Drained, &during, at(5));
        for state in [during, over] {
            let after = reconcile(
                &NodeDrainState {
                    notice: None,
                    ..state
                },
                9,
            );
            assert_eq!(
                after,
                NodeDrainState {
                    notice: None,
                    ..before.clone()
                }
            );
        }
    }
}

#[test]
fn a_cordon_that_a_person_lifts_is_no_longer_the_drains() {
    let mut state = reconcile(&notice(600, &json!({})), 0);
    state.exclusions.remove(&NodeIsolationSetting::Cordon);
    state = reconcile(&state, 1);
    assert!(state.exclusions.insert(NodeIsolationSetting::Cordon));
    state.notice = None;
    assert_eq!(
        reconcile(&state, 2).exclusions,
        [NodeIsolationSetting::Cordon].into()
    );
}

#[test]
fn a_new_deadline_is_a_new_drain() {
    let during = reconcile(&notice(600, &json!({})), 0);
    for state in [
        desired_drain_state(DrainStage::Drained, &during, at(5)),
        during,
    ] {
        let moved = |deadline| NodeDrainState {
            notice: notice(deadline, &json!({})).notice,
            ..state.clone()
        };
        let sooner = reconcile(&moved(90), 60);
        assert_eq!(
            sooner.active_window(),
            Some(DrainWindow {
                started: at(60),
                deadline: at(90)
            })
        );
        assert_eq!(sooner.drained, None);
        let postponed = reconcile(&moved(9 * HOUR), 60);
        assert_eq!(
            (postponed.exclusions, postponed.record.window),
            ([NodeIsolationSetting::Taint].into(), None)
        );

        let mut garbled = moved(90);
        garbled.notice.as_mut().unwrap().deadline = None;
        assert_eq!(reconcile(&garbled, 60), garbled);
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Every PDB refuses, every pod takes all its grace, and the leader may change at any step.
    #[test]
    fn any_drain_ends_in_order_and_in_time(
        specs in prop::collection::vec((0..3usize, 0..200u64), 0..6),
        notice in 25..150u64,
        forgets_every in 3..40usize,
    ) {
        let make = |(n, (kind, grace)): (usize, (usize, u64))| {
            let namespace = ["shop", "kube-system", "ops"][kind];
            pod(&format!("{namespace}/{n}"), &[with_grace(grace), named("plimsoll")])
        };
        let mut pods: Vec<_> = specs.into_iter().enumerate().map(make).collect();
        let (mut histories, mut order, mut now) = (HashMap::<_, EvictionAttempts>::new(), Vec::new(), at(0));
        for round in 1.. {
            prop_assert!(round < 5000 && now <= at(notice));
            if round % forgets_every == 0 {
                histories.clear();
            }
            pods.retain(|pod| pod.deletion.as_ref().is_none_or(|it| now < it.at));
            let history = |pod: &Pod| histories.get(&pod.uid).copied().unwrap_or_default();
            let plan = plan_drain(&pods, history, window(notice), &drain_config(), now);
            if plan.is_complete {
                break;
            }
            if plan.actions.is_empty() {
                let ends = pods.iter().filter_map(|pod| Some(pod.deletion.as_ref()?.at));
                now = ends.chain(plan.requeue_at).min().unwrap();
            }
            for (pod, step) in plan.actions {
                let history = histories.entry(pod.uid.clone()).or_default();
                (history.status, history.count, history.last_at) = (EvictionStatus::Refused, history.count + 1, now);
                if let PodDrainAction::Delete(deadlines) = step {
                    let grace = deadlines.grace_period_at(now);
                    prop_assert!(now >= deadlines.force_at && now + grace <= deadlines.gone_by);
                    order.push(eviction_tier(&pod, &drain_config()));
                    let place = pods.iter_mut().find(|it| it.uid == pod.uid).unwrap();
                    Arc::make_mut(place).deletion = Some(PodDeletion { at: now + grace, grace }.into());
                }
            }
        }
        prop_assert!(order.is_sorted() && pods.is_empty());
    }
}
