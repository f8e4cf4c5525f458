use proptest::{collection::vec, prelude::*};

use super::*;
use crate::{model::PodDeletion, testing::seeded};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const SKEW: &str = "would exceed maxSkew 1 of the spread over zone";

fn pod_in(namespace: &str, app: &str, spec: &Value) -> Arc<Pod> {
    let metadata = json!({"namespace": namespace, "labels": {"app": app, "revision": "2"}});
    Arc::new(from_json(json!({"metadata": metadata, "spec": spec})))
}

fn plain(app: &str) -> Arc<Pod> {
    pod_in("shop", app, &json!({}))
}

fn term(key: &str, app: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}})
}

fn spread(key: &str, app: &str) -> Value {
    let mut constraint = term(key, app);
    (constraint["maxSkew"], constraint["whenUnsatisfiable"]) = (1.into(), "DoNotSchedule".into());
    constraint
}

fn with_terms(app: &str, kind: &str, terms: &[Value]) -> Arc<Pod> {
    pod_in("shop", app, &json!({"affinity": {kind: {REQUIRED: terms}}}))
}

#[test]
fn a_spread_is_measured_from_the_emptiest_domain_that_counts() {
    type Edit = fn(&mut Value);
    let web = plain("web");
    let terminating = Arc::new(Pod {
        deletion: Some(PodDeletion::default().into()),
        ..Pod::clone(&web)
    });
    let foreign = pod_in("other", "web", &json!({}));
    let nodes = [
        zoned_node("a1", &[&web]),
        zoned_node("b1", &[&terminating, &foreign]),
    ];
    let cases: [(Edit, [&str; 2]); 7] = [
        (|_| (), [SKEW, FITS]),
        (
            |it| it["nodeSelector"] = json!({"zone": "a"}),
            [FITS, "does not match"],
        ),
        (
            |it| {
                it["nodeSelector"] = json!({"zone": "a"});
                it["topologySpreadConstraints"][0]["nodeAffinityPolicy"] = "Ignore".into();
            },
            [SKEW, "does not match"],
        ),
        (
            |it| {
                it["nodeSelector"] = json!({"zone": "a"});
                it["topologySpreadConstraints"][0]["minDomains"] = 2.into();
            },
            [SKEW, "does not match"],
        ),
        (
            |it| it["topologySpreadConstraints"][0]["labelSelector"] = json!({}),
            [FITS, FITS],
        ),
        (
            |it| it["topologySpreadConstraints"][0]["whenUnsatisfiable"] = "ScheduleAnyway".into(),
            [FITS, FITS],
        ),
        (
            |it| it["topologySpreadConstraints"][0]["topologyKey"] = "rack".into(),
            ["lacks the topology label rack"; 2],
        ),
    ];
    for (edit, expected) in cases {
        let mut spec = json!({"topologySpreadConstraints": [spread("zone", "web")]});
        edit(&mut spec);
        assert_verdicts(
            &verdicts(
                &PlacementObjects::default(),
                &nodes,
                &pod_in("shop", "web", &spec),
            ),
            &expected,
        );
    }
}

#[test]
fn affinity_needs_one_pod_that_matches_all_terms_unless_it_is_the_first() {
    let nodes = [
        zoned_node("a1", &[&plain("db")]),
        zoned_node("a2", &[&plain("cache")]),
        zoned_node("b1", &[]),
    ];
    let absent = "that the pod affinity asks for";
    for (terms, expected) in [
        (vec![term("zone", "db")], [FITS, FITS, absent]),
        (vec![term("zone", "db"), term("zone", "cache")], [absent; 3]),
        (vec![term("zone", "web")], [FITS; 3]),
        (vec![term("zone", "none")], [absent; 3]),
    ] {
        let pod = with_terms("web", "podAffinity", &terms);
        assert_verdicts(
            &verdicts(&PlacementObjects::default(), &nodes, &pod),
            &expected,
        );
    }
}

#[test]
fn anti_affinity_works_in_both_directions_and_across_selected_namespaces() {
    let mut selecting = term("zone", "db");
    selecting["namespaceSelector"] = json!({"matchLabels": {"team": "red"}});
    let apart = with_terms("web", "podAntiAffinity", &[selecting]);
    let team = |name: &str| (name.into(), [("team", name)].into_iter().collect());
    let mut objects = PlacementObjects {
        namespaces: Ok(["red", "blue", "shop"].map(team).into_iter().collect()),
        ..PlacementObjects::default()
    };
    let [red, blue] = ["red", "blue"].map(|it| pod_in(it, "db", &json!({})));
    let nodes = [
        zoned_node("a1", &[&red]),
        zoned_node("a2", &[]),
        zoned_node("b1", &[&blue]),
    ];
    let own = "that the pod anti-affinity rules out";
    assert_verdicts(&verdicts(&objects, &nodes, &apart), &[own, own, FITS]);

    let nodes = [zoned_node("a1", &[&apart]), zoned_node("b1", &[])];
    assert_verdicts(
        &verdicts(&objects, &nodes, &red),
        &["whose anti-affinity", FITS],
    );
    assert_verdicts(&verdicts(&objects, &nodes, &blue), &[FITS, FITS]);
    objects.namespaces = Err("forbidden".into());
    assert_verdicts(
        &verdicts(&objects, &nodes, &blue),
        &["whose anti-affinity", FITS],
    );
    assert_verdicts(
        &verdicts(&objects, &nodes, &apart),
        &["not known: forbidden"],
    );
}

#[test]
fn terms_beyond_the_limit_are_left_out_and_reported() {
    let terms: Vec<_> = (0..1000)
        .map(|it| term(&format!("key-{it}"), "db"))
        .collect();
    let pod = with_terms("web", "podAffinity", &terms);
    assert_eq!(pod.constraints.affinity.len(), 32);
    assert_eq!(
        pod.constraints.unmodelled,
        Some(crate::model::UnmodelledConstraint::TooManyTerms)
    );
}

#[test]
fn a_search_that_failed_is_repeated_once_another_pod_is_placed() {
    let objects = PlacementObjects::default();
    let mut snapshot = ClusterSnapshot::new(&objects);
    let [a1, b1] = ["a1", "b1"].map(|name| snapshot.add_node(zoned_node(name, &[])));
    let pods = [
        plain("db"),
        with_terms("web", "podAffinity", &[term("zone", "db")]),
    ];
    let [db, web] = pods.map(|pod| snapshot.pre_filter(&pod).unwrap());
    let mut nodes = FirstFitNodes::new(vec![b1]);
    snapshot.place_pod(&db, a1);
    assert_eq!(nodes.place_pod(&mut snapshot, &web), None);
    snapshot.place_pod(&db, b1);
    assert_eq!(nodes.place_pod(&mut snapshot, &web), Some(b1));
}

fn workload() -> impl Strategy<Value = (usize, Arc<Pod>)> {
    (1..25usize, 0..3u8, 1..12u32, 0..16u8).prop_map(|(replicas, app, tenths, rules)| {
        let (app, has) = (app.to_string(), |bit: u8| rules >> bit & 1 == 1);
        let keys = ["zone", HOSTNAME_LABEL].into_iter().zip(0..).filter(|(_, bit)| has(*bit));
        let spec = json!({
            "containers": [{"resources": {"requests": {"cpu": format!("{tenths}00m")}}}],
            "topologySpreadConstraints": keys.map(|(key, _)| spread(key, &app)).collect::<Vec<_>>(),
            "affinity": {
                "podAntiAffinity": {REQUIRED: Vec::from_iter(has(2).then(|| term(HOSTNAME_LABEL, &app)))},
                "podAffinity": {REQUIRED: Vec::from_iter(has(3).then(|| term("zone", "0")))},
            },
        });
        (replicas, pod_in("shop", &app, &spec))
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_search_finds_the_first_node_that_fits_and_a_roll_back_leaves_no_trace(
        workloads in vec(workload(), 1..10),
        zones in vec("[abc]", 1..140),
    ) {
        let objects = PlacementObjects::default();
        let mut snapshot = ClusterSnapshot::new(&objects);
        let add = |(at, zone)| snapshot.add_node(zoned_node(&format!("{zone}{at}"), &[]));
        let ids: Vec<_> = zones.iter().enumerate().map(add).collect();
        let mut nodes = FirstFitNodes::new(ids.clone());
        for (replicas, pod) in &workloads {
            let state = snapshot.pre_filter(pod).unwrap();
            let before = snapshot.checkpoint();
            let extra = snapshot.add_node(zoned_node("d", &[pod]));
            snapshot.place_pod(&state, extra);
            snapshot.remove_node(ids[0]);
            snapshot.roll_back(before);
            for _ in 0..*replicas {
                let first = ids.iter().find(|it| snapshot.check_fit(&state, **it).is_ok());
                prop_assert_eq!(nodes.place_pod(&mut snapshot, &state), first.copied());
            }
            let copies: Vec<_> = ids.iter().map(|it| snapshot.node(*it).clone()).collect();
            let kept = ids.iter().map(|it| snapshot.check_fit(&state, *it).is_ok());
            prop_assert!(kept.eq(verdicts(&objects, &copies, pod).iter().map(|it| it == FITS)));
        }
    }
}
