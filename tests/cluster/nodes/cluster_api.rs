//! What is particular to Cluster API.

use anyhow::{Result, ensure};
use plimsoll_lab::{Boot, ClusterApiVersion, Group, GroupSpec, Lab};
use serde_json::{Value, json};

use super::{from_zero::*, *};

#[tokio::test]
async fn the_chain_runs_from_zero_and_back_for_each_kind_of_group() -> Result<()> {
    let (lab, fleet) = cluster().await?;
    let mut provider = fleet.provider(&lab, ClusterApiVersion::V1Beta2).await?;
    provider.define_optional_kinds(&lab).await?;
    let snug = provider
        .add(GroupSpec::new("snug", 2, 4), Boot::Failing)
        .await?;
    let workers = provider
        .add(GroupSpec::new("workers", 8, 32), Boot::Held)
        .await?;
    let mut server = server(&lab, &[CONTROLLERS])
        .await?
        .flags([UNNEEDED_SOON, "--expander=priority,least-waste"])
        .start()
        .await?;
    from_zero_and_back(&lab, &fleet, &mut server, &snug, &workers).await?;

    let specs = [
        GroupSpec::new("set", 4, 16).machine_set(),
        GroupSpec::new("pool", 4, 16)
            .machine_pool()
            .sized_by_template(),
        GroupSpec::new("classy", 4, 16),
    ];
    let mut groups = Vec::new();
    for spec in specs {
        groups.push(provider.add(spec, Boot::Prompt).await?);
    }
    kubectl(
        &lab,
        "label machinedeployment classy topology.cluster.x-k8s.io/deployment-name=md-0",
    )
    .await?;
    lab.apply(&json!([topology(&json!(0)), pool_without_machines()]))
        .await?;
    await_note(
        &lab,
        "GroupUnavailable",
        "the Cluster lab sets replicas for md-0",
    )
    .await?;
    await_note(
        &lab,
        "GroupUnavailable",
        "default/bare is not resized, since its infrastructure",
    )
    .await?;

    lab.apply(&groups.iter().map(|it| app_for_group(it.name())).collect())
        .await?;
    await_running(&lab, "set", 1).await?;
    await_running(&lab, "pool", 1).await?;
    await_note(&lab, "NotTriggerScaleUp", "classy is not resized").await?;
    ensure!(groups[2].sizes() == [0]);
    let mut paused = topology(&Value::Null);
    paused["spec"]["paused"] = true.into();
    lab.apply(&paused).await?;
    await_note(&lab, "NotTriggerScaleUp", "classy is paused").await?;
    ensure!(groups[2].sizes() == [0]);
    lab.apply(&topology(&Value::Null)).await?;
    await_running(&lab, "classy", 1).await?;

    kubectl(&lab, "delete deployments --all").await?;
    for group in &groups {
        group.await_sizes(&[0, 1, 0]).await?;
    }
    the_last_valid_priorities_choose_the_group(&lab, &groups[1]).await
}

async fn the_last_valid_priorities_choose_the_group(lab: &Lab, preferred: &Group) -> Result<()> {
    let valid = format!("10: [.*]\n50: [^{}$]", preferred.name());
    for priorities in [&valid, "high: [.*]"] {
        lab.apply(&json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": "kube-system", "name": "cluster-autoscaler-priority-expander"},
            "data": {"priorities": priorities},
        }))
        .await?;
    }
    await_note(lab, "PriorityConfigMapInvalid", "is not a whole number").await?;
    lab.apply(&app("anywhere", 1, "1")).await?;
    preferred.await_sizes(&[0, 1, 0, 1]).await
}

fn app_for_group(name: &str) -> Value {
    let mut app = app(name, 1, "3");
    app["spec"]["template"]["spec"]["nodeSelector"] = json!({"group": name});
    app
}

fn topology(replicas: &Value) -> Value {
    let entries = json!([{"name": "md-0", "replicas": replicas}, {"name": "md-1", "replicas": 1}]);
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Cluster",
        "metadata": {"namespace": "default", "name": "lab"},
        "spec": {"topology": {"workers": {"machineDeployments": entries}}},
    })
}

fn pool_without_machines() -> Value {
    let annotations = json!({"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "5"});
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachinePool",
        "metadata": {"namespace": "default", "name": "bare", "annotations": annotations},
        "spec": {"replicas": 1},
    })
}
