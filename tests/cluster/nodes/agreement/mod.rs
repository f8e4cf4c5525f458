//! Seeded clusters go to the real scheduler and to `explain pod`, which must agree on whether each
//! pending pod fits each node. It needs Kubernetes 1.34, for `resource.k8s.io/v1`.

mod cluster;
mod devices;
mod objects;
mod topology;
mod volumes;

use std::{collections::BTreeMap, ops::Range};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use plimsoll_lab::{ApiProxy, FilteringScheduler, Lab, Program};
use serde_json::Value;

use self::cluster::SeededCluster;
use super::explain::explain_as_json;
use crate::support::grant_cluster_admin;

/// This many clusters share the API server at a time.
const BATCH: u64 = 5;
const FEATURE_GATES: &str = "--feature-gates=DRAExtendedResource=true";
/// Every `reason` that `explain` can give for a node on Kubernetes 1.34.
const REFUSALS: [&str; 19] = [
    "Cordoned",
    "UntoleratedTaint",
    "NodeAffinity",
    "InsufficientResource",
    "HostPortInUse",
    "MissingTopologyLabel",
    "PodAffinity",
    "PodAntiAffinity",
    "ExistingPodAntiAffinity",
    "MaxSkew",
    "VolumeInUse",
    "VolumeTopology",
    "NoVolume",
    "StorageCapacity",
    "AttachLimit",
    "DevicesAllocatedElsewhere",
    "InsufficientDevices",
    "UnusableVolumeClaim",
    "UnusableResourceClaim",
];

#[tokio::test]
async fn the_model_and_the_scheduler_agree_on_30_clusters() -> Result<()> {
    compare(0..30, 5).await
}

mod opt_in {
    #[tokio::test]
    #[ignore = "takes minutes"]
    async fn the_model_and_the_scheduler_agree_on_500_clusters() -> anyhow::Result<()> {
        super::compare(0..500, 3).await
    }
}

#[derive(Default)]
struct VerdictCounts {
    /// By the model's reason, or `Fits`.
    agreements: BTreeMap<String, usize>,
    disagreements: usize,
}

async fn compare(seeds: Range<u64>, probes: usize) -> Result<()> {
    let lab = start_lab().await?;
    // Through the proxy `explain` needs no TLS, which is a third of its time in a debug build.
    grant_cluster_admin(&lab).await?;
    let proxy = ApiProxy::start(&lab).await?;
    let mut counts = VerdictCounts::default();
    for first in seeds.clone().step_by(BATCH.try_into()?) {
        let batch = first..seeds.end.min(first + BATCH);
        let clusters: Vec<_> = batch
            .map(|it| SeededCluster::new(it, it % BATCH, probes))
            .collect();
        Box::pin(compare_batch(&lab, &proxy, &clusters, &mut counts)).await?;
        println!(
            "from seed {first}: {} disagreements so far",
            counts.disagreements
        );
    }
    let VerdictCounts {
        agreements,
        disagreements,
    } = counts;
    let agreed: usize = agreements.values().sum();
    println!(
        "seeds {seeds:?}: {agreed} verdicts agree and {disagreements} do not; {agreements:#?}"
    );
    ensure!(
        disagreements == 0,
        "the output above lists the disagreements"
    );
    for reason in REFUSALS {
        ensure!(
            agreements.contains_key(reason),
            "no node was refused for {reason}"
        );
    }
    ensure!(
        agreements.get("Fits") > Some(&(agreed / 5)),
        "few nodes fit"
    );
    Ok(())
}

/// No controller runs, so every object stays as it was written.
async fn start_lab() -> Result<Lab> {
    let unwanted = "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection";
    (Lab::builder().filtering_scheduler())
        .flag(Program::ApiServer, unwanted)
        // The scheduler's first lists could otherwise come from a cache that lags.
        .flag(Program::ApiServer, "--watch-cache=false")
        .flag(Program::ApiServer, FEATURE_GATES)
        .flag(Program::Scheduler, FEATURE_GATES)
        .start()
        .await
}

async fn compare_batch(
    lab: &Lab,
    proxy: &ApiProxy,
    clusters: &[SeededCluster],
    counts: &mut VerdictCounts,
) -> Result<()> {
    let create = clusters
        .iter()
        .map(|it| objects::create_all(lab, &it.objects));
    futures::future::try_join_all(create).await?;
    let scheduler = FilteringScheduler::start(lab).await?;
    let verdicts = scheduler.verdicts().await?;
    drop(scheduler);

    let probes = clusters
        .iter()
        .flat_map(|it| it.probes().map(move |pod| (it, pod)));
    let explain = async |(cluster, pod): (_, &'_ Value)| {
        let [namespace, name] = ["namespace", "name"].map(|it| objects::metadata(pod, it));
        let explanation =
            explain_as_json(lab, &format!("pod/{name} -n {namespace} {}", proxy.flag())).await?;
        anyhow::Ok((cluster, pod.clone(), explanation))
    };
    let explained: Vec<(&SeededCluster, _, _)> = stream::iter(probes)
        .map(explain)
        .buffered(4)
        .try_collect()
        .await?;
    for (cluster, pod, explanation) in explained {
        let (fitting, message) = &verdicts[objects::metadata(&pod, "name")];
        let model = &explanation["existingNodes"];
        ensure!(model["unmodelled"].is_null(), "{explanation}");
        for node in &cluster.nodes {
            let mut all = model["nodes"].as_array().into_iter().flatten();
            let verdict =
                (all.find(|it| it["name"] == *node)).with_context(|| explanation.to_string())?;
            if verdict["fits"] == fitting.contains(node) {
                let reason = verdict["reason"].as_str().unwrap_or("Fits");
                *counts.agreements.entry(reason.to_owned()).or_default() += 1;
            } else {
                let seed = cluster.seed;
                let file = lab.dir().join(format!("seed-{seed}.json"));
                std::fs::write(&file, serde_json::to_string(&cluster.objects)?)?;
                counts.disagreements += 1;
                println!(
                    "seed {seed} (LAB_KEEP=1 keeps {}): the model says {verdict}, and the scheduler passes \
                     {fitting:?} with {message}, for {pod}",
                    file.display()
                );
            }
        }
    }
    objects::delete_all(lab, clusters.iter().flat_map(|it| &it.objects)).await
}
