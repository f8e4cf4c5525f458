//! Does the real scheduler agree with the packing? The groups are in a management cluster.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use plimsoll_lab::{
    Boot, ClusterApiVersion, Credentials, Group, GroupSpec, Lab, SeededRng, Server,
};
use serde_json::{Value, json};

use super::*;

const SEEDS: [u64; 2] = [1, 2];
const WORKLOADS: u64 = 7;

#[tokio::test]
async fn the_scheduler_places_every_pod_on_what_was_ordered_and_no_node_stays_empty() -> Result<()>
{
    let ((lab, fleet), management) = tokio::try_join!(cluster(), Lab::start())?;
    let provider = (fleet.provider(&management, ClusterApiVersion::V1Beta1)).await?;
    let mut groups = Vec::new();
    for spec in [
        GroupSpec::new("small", 4, 8),
        GroupSpec::new("large", 8, 32).sized_by_template(),
        GroupSpec::new("gpu", 8, 32).gpus(2).taint("gpu"),
    ] {
        groups.push(provider.add(spec, Boot::Held).await?);
    }
    // The best fit for most pods, were it this cluster's.
    let foreign = GroupSpec::new("foreign", 3, 6).cluster("other");
    let foreign = provider.add(foreign, Boot::Held).await?;

    let server = server(&lab, &["--controllers=nodes"]).await?.flags([
        format!("--cloud-config={}", namespaced_access(&management).await?),
        "--node-group-auto-discovery=clusterapi:namespace=default,clusterName=lab".into(),
    ]);
    let server = server.start().await?;
    lab.token("default", "default").await?;
    lab.apply(&daemon_set()).await?;

    for seed in SEEDS {
        let pods = pods(seed);
        order_for(&lab, &server, &groups, &pods).await?;
        let ordered = size(&groups);
        for group in &groups {
            group.set_boot(Boot::Prompt);
        }
        let running = await_running(&lab, "random", pods.len()).await?;
        let used: HashSet<_> = running.iter().map(|it| &it["spec"]["nodeName"]).collect();
        println!(
            "seed {seed}: {} pods, {ordered} nodes ordered at first, {} in all, {} used",
            pods.len(),
            size(&groups),
            used.len()
        );
        // The scheduler takes pods in an order of its own, and so may need a few more or fewer.
        ensure!(used.len().abs_diff(ordered) * 2 <= ordered);

        // These pods have no controller, so only an empty node can go.
        set_unneeded_time(&management, "0s").await?;
        await_nodes(&groups, used.len()).await?;
        kubectl(&lab, "delete pods -l app=random --wait=false").await?;
        await_nodes(&groups, 0).await?;
        set_unneeded_time(&management, "1h").await?;
    }
    ensure!(groups.iter().all(|it| it.stranded_pods().is_empty()));
    ensure!(foreign.sizes() == [0]);
    await_note(&management, "ScaledDownGroup", "drained").await
}

/// A kubeconfig with the shipped rights, in the groups' namespace alone.
async fn namespaced_access(management: &Lab) -> Result<String> {
    let role = include_str!("../../../deploy/rbac/nodes.yaml");
    (management.kubectl_with_input(["apply", "-f-"], role)).await?;
    let token = management.token("default", "guest").await?;
    let bind =
        "create rolebinding guest --clusterrole=plimsoll:nodes --serviceaccount=default:guest";
    kubectl(management, bind).await?;
    let path = management.kubeconfig_for("guest", Credentials::Token(&token))?;
    Ok(path.display().to_string())
}

/// Has all the pods packed at once, however slowly they are created.
async fn order_for(lab: &Lab, server: &Server, groups: &[Group], pods: &[Value]) -> Result<()> {
    for group in groups {
        group.set_boot(Boot::Held);
    }
    set_config_map(lab, "plimsoll", json!({"nodes": "dry-run"})).await?;
    let mode = r#"plimsoll_controller_mode{controller="nodes",mode="dry-run"}"#;
    await_gauge(lab, server, mode, "1").await?;
    lab.apply(&json!(pods)).await?;
    let waiting = r#"plimsoll_pods_without_room{state="waiting"}"#;
    await_gauge(lab, server, waiting, &pods.len().to_string()).await?;
    set_config_map(lab, "plimsoll", json!({"nodes": "on"})).await?;
    eventually("an order is placed", PATIENCE, async || {
        ensure!(size(groups) > 0);
        Ok(())
    })
    .await?;
    await_plans(lab, server).await
}

fn size(groups: &[Group]) -> usize {
    groups.iter().map(Group::size).sum()
}

async fn await_nodes(groups: &[Group], count: usize) -> Result<()> {
    eventually(&format!("there are {count} nodes"), PATIENCE, async || {
        let nodes: usize = groups.iter().map(|it| it.nodes().len()).sum();
        ensure!((size(groups), nodes) == (count, count), "{nodes}");
        Ok(())
    })
    .await
}

fn daemon_set() -> Value {
    let mut set = app("agent", 0, "300m");
    set["kind"] = "DaemonSet".into();
    let mut template = set["spec"]["template"].take();
    template["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    set["spec"] = json!({"selector": set["spec"]["selector"], "template": template});
    set
}

fn pods(seed: u64) -> Vec<Value> {
    let (mut dice, mut pods) = (SeededRng::new(seed), Vec::new());
    for workload in 0..WORKLOADS {
        let mut pod = objects::template("random");
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        pod["metadata"]["labels"]["workload"] = workload.to_string().into();
        let own = json!({"matchLabels": pod["metadata"]["labels"]});
        let spec = &mut pod["spec"];
        spec["containers"][0]["resources"]["requests"] = json!({
            "cpu": format!("{}m", 300 + 100 * dice.below(30)),
            "memory": format!("{}Gi", 1 + dice.below(7)),
        });
        // Each seed has every kind of constraint.
        match workload {
            0 => {
                spec["containers"][0]["resources"]["limits"] = json!({"example.com/gpu": "1"});
                spec["tolerations"] = json!([{"key": "gpu", "operator": "Exists"}]);
            }
            1 => spec["nodeSelector"] = json!({"group": dice.pick(&["small", "large"])}),
            2 => spec["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": 80}]),
            3 => {
                let term = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": own}]);
                spec["affinity"]["podAntiAffinity"] =
                    json!({"requiredDuringSchedulingIgnoredDuringExecution": term});
            }
            _ => {}
        }
        for replica in 0..2 + dice.below(5) {
            pod["metadata"]["name"] = format!("pod-{seed}-{workload}-{replica}").into();
            pods.push(pod.clone());
        }
    }
    pods
}
