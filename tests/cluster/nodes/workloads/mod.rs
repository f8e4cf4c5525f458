//! Seeded workloads get their nodes from zero, and give some back, with the real scheduler.

mod generate;

use std::{collections::BTreeSet, ops::Range};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1 as core;
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use plimsoll_lab::{Boot, ClusterApiVersion, Group, Lab, Program, Server};
use serde_json::{Value, json};

use self::generate::{DELAYED_CLASS, STARTUP_TAINT, SeededWorkload};
use super::{
    zones::{POOL, ZONES},
    *,
};
use crate::support::*;

mod opt_in {
    use anyhow::{Result, ensure};

    use super::{NodeReadinessOrder, run_fifty};

    #[tokio::test]
    #[ignore = "takes minutes"]
    async fn fifty_workloads_get_the_nodes_that_they_need_and_keep_no_others() -> Result<()> {
        run_fifty(NodeReadinessOrder::OneByOne).await.map(drop)
    }

    /// Which pod the scheduler takes first, and which of equal nodes it chooses, is left to chance.
    /// So no order is sure to be both enough and used in full.
    #[tokio::test]
    #[ignore = "takes minutes"]
    async fn nodes_that_start_together_nearly_all_get_a_pod() -> Result<()> {
        let nodes = run_fifty(NodeReadinessOrder::Together).await?;
        ensure!(nodes.unused * 40 <= nodes.ordered, "{nodes:?}");
        Ok(())
    }
}

/// When the nodes of an order begin to take pods.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NodeReadinessOrder {
    OneByOne,
    Together,
}

/// Counts from before any node is removed.
#[derive(Debug, Default)]
struct OrderedNodes {
    ordered: usize,
    unused: usize,
}

/// Workloads that share a cluster. Each has its own groups.
struct WorkloadCluster<'a> {
    lab: &'a Lab,
    server: Server,
    groups: Vec<Group>,
    workloads: Vec<SeededWorkload>,
}

async fn run_fifty(startup: NodeReadinessOrder) -> Result<OrderedNodes> {
    let (mut all, mut failures) = (OrderedNodes::default(), 0);
    for first in (0..50).step_by(5) {
        match Box::pin(run(first..first + 5, startup)).await {
            Ok(nodes) => {
                all.ordered += nodes.ordered;
                all.unused += nodes.unused;
            }
            Err(error) => {
                println!("from seed {first}: {error:#}");
                failures += 1;
            }
        }
    }
    println!("all seeds: {all:?}");
    ensure!(failures == 0, "{failures} clusters failed");
    Ok(all)
}

async fn run(seeds: Range<u64>, startup: NodeReadinessOrder) -> Result<OrderedNodes> {
    let lab = (Lab::builder().controllers())
        .flag(Program::ControllerManager, "--kube-api-qps=500")
        .start()
        .await?;
    let fleet = lab.fleet().start().await?;
    let provider = fleet.provider(&lab, ClusterApiVersion::V1Beta2).await?;
    let workloads: Vec<_> = seeds.clone().map(SeededWorkload::new).collect();
    let specs = workloads.iter().flat_map(|it| it.groups.clone());
    let specs = specs.map(|it| match startup {
        NodeReadinessOrder::OneByOne => it,
        NodeReadinessOrder::Together => it.taint(STARTUP_TAINT),
    });
    let groups = try_join_all(specs.map(|it| provider.add(it, Boot::Prompt))).await?;
    let server = (server(&lab, &["--controllers=nodes"]).await?)
        .flags([
            "--scale-down-utilization-threshold=0.8",
            "--max-drain-parallelism=10",
        ])
        .start()
        .await?;
    let mut run = WorkloadCluster {
        lab: &lab,
        server,
        groups,
        workloads,
    };
    let nodes = run.grow().await?;
    let shrunk = async {
        run.scale_down().await?;
        run.halve_apps().await?;
        run.scale_down().await
    };
    let shrunk = shrunk.await;
    let evictions = own_metric(&lab, &run.server, "plimsoll_node_removal_evictions_total").await?;
    let left = run.node_count();
    println!("seeds {seeds:?}: {nodes:?}, then {left} nodes after {evictions} evictions");
    shrunk?;
    ensure!(left < nodes.ordered, "nothing was scaled down");
    Ok(nodes)
}

impl WorkloadCluster<'_> {
    async fn grow(&self) -> Result<OrderedNodes> {
        let class = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": DELAYED_CLASS},
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
        });
        let volumes = self.workloads.iter().flat_map(|it| it.volumes.clone());
        self.lab
            .apply(&[class].into_iter().chain(volumes).collect())
            .await?;
        self.apply_apps().await?;
        let pods = self.await_rest().await?;
        let empty = self.empty_nodes(&pods);
        let names: Vec<_> = empty.iter().map(String::as_str).collect();
        if !empty.is_empty() {
            println!("{empty:?} got no pod:\n{}", self.describe(&pods, &names));
        }
        Ok(OrderedNodes {
            ordered: self.node_count(),
            unused: empty.len(),
        })
    }

    fn empty_nodes(&self, pods: &Value) -> Vec<String> {
        let used: BTreeSet<_> = (items(pods).iter())
            .filter_map(|it| it["spec"]["nodeName"].as_str())
            .collect();
        let nodes = self.groups.iter().flat_map(Group::nodes);
        let names = nodes.map(|it| it.name().to_owned());
        names.filter(|it| !used.contains(&**it)).collect()
    }

    async fn halve_apps(&mut self) -> Result<()> {
        set_unneeded_time(self.lab, "1h").await?;
        self.await_rest().await?;
        for app in self.workloads.iter_mut().flat_map(|it| &mut it.apps) {
            app.halve();
        }
        self.apply_apps().await?;
        self.await_rest().await.map(drop)
    }

    /// An evicted pod that found no place would make a group grow again.
    async fn scale_down(&self) -> Result<()> {
        let before: Vec<_> = self.groups.iter().map(|it| it.sizes().len()).collect();
        set_unneeded_time(self.lab, "0s").await?;
        let pods = self.await_rest().await?;
        let empty = self.empty_nodes(&pods);
        ensure!(empty.is_empty(), "{empty:?} stay empty");
        let mut regrown = Vec::new();
        for (group, before) in self.groups.iter().zip(before) {
            ensure!(
                group.stranded_pods().is_empty(),
                "{:?}",
                group.stranded_pods()
            );
            if !group.sizes()[before - 1..].iter().rev().is_sorted() {
                regrown.push(group.name());
            }
        }
        ensure!(
            regrown.is_empty(),
            "{regrown:?} grew after a scale-down:\n{}",
            self.describe(&pods, &regrown)
        );
        Ok(())
    }

    async fn apply_apps(&self) -> Result<()> {
        let apps = self.workloads.iter().flat_map(|it| &it.apps);
        self.lab
            .apply(&apps.map(|it| it.deployment.clone()).collect())
            .await
    }

    /// Waits until every pod that can run does, and some plans have changed nothing. Returns the pods.
    async fn await_rest(&self) -> Result<Value> {
        let progress = async || -> Result<_> {
            let series = r#"plimsoll_node_removals_total{step="begun"}"#;
            let nodes = self.lab.get("/api/v1/nodes").await?;
            ensure!(
                !nodes.to_string().contains("ToBeDeletedByClusterAutoscaler"),
                "a node is being removed"
            );
            ensure!(
                self.groups.iter().all(|it| it.size() == it.nodes().len()),
                "a group is changing"
            );
            let sizes: Vec<_> = self.groups.iter().map(Group::sizes).collect();
            Ok((sizes, own_metric(self.lab, &self.server, series).await?))
        };
        eventually("the cluster is at rest", 2 * PATIENCE, async || {
            ensure!(
                self.groups.iter().all(|it| it.size() == it.nodes().len()),
                "nodes are booting"
            );
            self.lift_startup_taints().await?;
            self.running_pods().await?;
            let before = progress().await?;
            await_plans(self.lab, &self.server).await?;
            ensure!(progress().await? == before, "groups are changing");
            self.running_pods().await
        })
        .await
    }

    /// With the taint, a workload's new nodes take pods only once all of them have registered. The scheduler does not
    /// count a domain that has no node yet, so a spread could otherwise do without the last of them.
    async fn lift_startup_taints(&self) -> Result<()> {
        let nodes = self.lab.get("/api/v1/nodes").await?;
        let api = Api::<core::Node>::all(self.lab.client());
        let (params, patch) = (
            PatchParams::default(),
            Patch::Merge(json!({"spec": {"taints": null}})),
        );
        for (workload, groups) in self.workloads.iter().zip(self.groups.chunks(ZONES.len())) {
            let own =
                (items(&nodes).iter()).filter(|it| it["metadata"]["labels"][POOL] == workload.pool);
            if own.clone().count() == groups.iter().map(Group::size).sum::<usize>() {
                let starting =
                    own.filter(|it| it["spec"]["taints"].to_string().contains(STARTUP_TAINT));
                let names = starting.filter_map(|it| it["metadata"]["name"].as_str());
                try_join_all(names.map(|it| api.patch(it, &params, &patch))).await?;
            }
        }
        Ok(())
    }

    async fn running_pods(&self) -> Result<Value> {
        let pods = self.lab.get("/api/v1/pods").await?;
        for app in self.workloads.iter().flat_map(|it| &it.apps) {
            let own = pods_of(&pods, &app.name);
            let running = (own.clone())
                .filter(|it| it["status"]["phase"] == "Running")
                .count();
            ((own.count(), running) == (app.replicas, app.schedulable()))
                .then_some(())
                .with_context(|| {
                    format!(
                        "{running} pods of {} run:\n{}",
                        app.name,
                        self.describe(&pods, &[&app.name])
                    )
                })?;
        }
        Ok(pods)
    }

    fn node_count(&self) -> usize {
        self.groups.iter().map(Group::size).sum()
    }

    /// The groups and apps of the workloads that these names belong to.
    fn describe(&self, pods: &Value, names: &[&str]) -> String {
        let mut lines = Vec::new();
        for workload in &self.workloads {
            let prefix = format!("{}-", workload.pool);
            if !names.iter().any(|it| it.starts_with(&prefix)) {
                continue;
            }
            let groups = self
                .groups
                .iter()
                .filter(|it| it.name().starts_with(&prefix));
            lines.extend(groups.map(|it| format!("{}: {:?}", it.name(), it.sizes())));
            for app in &workload.apps {
                let cpu = &app.deployment["spec"]["template"]["spec"]["containers"][0]["resources"];
                let nodes = pods_of(pods, &app.name).map(|it| it["spec"]["nodeName"].clone());
                lines.push(format!(
                    "{}, {}, {cpu}: {}",
                    app.name,
                    app.kind,
                    nodes.collect::<Value>()
                ));
            }
            let log = self.server.log();
            lines.extend(
                log.lines()
                    .filter(|it| it.contains(&prefix))
                    .map(String::from),
            );
        }
        lines.join("\n")
    }
}

fn pods_of<'a>(pods: &'a Value, app: &'a str) -> impl Iterator<Item = &'a Value> + Clone {
    (items(pods).iter()).filter(move |it| it["metadata"]["labels"]["app"] == app)
}
