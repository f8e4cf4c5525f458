use super::*;

fn node(spec: &Value) -> Arc<Node> {
    Arc::new(from_json(json!({
        "metadata": {"name": "a", "labels": {"disk": "ssd", "cores": "8"}},
        "spec": spec,
        "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "3"}},
    })))
}

fn pod(app: &str, spec: &Value) -> Arc<Pod> {
    let metadata = json!({"namespace": "shop", "labels": {"app": app}});
    Arc::new(from_json(json!({"metadata": metadata, "spec": spec})))
}

fn verdict(info: &NodeInfo, pod: &Arc<Pod>) -> String {
    verdicts(
        &PlacementObjects::default(),
        std::slice::from_ref(info),
        pod,
    )
    .remove(0)
}

fn rule(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

fn mismatch_of(terms: &[Value]) -> Option<String> {
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    let pod = pod("web", &json!({"affinity": {"nodeAffinity": required}}));
    find_affinity_mismatch(&pod.constraints.node_affinity, &node(&json!({})))
        .map(|it| it.to_string())
}

#[test]
fn a_mismatch_names_the_rule_and_the_label() {
    let name =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]});
    for (term, expected) in [
        (
            rule("disk", "In", &["hdd"]),
            "disk=hdd, and the node has disk=ssd",
        ),
        (rule("gpu", "Exists", &[]), "gpu, and the node has no gpu"),
        (
            rule("cores", "Gt", &["8"]),
            "cores>8, and the node has cores=8",
        ),
        (name, "metadata.name=b, and the node has metadata.name=a"),
    ] {
        let expected = format!("the node affinity asks for {expected}");
        assert_eq!(mismatch_of(&[term]), Some(expected));
    }
}

#[test]
fn a_malformed_term_matches_nothing_but_another_term_can() {
    let malformed = Some(AffinityMismatch::Malformed.to_string());
    let failing = rule("disk", "DoesNotExist", &[]);
    for bad in [
        json!({}),
        rule("cores", "Gt", &["-1"]),
        rule("cores", "Lt", &["x"]),
    ] {
        assert_eq!(mismatch_of(&[failing.clone(), bad.clone()]), malformed);
        assert_eq!(mismatch_of(&[bad, rule("gpu", "NotIn", &["x"])]), None);
    }
    assert_eq!(mismatch_of(&[]), malformed);
}

#[test]
fn a_cordon_or_a_hard_taint_bars_those_that_do_not_tolerate_it() {
    let taints = json!([
        {"key": "soft", "effect": "PreferNoSchedule"},
        {"key": "team", "value": "red", "effect": "NoExecute"},
    ]);
    let tainted = NodeInfo::new(node(&json!({"taints": taints})), []);
    let cordoned = NodeInfo::new(node(&json!({"unschedulable": true})), []);
    let with = |toleration| pod("web", &json!({"tolerations": [toleration]}));
    let barred = "has the taint team=red:NoExecute";
    for (toleration, expected) in [
        (json!({"key": "team", "value": "red"}), "fits"),
        (json!({"key": "team", "value": "blue"}), barred),
        (
            json!({"operator": "Exists", "effect": "NoSchedule"}),
            barred,
        ),
    ] {
        assert_eq!(verdict(&tainted, &with(toleration)), expected);
    }
    assert_eq!(verdict(&cordoned, &pod("web", &json!({}))), "is cordoned");
    assert_eq!(
        verdict(&cordoned, &with(json!({"operator": "Exists"}))),
        "fits"
    );
}

#[test]
fn placed_pods_use_up_resources_the_pod_limit_and_ports() {
    let container = |it: Value| pod("web", &json!({"containers": [it]}));
    let large = container(json!({"resources": {"requests": {"cpu": "2500m"}}}));
    let port = |address, protocol| {
        let port =
            json!({"containerPort": 1, "hostPort": 53, "hostIP": address, "protocol": protocol});
        container(json!({"ports": [port]}))
    };
    let info = NodeInfo::new(node(&json!({})), [large.clone(), port("10.0.0.1", "UDP")]);
    assert_eq!(verdict(&info, &large), "has too little cpu");
    assert_eq!(
        verdict(&info, &port("0.0.0.0", "UDP")),
        "has the host port 53 in use"
    );
    assert_eq!(verdict(&info, &port("10.0.0.2", "UDP")), "fits");
    assert_eq!(verdict(&info, &port("", "TCP")), "fits");
    let info = NodeInfo::new(node(&json!({})), vec![container(json!({})); 3]);
    assert_eq!(verdict(&info, &container(json!({}))), "has too little pods");
}

#[test]
fn gt_and_lt_tolerate_only_a_plain_number_beyond_their_bound() {
    for (operator, value, fits) in [
        ("Gt", "51", true),
        ("Gt", "50", false),
        ("Gt", "051", false),
        ("Gt", "high", false),
        ("Lt", "0", true),
        ("Lt", "50", false),
    ] {
        let taint = json!({"key": "grade", "value": value, "effect": "NoSchedule"});
        let info = NodeInfo::new(node(&json!({"taints": [taint]})), []);
        let toleration = json!({"key": "grade", "operator": operator, "value": "50"});
        let found = verdict(&info, &pod("web", &json!({"tolerations": [toleration]})));
        assert_eq!(found == FITS, fits, "{operator} {value}: {found}");
    }
}

#[test]
fn a_rule_that_restarts_all_containers_needs_a_node_that_declares_it() {
    let declaring = |features: &[&str]| {
        let status = json!({"allocatable": {"pods": "1"}, "declaredFeatures": features});
        let node: Node = from_json(json!({"metadata": {}, "status": status}));
        NodeInfo::new(node.into(), [])
    };
    let with_rule = |kind: &str, action: &str| {
        pod(
            "web",
            &json!({kind: [{"restartPolicyRules": [{"action": action}]}]}),
        )
    };
    let feature = "RestartAllContainersOnContainerExits";
    let (older, newer) = (declaring(&[]), declaring(&["Another", feature]));
    for kind in ["containers", "initContainers"] {
        let needy = with_rule(kind, "RestartAllContainers");
        assert_eq!(
            verdict(&older, &needy),
            format!("does not declare the feature {feature}")
        );
        assert_eq!(verdict(&newer, &needy), FITS);
        assert_eq!(verdict(&older, &with_rule(kind, "Restart")), FITS);
    }
}
