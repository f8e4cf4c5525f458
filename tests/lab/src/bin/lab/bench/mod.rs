//! Measures any server that takes metrics-server's flags, on a fleet at a real kubelet's pace.

mod agents;
mod demand;
mod expected_usage;
mod floor;
mod latency;
pub mod list_growth;
mod moving;
pub mod noisy_tenant;
mod overload;
mod run;
pub mod scale_up;
mod tenants;
mod workload;

use std::{fmt::Display, num::NonZero, time::Duration};

use anyhow::Result;
use clap::Parser;
use plimsoll_lab::{Cpu, Fleet, Https, Lab, Pod, Refresh, Server, StandIn};
use tokio::{task::spawn_blocking, time::sleep};

use self::{demand::Demanded, expected_usage::ExpectedUsage, run::Run};

const RESOLUTION: Duration = Duration::from_secs(15);
/// A whole number of scrape periods, so that a server that works in rounds is measured fairly.
const REST: Duration = RESOLUTION.saturating_mul(4);
const HPA_USER: &str = "system:serviceaccount:kube-system:horizontal-pod-autoscaler";
/// What the HPA and `kubectl top` send.
const GO_ACCEPT: &str = "application/vnd.kubernetes.protobuf,application/json";
const PODS_PER_NODE: NonZero<u16> = NonZero::new(30).unwrap();
const REPLICAS: NonZero<usize> = NonZero::new(30).unwrap();

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fleet: FleetArgs,
    /// Keep the fleet for further runs: each line of standard input has the flags below.
    #[arg(long)]
    more: bool,
    #[command(flatten)]
    run: Run,
}

#[derive(clap::Args)]
struct FleetArgs {
    /// How many nodes to simulate.
    #[arg(long)]
    nodes: NonZero<u16>,
    /// How many pods, of two containers each, run on a node.
    #[arg(long, default_value_t = PODS_PER_NODE)]
    pods_per_node: NonZero<u16>,
    /// How many of those pods belong to each Deployment.
    #[arg(long, default_value_t = REPLICAS)]
    replicas: NonZero<usize>,
    /// Instead of timing queries, measure what it adds when an HPA wants one metric of this many
    /// more pods, each with 1,000 series.
    #[arg(long, value_name = "PODS")]
    demanded_pods: Option<NonZero<u16>>,
    /// Keep the nodes and pods in a stand-in for the API server.
    #[arg(long)]
    stand_in: bool,
}

/// What all runs on one fleet share.
struct Bench {
    lab: Lab,
    fleet: Fleet,
    stand_in: Option<StandIn>,
    pods: usize,
    replicas: usize,
    running: Vec<Pod>,
    expected_usage: ExpectedUsage,
    demanded: Option<Demanded>,
}

impl Bench {
    async fn start(args: &FleetArgs) -> Result<Self> {
        let nodes = args.nodes.get();
        let pods = usize::from(nodes) * usize::from(args.pods_per_node.get());
        eprintln!("Creating {nodes} nodes and {pods} pods...");
        let lab = Lab::start().await?;
        grant_permissions(&lab).await?;
        let mut fleet = lab.fleet().nodes(nodes).refresh(Refresh::KUBELET);
        let mut stand_in = None;
        if args.stand_in {
            fleet = fleet.held_by(stand_in.insert(StandIn::start(&lab).await?))?;
        }
        let fleet = fleet.start().await?;
        let mut running = fleet
            .run((0..pods).map(|it| workload::pod(it, args.replicas.get())))
            .await?;
        let demanded = match args.demanded_pods {
            Some(count) => Some(Demanded::start(&fleet, count.get()).await?),
            None => None,
        };
        running.extend(demanded.iter().flat_map(|it| it.pods.clone()));
        let expected_usage = ExpectedUsage::from_fleet(&fleet, &running)?;
        // Until its second sample a container's counter is zero, as it is not in a settled cluster.
        sleep(Refresh::KUBELET.longest()).await;
        report(
            "fleet",
            format!(
                "{nodes} nodes, {} pods, scraped every {RESOLUTION:?}",
                running.len()
            ),
        );

        Ok(Self {
            lab,
            fleet,
            stand_in,
            pods,
            replicas: args.replicas.get(),
            running,
            expected_usage,
            demanded,
        })
    }
}

pub async fn run(args: Args) -> Result<()> {
    let first = args.run.command().await?;
    let bench = Bench::start(&args.fleet).await?;
    let mut outcome = args.run.measure(&bench, &first).await;
    if !args.more {
        return outcome;
    }
    loop {
        if let Err(error) = &outcome {
            eprintln!("error: {error:#}");
        }
        eprintln!("\nReady for the next run.");
        let Some(line) = spawn_blocking(|| std::io::stdin().lines().next())
            .await?
            .transpose()?
        else {
            break;
        };
        let next = async {
            let run = Run::try_parse_from(["run"].into_iter().chain(line.split_whitespace()))?;
            run.measure(&bench, &run.command().await?).await
        };
        outcome = next.await;
    }
    outcome
}

/// Lets the HPA query, and lets any server under test do what it needs.
async fn grant_permissions(lab: &Lab) -> Result<()> {
    lab.grant_autoscalers().await?;
    let grant = "create clusterrolebinding bench --clusterrole=cluster-admin --user";
    (lab.kubectl(grant.split(' ').chain([Server::USER])).await).map(drop)
}

/// A client with the HPA's identity and its `Accept` header.
fn hpa_client(server: &Server) -> Https {
    server.https_as(HPA_USER).header("accept", GO_ACCEPT)
}

pub fn report(what: &str, value: impl Display) {
    println!("{what:<32}{value}");
}

pub async fn cpu_at_rest(server: &Server) -> Result<Cpu> {
    let before = server.process_usage()?.cpu_time;
    sleep(REST).await;
    let used = server.process_usage()?.cpu_time.saturating_sub(before);
    Ok(Cpu::mean(used, REST))
}

/// One collection costs a large API server seconds, and it makes one every two minutes. That must
/// not fall into one run by chance.
async fn collect_garbage(lab: &Lab) -> Result<()> {
    let request = http::Request::get("/debug/pprof/heap?gc=1&debug=1").body(Vec::new())?;
    lab.client().request_text(request).await?;
    Ok(())
}
