//! Groups in three zones grow for pods with a spread or a volume, and `explain` says why.

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{
    ApiProxy, Boot, ClusterApiVersion, Group, GroupSpec, Lab, Provider, Server, Signal,
};
use serde_json::{Value, json};

use super::{explain::*, *};
use crate::{explain::await_text, support::*};

pub const ZONES: [&str; 3] = ["a", "b", "c"];
pub const ZONE: &str = "topology.kubernetes.io/zone";
/// Keeps the pods of each scenario to its own groups.
pub const POOL: &str = "pool";
const PLACEMENT_KINDS: [&str; 10] = [
    "persistentvolumeclaims",
    "persistentvolumes",
    "storageclasses",
    "csidrivers",
    "csinodes",
    "csistoragecapacities",
    "volumeattachments",
    "resourceclaims",
    "deviceclasses",
    "resourceslices",
];
/// Each group has one node of two cores to begin with, and orders so many more.
const ORDERS: [(&str, &str, usize); 8] = [
    ("nine", "a", 2),
    ("nine", "b", 2),
    ("nine", "c", 2),
    // With the present nodes, that is 4 + 4.
    ("eight", "a", 3),
    ("eight", "b", 3),
    ("disk", "a", 0),
    ("disk", "b", 1),
    ("claimless", "a", 0),
];

pub fn zonal_group(pool: &str, zone: &str, cores: u32) -> GroupSpec {
    (GroupSpec::new(&format!("{pool}-{zone}"), cores, 16).label(POOL, pool)).label(ZONE, zone)
}

pub fn pool_app(pool: &str, name: &str, replicas: usize, cpu: &str) -> Value {
    let mut app = app(name, replicas, cpu);
    pod_spec(&mut app)["nodeSelector"] = json!({POOL: pool});
    app
}

pub fn pod_spec(app: &mut Value) -> &mut Value {
    &mut app["spec"]["template"]["spec"]
}

pub fn spread(app: &mut Value, key: &str, max_skew: u32, min_domains: Option<u32>) {
    pod_spec(app)["topologySpreadConstraints"] = json!([{
        "topologyKey": key,
        "maxSkew": max_skew,
        "minDomains": min_domains,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": app["spec"]["selector"],
    }]);
}

pub fn mount(app: &mut Value, claim: &str) {
    pod_spec(app)["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
}

/// A volume in one zone, and a claim that can get no other. A class may delay their binding.
pub fn zonal_volume(name: &str, zone: &str, class: &str) -> [Value; 2] {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
    let volume = json!({
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "storageClassName": class,
        "csi": {"driver": "disk.test", "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    });
    let claim = json!({
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": class,
        "selector": {"matchLabels": {"for": name}},
    });
    let metadata = json!({"name": name, "labels": {"for": name}});
    [("PersistentVolume", volume), ("PersistentVolumeClaim", claim)]
        .map(|(kind, spec)| json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}))
}

#[tokio::test]
async fn each_zone_gets_the_nodes_that_its_pods_need_in_one_round() -> Result<()> {
    let (lab, fleet) = cluster().await?;
    let provider = fleet.provider(&lab, ClusterApiVersion::V1Beta2).await?;
    let builder = server(&lab, &["--controllers=*,nodes"]).await?;
    set_config_map(&lab, "plimsoll", json!({"nodes": "off"})).await?;
    let proxy = ApiProxy::start(&lab).await?;
    let mut server = builder.flag(proxy.flag()).start().await?;
    let groups = add_groups_with_one_node(&lab, &provider).await?;

    in_order![
        the_watches_start_with_the_controller(&lab, &server, &proxy),
        pods_that_arrive_are_planned_for(&lab),
        pods_that_are_listed_get_the_same_plan(&lab, &mut server),
        one_order_for_each_group_is_enough(&lab, &server, &groups),
        a_tenant_gets_the_schedulers_message_and_the_events(&lab, "claimless"),
        a_node_is_explained_while_the_controller_runs(&lab, &groups),
    ]
}

/// The nodes of `nine` are full, as are that of `claimless` and that of `disk` in zone b.
async fn add_groups_with_one_node(lab: &Lab, provider: &Provider) -> Result<Vec<Group>> {
    let add = |(pool, zone, _)| provider.add(zonal_group(pool, zone, 2), Boot::Prompt);
    let groups = try_join_all(ORDERS.map(add)).await?;
    let mut fillers = [("nine", 3), ("claimless", 1), ("disk", 1)]
        .map(|(pool, nodes)| pool_app(pool, &format!("{pool}-filler"), nodes, "2"));
    pod_spec(&mut fillers[2])["nodeSelector"][ZONE] = "b".into();
    kubectl(lab, "scale machinedeployments --all --replicas 1").await?;
    lab.apply(&json!(fillers)).await?;
    for (filler, count) in [
        ("nine-filler", 3),
        ("claimless-filler", 1),
        ("disk-filler", 1),
    ] {
        await_running(lab, filler, count).await?;
    }
    eventually("each group has its node", PATIENCE, async || {
        ensure!(groups.iter().all(|it| it.nodes().len() == 1));
        Ok(())
    })
    .await?;
    for group in &groups {
        group.set_boot(Boot::Held);
    }
    Ok(groups)
}

/// Each watch begins with a list, which the proxy records.
async fn the_watches_start_with_the_controller(
    lab: &Lab,
    server: &Server,
    proxy: &ApiProxy,
) -> Result<()> {
    let listed = || {
        let requests = proxy.requests();
        let is_listed = |kind: &&&str| requests.iter().any(|(_, path)| path.contains(**kind));
        PLACEMENT_KINDS.iter().filter(is_listed).count()
    };
    await_log(server, "the nodes controller is off").await?;
    await_log(server, "leading").await?;
    await_text(lab, "node/node-0", &["controller is off"]).await?;
    ensure!(listed() == 0, "{:?}", proxy.requests());
    set_config_map(lab, "plimsoll", json!({"nodes": "dry-run"})).await?;
    await_text(lab, "node/node-0", &["in a dry run", "in no node group"]).await?;
    eventually("every kind is watched", PATIENCE, async || {
        ensure!(listed() == PLACEMENT_KINDS.len());
        Ok(())
    })
    .await
}

async fn pods_that_arrive_are_planned_for(lab: &Lab) -> Result<()> {
    let (mut nine, mut eight) = (
        pool_app("nine", "nine", 9, "1"),
        pool_app("eight", "eight", 8, "2"),
    );
    spread(&mut nine, ZONE, 1, None);
    spread(&mut eight, ZONE, 1, None);
    let (mut disk, mut claimless) = (
        pool_app("disk", "disk", 1, "1"),
        pool_app("claimless", "claimless", 1, "1"),
    );
    mount(&mut disk, "in-b");
    mount(&mut claimless, "absent");
    let [volume, claim] = zonal_volume("in-b", "b", "");
    let giant = pool_app("nine", "giant", 1, "64");
    lab.apply(&json!([volume, claim, nine, eight, disk, claimless, giant]))
        .await?;
    await_planned_orders(lab).await?;
    let missing = ["No node is added for it", "absent does not exist"];
    await_pod_text(lab, "claimless", &missing).await?;
    let too_large = [
        "No node group can take it",
        "nine-c has too little cpu",
        "Insufficient cpu",
        "0 of 9 fit",
    ];
    await_pod_text(lab, "giant", &too_large).await
}

/// A watch brings pods as JSON, and the first list as protobuf.
async fn pods_that_are_listed_get_the_same_plan(lab: &Lab, server: &mut Server) -> Result<()> {
    server.signal(Signal::TERM)?;
    server.exited().await?;
    await_text(
        lab,
        "node/node-0",
        &["no replica of Plimsoll is the leader"],
    )
    .await?;
    server.restart().await?;
    await_planned_orders(lab).await?;
    await_pod_text(lab, "claimless", &["No node is added for it"]).await
}

async fn await_planned_orders(lab: &Lab) -> Result<()> {
    let pod = any_pod(lab, "claimless").await?;
    eventually("the orders are planned", PATIENCE, async || {
        let plan = &explain_as_json(lab, &pod).await?["nodeScaling"];
        for (pool, zone, increase) in ORDERS {
            let mut groups = plan["groups"].as_array().into_iter().flatten();
            let name = format!("default/{pool}-{zone}");
            ensure!(
                groups.any(|it| it["name"] == name && it["increase"] == increase),
                "{plan}"
            );
        }
        Ok(())
    })
    .await
}

async fn one_order_for_each_group_is_enough(
    lab: &Lab,
    server: &Server,
    groups: &[Group],
) -> Result<()> {
    set_config_map(lab, "plimsoll", json!({"nodes": "on"})).await?;
    // No node boots until every order is in.
    for (group, (.., increase)) in groups.iter().zip(ORDERS) {
        await_size(group, 1 + increase).await?;
    }
    let waiting = [
        "waits for a new node of default/disk-b",
        "1 on their way",
        "is outside the topology",
    ];
    await_pod_text(lab, "disk", &waiting).await?;
    for group in groups {
        group.set_boot(Boot::Prompt);
    }
    for (app, replicas) in [("nine", 9), ("eight", 8), ("disk", 1)] {
        await_running(lab, app, replicas).await?;
    }
    await_plans(lab, server).await?;
    for (group, (.., increase)) in groups.iter().zip(ORDERS) {
        let mut expected = vec![0, 1, 1 + increase];
        expected.dedup();
        ensure!(
            group.sizes() == expected,
            "{}: {:?}",
            group.name(),
            group.sizes()
        );
    }
    Ok(())
}

async fn a_node_is_explained_while_the_controller_runs(lab: &Lab, groups: &[Group]) -> Result<()> {
    let node = format!("node/{}", groups[0].nodes()[0].name());
    let kept = [
        "It is not removed, since",
        "Group:        default/nine-a, of size 3",
    ];
    println!("{}", await_text(lab, &node, &kept).await?);
    await_text(lab, &format!("{node} -o yaml"), &["outcome: Kept"]).await?;
    await_pod_text(lab, "disk", &["is Running on the node disk-b-"]).await?;
    set_config_map(lab, "plimsoll", json!({"nodes": "off"})).await?;
    await_text(lab, &node, &["the nodes controller is off"])
        .await
        .map(drop)
}
