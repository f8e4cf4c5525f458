//! Times the nodes controller's decision for many pending pods, and the APIs meanwhile.
//!
//! No scheduler runs, since it would take the machine for minutes: the benchmark marks the pods.

use std::{
    mem::replace,
    num::NonZero,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{
    Api, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use plimsoll_lab::{
    Boot, ClusterApiVersion, Connection, Group, GroupSpec, Lab, PATIENCE, Refresh, Server,
    eventually, objects,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{RESOLUTION, latency::Latency, report};
use crate::{
    RESOURCE_METRICS,
    product::{self, Profile},
};

/// Each group is a zone, named by the label `group` that the lab gives its nodes.
const ZONES: [&str; 3] = ["small", "large", "memory"];
const POLL_PAUSE: Duration = Duration::from_millis(400);
const TIMED_PLANS: usize = 9;
const WRITERS: usize = 32;
const PLANS: &str = "plimsoll_node_plan_duration_seconds";
const WAITING: &str = r#"plimsoll_pods_without_room{state="waiting"}"#;
const QUERY_PAUSE: Duration = Duration::from_millis(5);
const QUERY_TIME: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub struct Args {
    /// How many full nodes there are.
    #[arg(long, default_value = "1000")]
    nodes: u16,
    /// How many pods fill each of them.
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u16).range(1..=100))]
    pods_per_node: u16,
    /// How many pods are pending. No two have the same requests, unless they are replicas.
    #[arg(long, default_value = "5000")]
    pending: usize,
    /// Make all pods replicas of workloads with a spread over three zones and anti-affinity by node.
    #[arg(long)]
    constrained: bool,
    /// How many replicas each of those workloads has.
    #[arg(long, default_value = "10", requires = "constrained")]
    replicas: NonZero<usize>,
    /// Run this plimsoll binary instead of a release build.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = product::given_or_built(args.binary.clone(), Profile::Release).await?;
    eprintln!("Creating {} full nodes...", args.nodes);
    let lab = Lab::start().await?;
    lab.token("default", "default").await?;
    let fleet = lab.fleet().nodes(args.nodes).refresh(Refresh::KUBELET);
    let fleet = fleet.start().await?;
    if args.constrained {
        label_zones(&lab, args.nodes).await?;
    }
    create(&lab, running_pods(&args)).await?;
    let provider = fleet.provider(&lab, ClusterApiVersion::V1Beta2).await?;
    let add = async |name, cores, gibibytes| {
        let group = GroupSpec::new(name, cores, gibibytes).max(5000);
        provider.add(group, Boot::Held).await
    };
    let mut groups = vec![add("small", 4, 16).await?];
    lab.grant_autoscalers().await?;
    lab.grant_nodes().await?;
    let server = lab.server(binary).resolution(RESOLUTION);
    let server = server.flags(["--controllers=nodes", "--scan-interval=1s"]);
    // A plan reads no usage of a node outside the groups, and the fleet's side of scrapes is costly.
    let server = server.flag("--node-selector=kubernetes.io/hostname=node-0");
    let server = server.quiet().start().await?;
    await_metric(&lab, &server, WAITING, 0).await?;

    let started = Instant::now();
    create(&lab, (0..5).map(|n| pod(&format!("first-{n}"), 1500, 64))).await?;
    await_order(&groups, 3).await?;
    report(
        "3 nodes for 5 pods, ordered in",
        format!("{:.1?}", started.elapsed()),
    );

    eprintln!("Creating {} pending pods...", args.pending);
    set_mode(&lab, &server, "off").await?;
    groups.extend([add("large", 16, 64).await?, add("memory", 8, 64).await?]);
    let pending = |n| {
        let workload = if args.constrained {
            n / args.replicas
        } else {
            n
        };
        let (millicores, mebibytes) = (1100 + workload * 37 % 2800, 256 + workload % 8000);
        let pod = pod(&format!("pending-{workload}-{n}"), millicores, mebibytes);
        constrain(&args, pod, &format!("pending-{workload}"))
    };
    create(&lab, (0..args.pending).map(pending)).await?;
    report("a query, at rest", query(&lab, &server).await?);
    let mut timer = PlanTimer::start(&lab, &server).await?;
    set_mode(&lab, &server, "on").await?;
    timer.report("the plan that orders the nodes", 1).await?;
    timer.report("each of the next plans", TIMED_PLANS).await?;
    report("a query, while planning", query(&lab, &server).await?);

    await_metric(&lab, &server, WAITING, args.pending + 5).await?;
    await_order(&groups, 4).await?;
    eventually("every Machine exists", PATIENCE * 5, async || {
        ensure!(groups.iter().all(Group::has_all_machines));
        Ok(())
    })
    .await?;
    let mut timer = PlanTimer::start(&lab, &server).await?;
    (timer.report("each, once the Machines exist", TIMED_PLANS)).await?;
    for group in &groups {
        report(
            &format!("sizes of {}", group.name()),
            format!("{:?}", group.sizes()),
        );
    }
    report("peak memory", server.process_usage()?.peak_resident);
    report_plans(&page(&lab, &server).await?)
}

/// They leave one core free on each node.
fn running_pods(args: &Args) -> impl Iterator<Item = Value> {
    let each = usize::from(args.pods_per_node);
    (0..usize::from(args.nodes) * each).map(move |n| {
        let mut pod = pod(&format!("resident-{n}"), 15_000 / each, 64);
        pod["spec"]["nodeName"] = format!("node-{}", n / each).into();
        constrain(
            args,
            pod,
            &format!("resident-{}-{}", n % each, n / each / args.replicas),
        )
    })
}

async fn label_zones(lab: &Lab, nodes: u16) -> Result<()> {
    let api = &Api::<Node>::all(lab.client());
    let label = |n: usize| async move {
        let patch =
            Patch::Merge(json!({"metadata": {"labels": {"group": ZONES[n % ZONES.len()]}}}));
        api.patch(&format!("node-{n}"), &PatchParams::default(), &patch)
            .await?;
        Ok(())
    };
    (stream::iter(0..nodes.into())
        .map(label)
        .buffer_unordered(WRITERS))
    .try_collect()
    .await
}

fn constrain(args: &Args, mut pod: Value, workload: &str) -> Value {
    if args.constrained {
        let selector = json!({"matchLabels": {"app": workload}});
        let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": selector});
        pod["metadata"]["labels"] = selector["matchLabels"].clone();
        pod["spec"]["affinity"] =
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}});
        pod["spec"]["topologySpreadConstraints"] = json!([{
            "topologyKey": "group",
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": selector,
        }]);
    }
    pod
}

fn pod(name: &str, millicores: usize, mebibytes: usize) -> Value {
    let mut pod = objects::template("load");
    pod["metadata"]["name"] = name.into();
    pod["spec"]["containers"][0]["resources"]["requests"] =
        json!({"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")});
    pod
}

/// Marks those without a node as the scheduler would.
async fn create(lab: &Lab, pods: impl Iterator<Item = Value>) -> Result<()> {
    let api = &Api::<Pod>::namespaced(lab.client(), "default");
    let refused = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    let refused = &Patch::Merge(json!({"status": {"conditions": [refused]}}));
    let create = |pod: Value| async move {
        let is_pending = pod["spec"]["nodeName"].is_null();
        let pod = (api.create(&PostParams::default(), &serde_json::from_value(pod)?)).await?;
        if is_pending {
            (api.patch_status(&pod.name_any(), &PatchParams::default(), refused)).await?;
        }
        Ok(())
    };
    let created = stream::iter(pods).map(create).buffer_unordered(WRITERS);
    created.try_collect().await
}

async fn set_mode(lab: &Lab, server: &Server, mode: &str) -> Result<()> {
    lab.apply(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "plimsoll", "namespace": "kube-system"},
        "data": {"nodes": mode},
    }))
    .await?;
    if mode == "off" {
        await_metric(lab, server, WAITING, 0).await?;
    }
    Ok(())
}

/// As the administrator, whose access needs no review by the busy API server.
async fn query(lab: &Lab, server: &Server) -> Result<String> {
    let mut client = server
        .https()
        .identity(&lab.pki().admin)
        .http2()
        .connect()
        .await?;
    let path = format!("/apis/{RESOURCE_METRICS}/namespaces/kube-system/pods");
    client.get(&path).await?.success()?;
    let (end, mut durations) = (Instant::now() + QUERY_TIME, Vec::new());
    while Instant::now() < end {
        let asked = Instant::now();
        client.get(&path).await?.success()?;
        durations.push(asked.elapsed());
        sleep(QUERY_PAUSE).await;
    }
    let slowest = durations.iter().max().copied().unwrap_or_default();
    Ok(format!(
        "{}, slowest {slowest:.1?}",
        Latency::from(durations)
    ))
}

async fn await_order(groups: &[Group], nodes: usize) -> Result<()> {
    eventually("the nodes are ordered", PATIENCE, async || {
        ensure!(groups.iter().map(Group::size).sum::<usize>() >= nodes);
        Ok(())
    })
    .await
}

async fn page(lab: &Lab, server: &Server) -> Result<String> {
    let admin = server.https().identity(&lab.pki().admin);
    Ok(admin.get("/metrics").await?.success()?.text().to_string())
}

async fn await_metric(lab: &Lab, server: &Server, series: &str, value: usize) -> Result<()> {
    eventually(&format!("{series} is {value}"), PATIENCE, async || {
        ensure!(
            page(lab, server)
                .await?
                .contains(&format!("{series} {value}\n"))
        );
        Ok(())
    })
    .await
}

/// Plans are a second apart, so each step of the server's histogram is one plan.
struct PlanTimer {
    client: Connection,
    plans: f64,
    seconds: f64,
}

impl PlanTimer {
    async fn start(lab: &Lab, server: &Server) -> Result<Self> {
        let mut timer = Self {
            client: server.https().identity(&lab.pki().admin).connect().await?,
            plans: 0.0,
            seconds: 0.0,
        };
        timer.time_new_plans().await?;
        Ok(timer)
    }

    /// Reports the median of the next plans.
    async fn report(&mut self, what: &str, plans: usize) -> Result<()> {
        let mut durations = Vec::new();
        while durations.len() < plans {
            sleep(POLL_PAUSE).await;
            durations.extend(self.time_new_plans().await?);
        }
        durations.sort();
        report(what, format!("{:.1?}", durations[plans / 2]));
        Ok(())
    }

    /// The mean time of the plans since the last call, if there were any.
    async fn time_new_plans(&mut self) -> Result<Option<Duration>> {
        let reply = self.client.get("/metrics").await?.success()?;
        let page = reply.text();
        let value = |suffix| {
            let mut lines = page.lines();
            let text = lines.find_map(|it| it.strip_prefix(PLANS)?.strip_prefix(suffix));
            anyhow::Ok(text.context("no plan was timed")?.parse::<f64>()?)
        };
        let (plans, seconds) = (value("_count ")?, value("_sum ")?);
        let new_plans = plans - replace(&mut self.plans, plans);
        let new_seconds = seconds - replace(&mut self.seconds, seconds);
        Ok((new_plans > 0.0).then(|| Duration::from_secs_f64(new_seconds / new_plans)))
    }
}

fn report_plans(page: &str) -> Result<()> {
    let buckets: Vec<_> = (page.lines())
        .filter_map(|line| line.strip_prefix(PLANS)?.strip_prefix("_bucket{le=\""))
        .filter_map(|rest| rest.split_once("\"} "))
        .collect();
    let (_, plans) = buckets.last().context("no plan was timed")?;
    let (bound, _) = (buckets.iter().find(|it| it.1 == *plans)).context("no bucket")?;
    report(
        "the slowest plan took at most",
        format!("{bound} s (of {plans} plans)"),
    );
    ensure!(bound.parse::<f64>()? <= 1.0, "a plan took more than 1 s");
    Ok(())
}
