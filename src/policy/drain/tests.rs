//! Times are seconds after an arbitrary start.

use std::{collections::HashMap, sync::Arc, time::Duration};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    cluster::from_json,
    model::{Deletion, DrainMarks, Fence, Node, Phase, Pod, WallTime, Window, marks},
    testing::seeded,
};

const HOUR: u64 = 3600;

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn at(seconds: u64) -> WallTime {
    WallTime::from_millis(1_800_000_000_000).unwrap() + secs(seconds)
}

fn rules() -> Rules {
    Rules {
        lead: secs(HOUR),
        turns: 1,
        system_grace: secs(10),
        excluded: vec![("shop".into(), "spared".into())],
        home: "ops".into(),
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

fn asks(seconds: u64) -> Change {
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

fn leaving(pod: &Pod, since: u64, grace: u64) -> Arc<Pod> {
    let deletion = Deletion {
        at: at(since + grace),
        grace: secs(grace),
    };
    Arc::new(Pod {
        deletion: Some(deletion.into()),
        ..pod.clone()
    })
}

fn window(notice: u64) -> Window {
    Window {
        started: at(0),
        deadline: at(notice),
    }
}

fn describe(pods: &[Arc<Pod>], history: History, notice: u64, now: u64) -> Vec<String> {
    let steps = plan(pods, |_| history, window(notice), &rules(), at(now)).steps;
    let text = |(pod, step): (Arc<Pod>, Step)| match step {
        Step::Evict(it) => format!("evict {} {:?}", pod.name, it.grace(at(now))),
        Step::Delete(it) => format!("delete {} {:?}", pod.name, it.grace(at(now))),
        other => format!("{other:?} {}", pod.name),
    };
    steps.into_iter().map(text).collect()
}

fn steps(pods: &[Arc<Pod>], notice: u64, now: u64) -> Vec<String> {
    describe(pods, History::default(), notice, now)
}

fn after_refusal(pods: &[Arc<Pod>], notice: u64, now: u64) -> Vec<String> {
    let refused = History {
        standing: Standing::Refused,
        tries: 1,
        tried: at(0),
        ..History::default()
    };
    describe(pods, refused, notice, now)
}

#[test]
fn each_pod_has_its_tier_and_plimsolls_labels_count_only_at_home() {
    let critical = || ("spec|priority", json!(2_000_001_000));
    let mirror = (
        "metadata|annotations|kubernetes.io/config.mirror",
        json!("x"),
    );
    for (pod, expected) in [
        (pod("shop/web", &[]), Some(Tier::Regular)),
        (pod("shop/vain", &[critical()]), Some(Tier::Regular)),
        (pod("shop/fake", &[named("plimsoll")]), Some(Tier::Regular)),
        (
            pod("shop/fake", &[named("plimsoll-agent")]),
            Some(Tier::Regular),
        ),
        (pod("other/spared", &[]), Some(Tier::Regular)),
        (pod("kube-system/dns", &[]), Some(Tier::System)),
        (
            pod("logs/shipper", &[owned_by("DaemonSet")]),
            Some(Tier::System),
        ),
        (pod("ops/server", &[named("plimsoll")]), Some(Tier::Own)),
        (pod("ops/agent", &[named("plimsoll-agent")]), None),
        (pod("net/cni", &[owned_by("DaemonSet"), critical()]), None),
        (pod("kube-system/proxy", &[mirror]), None),
        (pod("shop/spared", &[]), None),
    ] {
        assert_eq!(tier(&pod, &rules()), expected, "{}", pod.uid);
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
    let pods = pods.map(|(id, grace)| pod(id, &[asks(grace)]));
    assert_eq!(
        steps(&pods, 30, 0),
        [
            "evict 60 20s",
            "evict 10 10s",
            "evict 0 1s",
            "evict max 20s"
        ]
    );
    assert_eq!(steps(&pods[..2], 30, 12), ["evict 60 8s", "evict 10 8s"]);
    // System pods do not get all of a short notice.
    assert_eq!(steps(&pods[..1], 8, 0), ["evict 60 4s"]);
    assert_eq!(steps(&pods[..1], 30, 99), ["evict 60 1s"]);
}

#[test]
fn a_tier_waits_for_the_one_before_until_its_own_time_has_come() {
    let (web, dns) = (pod("shop/web", &[]), pod("kube-system/dns", &[]));
    let own = pod("ops/own", &[named("plimsoll")]);
    let stopping = [leaving(&web, 0, 20), dns.clone(), own.clone()];
    assert!(steps(&stopping, 30, 19).is_empty());
    assert_eq!(steps(&stopping, 30, 20), ["evict dns 10s"]);
    assert_eq!(steps(&stopping[1..], 30, 3), ["evict dns 27s"]);
    let stopping = [leaving(&dns, 20, 10), own.clone()];
    assert!(steps(&stopping, 30, 27).is_empty());
    assert_eq!(steps(&stopping, 30, 28), ["evict own 2s"]);
    // Late, they still go in order.
    assert_eq!(steps(&[own, dns, web], 30, 60), ["evict web 1s"]);
}

#[test]
fn a_pod_that_has_stopped_or_cannot_be_deleted_holds_nothing_up() {
    let (web, dns) = (pod("shop/web", &[]), pod("kube-system/dns", &[]));
    let finished = Arc::new(Pod {
        phase: Phase::Succeeded,
        ..(*web).clone()
    });
    for stopped in [finished, leaving(&web, 59, 0), leaving(&web, 0, 30)] {
        assert_eq!(steps(&[stopped, dns.clone()], HOUR, 60), ["evict dns 30s"]);
    }
    let stuck = |pod: &Pod| History {
        standing: if pod.uid == web.uid {
            Standing::Undeletable
        } else {
            Standing::Untouched
        },
        ..History::default()
    };
    let plan = plan(&[web.clone(), dns], stuck, window(30), &rules(), at(40));
    assert_eq!((plan.steps.len(), plan.is_over), (2, false));
}

#[test]
fn a_budget_holds_while_a_useful_grace_period_is_left() {
    let web = [pod("shop/web", &[asks(30)])];
    assert_eq!(after_refusal(&web, HOUR, HOUR - 42), ["evict web 30s"]);
    assert_eq!(after_refusal(&web, HOUR, HOUR - 41), ["delete web 30s"]);
    assert_eq!(after_refusal(&web, 30, 8), ["evict web 12s"]);
    assert_eq!(after_refusal(&web, 30, 9), ["delete web 11s"]);
    // However late, a budget is asked once.
    assert_eq!(steps(&web, 30, 15), ["evict web 5s"]);
}

#[test]
fn a_termination_that_would_outlast_the_machine_is_shortened_once() {
    let web = pod("shop/web", &[]);
    assert_eq!(steps(&[leaving(&web, 2, 600)], 30, 5), ["Shorten(18s) web"]);
    assert!(steps(&[leaving(&web, 2, 18)], 30, 5).is_empty());
    assert!(steps(&[leaving(&web, 50, 1)], 30, 50).is_empty());
}

#[test]
fn a_pod_that_came_back_is_left() {
    let made = |second| ("metadata|creationTimestamp", json!(at(second)));
    let tolerant = || ("spec|tolerations", json!([{"operator": "Exists"}]));
    let pods = [
        pod("a/old", &[tolerant()]),
        pod("a/recreated", &[tolerant(), made(0)]),
        pod("a/just-scheduled", &[made(1)]),
        pod("a/pinned", &[made(5)]),
    ];
    assert_eq!(
        steps(&pods, HOUR, 9),
        ["evict old 30s", "evict just-scheduled 30s"]
    );
    let returned = [pods[1].clone(), pods[3].clone()];
    assert!(
        plan(
            &returned,
            |_| History::default(),
            window(HOUR),
            &rules(),
            at(9)
        )
        .is_over
    );
}

fn hashed() -> Change {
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
            &[surge(" True\n"), hashed(), owned_by("ReplicaSet"), more],
        )]
    };
    assert_eq!(steps(&web(asks(30)), 120, 0), ["Detach web"]);
    assert_eq!(steps(&web(asks(5)), 30, 0), ["evict web 5s"]);
    for change in [
        surge("false"),
        owned_by("StatefulSet"),
        ("metadata|labels", json!({})),
        ("status|conditions", json!([])),
    ] {
        assert_eq!(steps(&web(change), 120, 0), ["evict web 30s"]);
    }
}

#[test]
fn a_detached_pod_serves_until_it_is_replaced_or_must_go() {
    let web = [pod("a/web", &[detached()])];
    assert_eq!(steps(&web, 120, 78), ["AwaitReplacement web"]);
    assert_eq!(steps(&web, 120, 79), ["evict web 30s"]);
    let replaced = History {
        is_replaced: true,
        ..History::default()
    };
    assert_eq!(describe(&web, replaced, 120, 5), ["evict web 30s"]);
}

#[test]
fn as_many_detached_pods_stay_as_their_replica_set_lacks() {
    let elsewhere = || ("spec|nodeName", json!("safe"));
    let pods = [
        pod("a/first", &[detached()]),
        pod("a/second", &[detached()]),
        pod("a/ready", &[hashed(), elsewhere()]),
        pod(
            "a/starting",
            &[hashed(), elsewhere(), ("status|conditions", json!([]))],
        ),
        pod("a/no-safer", &[hashed()]),
    ];
    let spared = |replicas| -> Vec<&str> {
        let spare = spare(replicas, pods.iter().map(|it| &**it), &"doomed".into());
        spare.into_iter().map(|it| &*it.name).collect()
    };
    assert!(spared(3).is_empty());
    assert_eq!(spared(2), ["second"]);
    assert_eq!(spared(1), ["first", "second"]);
}

fn notice(deadline: u64, spec: &Value) -> DrainMarks {
    let metadata = json!({"annotations": {marks::TERMINATES_AT: at(deadline)}});
    *from_json::<Node>(json!({"metadata": metadata, "spec": spec}))
        .drain
        .unwrap()
}

fn stages_at(now: u64, all: &[&DrainMarks]) -> Vec<Stage> {
    let case = |marks| Case {
        marks,
        has_turn: false,
        longest_grace: secs(50),
    };
    stages(
        &all.iter().copied().map(case).collect::<Vec<_>>(),
        &rules(),
        at(now),
    )
}

#[test]
fn drains_with_time_take_turns_and_the_rest_do_not_wait() {
    let [far, later, sooner, urgent] = [9 * HOUR, 3000, 2000, 120].map(|it| notice(it, &json!({})));
    let waiting = |deadline: u64| Stage::Waiting {
        until: at(deadline - 360),
    };
    let scheduled = Stage::Scheduled {
        starts: at(8 * HOUR),
    };
    assert_eq!(
        stages_at(0, &[&far, &later, &sooner]),
        [scheduled, waiting(3000), Stage::Draining]
    );

    let begun = marks_for(Stage::Draining, &later, at(0));
    assert_eq!(
        stages_at(1, &[&begun, &sooner, &urgent]),
        [Stage::Draining, waiting(2000), Stage::Draining]
    );
    assert_eq!(stages_at(1640, &[&begun, &sooner]), [Stage::Draining; 2]);
    let over = marks_for(Stage::Drained, &begun, at(9));
    assert_eq!(
        stages_at(9, &[&over, &sooner]),
        [Stage::Drained, Stage::Draining]
    );
    // One that is stuck past its deadline gives up its turn.
    assert_eq!(stages_at(200, &[&urgent, &sooner]), [Stage::Draining; 2]);
}

fn settle(marks: &DrainMarks, now: u64) -> DrainMarks {
    let next = marks_for(stages_at(now, &[marks])[0], marks, at(now));
    let again = marks_for(stages_at(now + 1, &[&next])[0], &next, at(now + 1));
    assert_eq!(again, next, "a second write");
    next
}

#[test]
fn a_drain_undoes_only_what_it_set() {
    let taint = json!([{"key": marks::TERMINATING, "effect": "NoSchedule"}]);
    for spec in [
        json!({}),
        json!({"unschedulable": true}),
        json!({"taints": taint}),
    ] {
        let before = notice(600, &spec);
        let during = settle(&before, 0);
        assert_eq!(
            (&during.fences, during.window()),
            (&Fence::ALL.into(), Some(window(600)))
        );
        let over = marks_for(Stage::Drained, &during, at(5));
        for marks in [during, over] {
            let after = settle(
                &DrainMarks {
                    notice: None,
                    ..marks
                },
                9,
            );
            assert_eq!(
                after,
                DrainMarks {
                    notice: None,
                    ..before.clone()
                }
            );
        }
    }
}

#[test]
fn a_cordon_that_a_person_lifts_is_no_longer_the_drains() {
    let mut marks = settle(&notice(600, &json!({})), 0);
    marks.fences.remove(&Fence::Cordon);
    marks = settle(&marks, 1);
    assert!(marks.fences.insert(Fence::Cordon));
    marks.notice = None;
    assert_eq!(settle(&marks, 2).fences, [Fence::Cordon].into());
}

#[test]
fn a_new_deadline_is_a_new_drain() {
    let during = settle(&notice(600, &json!({})), 0);
    for marks in [marks_for(Stage::Drained, &during, at(5)), during] {
        let moved = |deadline| DrainMarks {
            notice: notice(deadline, &json!({})).notice,
            ..marks.clone()
        };
        let sooner = settle(&moved(90), 60);
        assert_eq!(
            sooner.window(),
            Some(Window {
                started: at(60),
                deadline: at(90)
            })
        );
        assert_eq!(sooner.drained, None);
        let postponed = settle(&moved(9 * HOUR), 60);
        assert_eq!(
            (postponed.fences, postponed.record.window),
            ([Fence::Taint].into(), None)
        );

        let mut garbled = moved(90);
        garbled.notice.as_mut().unwrap().deadline = None;
        assert_eq!(settle(&garbled, 60), garbled);
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// Every budget refuses, every pod takes all its grace, and the leader may forget all at any step.
    #[test]
    fn any_drain_ends_in_order_and_in_time(
        specs in prop::collection::vec((0..3usize, 0..200u64), 0..6),
        notice in 25..150u64,
        forgets_every in 3..40usize,
    ) {
        let make = |(n, (kind, grace)): (usize, (usize, u64))| {
            let namespace = ["shop", "kube-system", "ops"][kind];
            pod(&format!("{namespace}/{n}"), &[asks(grace), named("plimsoll")])
        };
        let mut pods: Vec<_> = specs.into_iter().enumerate().map(make).collect();
        let (mut histories, mut order, mut now) = (HashMap::<_, History>::new(), Vec::new(), at(0));
        for round in 1.. {
            prop_assert!(round < 5000 && now <= at(notice));
            if round % forgets_every == 0 {
                histories.clear();
            }
            pods.retain(|pod| pod.deletion.as_ref().is_none_or(|it| now < it.at));
            let history = |pod: &Pod| histories.get(&pod.uid).copied().unwrap_or_default();
            let plan = plan(&pods, history, window(notice), &rules(), now);
            if plan.is_over {
                break;
            }
            if plan.steps.is_empty() {
                let ends = pods.iter().filter_map(|pod| Some(pod.deletion.as_ref()?.at));
                now = ends.chain(plan.review).min().unwrap();
            }
            for (pod, step) in plan.steps {
                let history = histories.entry(pod.uid.clone()).or_default();
                (history.standing, history.tries, history.tried) = (Standing::Refused, history.tries + 1, now);
                if let Step::Delete(allowance) = step {
                    let grace = allowance.grace(now);
                    prop_assert!(now >= allowance.gives_way && now + grace <= allowance.ends);
                    order.push(tier(&pod, &rules()));
                    let place = pods.iter_mut().find(|it| it.uid == pod.uid).unwrap();
                    Arc::make_mut(place).deletion = Some(Deletion { at: now + grace, grace }.into());
                }
            }
        }
        prop_assert!(order.is_sorted() && pods.is_empty());
    }
}
