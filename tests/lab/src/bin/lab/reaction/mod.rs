//! Times the built-in HPA and an `Autoscaler`, from a step in a real pod's load to the write of
//! `/scale`.

mod trial;

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    num::NonZero,
    path::PathBuf,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::{TryStreamExt, future::try_join_all};
use k8s_openapi::api::{apps::v1::Deployment, autoscaling::v2::HorizontalPodAutoscaler};
use kube::{
    Api, ResourceExt,
    api::PostParams,
    runtime::{WatchStreamExt, watcher},
};
use plimsoll_lab::{Exporter, Lab, PATIENCE, eventually};
use tokio::time::{sleep, timeout};

use self::trial::{Scaler, Signal, Trial};
use crate::{
    RESOURCE_METRICS,
    product::{self, Profile},
};

const HPA_PERIOD: Duration = Duration::from_secs(15);
/// Three of the HPA's periods, so that steps fall on every phase of it and of the scrapes.
const SPREAD: Duration = Duration::from_secs(45);
const SET_UP_LIMIT: Duration = Duration::from_mins(6);

#[derive(clap::Args)]
pub struct Args {
    /// How many steps to time for each kind of metric. Each has a pod of its own.
    #[arg(long, default_value = "24")]
    steps: NonZero<u8>,
    /// Run this plimsoll binary instead of a release build.
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = product::given_or_built(args.binary, Profile::Release).await?;
    let of_signal = |signal| (0..args.steps.get()).map(move |number| Trial { signal, number });
    let trials: Vec<_> = Signal::ALL.into_iter().flat_map(of_signal).collect();
    eprintln!("Starting a real node and {} pods...", trials.len());
    let lab = Lab::builder().real_node().start().await?;
    lab.grant_custom_metrics().await?;
    lab.grant_autoscalers().await?;
    Exporter::load(&lab).await?;
    let server = lab
        .server(binary)
        .resolution(Duration::from_secs(15))
        .quiet()
        .start()
        .await?;
    server
        .register(&[RESOURCE_METRICS, "custom.metrics.k8s.io/v1beta2"])
        .await?;
    lab.apply(&trials.iter().flat_map(Trial::objects).collect())
        .await?;
    await_active(&lab, trials.len()).await?;
    add_hpas_out_of_step(&lab, &trials, args.steps).await?;
    await_active(&lab, trials.len() * 2).await?;

    eprintln!("Stepping their loads...");
    let steps = try_join_all(trials.iter().map(async |trial| {
        let step = trial.prepare(&lab).await?;
        let thousandths = u32::try_from(RandomState::new().hash_one(()) % 1000)?;
        sleep(SPREAD * thousandths / 1000).await;
        let at = Instant::now();
        step.take().await.map(|()| at)
    }));
    let writes = async {
        timeout(SPREAD + PATIENCE, first_writes(&lab, trials.len() * 2))
            .await
            .context("not all were scaled")?
    };
    let (steps, writes) = tokio::try_join!(steps, writes)?;

    println!(
        "\n{:8}{:>24}{:>24}{:>8}",
        "metric", "HPA: median, worst", "Autoscaler", "ratio"
    );
    for signal in Signal::ALL {
        let delays = |scaler| {
            let delay = |(trial, step): (&Trial, &Instant)| {
                let name = trial.target(scaler);
                writes[&name]
                    .checked_duration_since(*step)
                    .with_context(|| format!("{name} was scaled before its step"))
            };
            let own = trials
                .iter()
                .zip(&steps)
                .filter(|(trial, _)| trial.signal == signal);
            own.map(delay)
                .collect::<Result<Vec<_>>>()
                .map(median_and_worst)
        };
        let (hpa, own) = (delays(Scaler::Hpa)?, delays(Scaler::Autoscaler)?);
        let cell = |(median, worst): (Duration, Duration)| format!("{median:.1?}, {worst:.1?}");
        println!(
            "{:8}{:>24}{:>24}{:>8.2}",
            signal.name(),
            cell(hpa),
            cell(own),
            own.0.div_duration_f64(hpa.0)
        );
    }
    println!("Nothing was scaled before its step.");
    Ok(())
}

/// An HPA's ticks are counted from its creation. If all were made at once, they would share one
/// distance from the node's scrape, and a run would measure that one draw.
async fn add_hpas_out_of_step(lab: &Lab, trials: &[Trial], steps: NonZero<u8>) -> Result<()> {
    let hpas = Api::<HorizontalPodAutoscaler>::namespaced(lab.client(), "default");
    let add = async |trial: &Trial| {
        sleep(HPA_PERIOD * u32::from(trial.number) / u32::from(steps.get())).await;
        let hpa = serde_json::from_value(trial.hpa())?;
        anyhow::Ok(hpas.create(&PostParams::default(), &hpa).await?)
    };
    try_join_all(trials.iter().map(add)).await.map(drop)
}

async fn await_active(lab: &Lab, scalers: usize) -> Result<()> {
    let reasons = r#"jsonpath={..conditions[?(@.type=="ScalingActive")].reason}"#;
    eventually("every scaler has its metric", SET_UP_LIMIT, async || {
        sleep(Duration::from_secs(5)).await;
        let reasons = lab
            .kubectl(["get", "hpa,autoscalers", "-o", reasons])
            .await?;
        let active = reasons.matches("ValidMetricFound").count();
        ensure!(active == scalers, "{active} have");
        Ok(())
    })
    .await
}

/// When each of `count` Deployments was first seen with more than one replica.
async fn first_writes(lab: &Lab, count: usize) -> Result<HashMap<String, Instant>> {
    let api = Api::<Deployment>::namespaced(lab.client(), "default");
    let mut changes = pin!(watcher(api, watcher::Config::default()).applied_objects());
    let mut writes = HashMap::new();
    while writes.len() < count {
        let deployment = changes.try_next().await?.context("the watch ended")?;
        if deployment.spec.as_ref().and_then(|spec| spec.replicas) > Some(1) {
            writes
                .entry(deployment.name_any())
                .or_insert_with(Instant::now);
        }
    }
    Ok(writes)
}

fn median_and_worst(mut delays: Vec<Duration>) -> (Duration, Duration) {
    delays.sort_unstable();
    let count = delays.len();
    (
        (delays[(count - 1) / 2] + delays[count / 2]) / 2,
        delays[count - 1],
    )
}
