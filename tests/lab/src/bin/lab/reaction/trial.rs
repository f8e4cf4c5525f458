//! One step in load, which all three scalers see.
//!
//! Each scaler has a paused Deployment of its own that selects a pod. A paused Deployment starts no
//! pods, so one trial's scaling puts no load on the machine during another's. Two HPAs may not
//! select one pod, so the plain HPA has a second pod, whose load steps at the same moment.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use plimsoll_lab::{Cpu, Demand, Exporter, Lab, ReplicaLog, objects};
use serde_json::{Value, json};

const TARGET: u16 = 10;
const CALM_DEMAND: u16 = TARGET / 2;
const CALM_MILLICORES: u16 = TARGET - 1;
const BUSY: u16 = TARGET * 4;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Signal {
    Gauge,
    Rate,
    Cpu,
    // Last, since the agent is never removed.
    CpuWithAgent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scaler {
    PlainHpa,
    AcceleratedHpa,
    Autoscaler,
}

pub struct Trial {
    pub signal: Signal,
    pub number: u8,
}

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gauge => "gauge",
            Self::Rate => "rate",
            Self::Cpu => "cpu",
            Self::CpuWithAgent => "cpu-with-agent",
        }
    }

    fn is_cpu(self) -> bool {
        matches!(self, Self::Cpu | Self::CpuWithAgent)
    }

    fn metric(self) -> Value {
        match self {
            Self::Gauge => objects::pods_metric("queue_length", TARGET.into()),
            Self::Rate => objects::pods_metric("http_requests", TARGET.into()),
            Self::Cpu | Self::CpuWithAgent => objects::cpu_metric(100),
        }
    }

    async fn set_load(self, exporter: &Exporter, is_busy: bool) -> Result<()> {
        if self.is_cpu() {
            let millicores = if is_busy { BUSY } else { CALM_MILLICORES };
            return exporter.set_cpu(Cpu::millicores(millicores.into())).await;
        }
        let demand = f64::from(if is_busy { BUSY } else { CALM_DEMAND });
        exporter.set(Demand::new(demand, demand)).await
    }
}

impl Scaler {
    pub const ALL: [Self; 3] = [Self::PlainHpa, Self::AcceleratedHpa, Self::Autoscaler];
}

impl Trial {
    fn target(&self, scaler: Scaler) -> String {
        let suffix = match scaler {
            Scaler::PlainHpa => "plain",
            Scaler::AcceleratedHpa => "accelerated",
            Scaler::Autoscaler => "autoscaler",
        };
        format!("{}-{}-{suffix}", self.signal.name(), self.number)
    }

    fn pod(&self, scaler: Scaler) -> String {
        self.target(if scaler == Scaler::PlainHpa {
            scaler
        } else {
            Scaler::AcceleratedHpa
        })
    }

    pub fn pods_and_targets(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for scaler in Scaler::ALL {
            let (pod, target) = (self.pod(scaler), self.target(scaler));
            let mut template = Exporter::template(&pod, Demand::new(0.0, 0.0));
            template["spec"]["containers"][0]["resources"] =
                json!({"requests": {"cpu": format!("{TARGET}m")}});
            let mut deployment = objects::deployment("default", &pod, 1, &template);
            (deployment["metadata"]["name"], deployment["spec"]["paused"]) =
                (json!(target), true.into());
            all.push(deployment);
            if pod == target {
                (
                    template["apiVersion"],
                    template["kind"],
                    template["metadata"]["name"],
                ) = ("v1".into(), "Pod".into(), pod.into());
                all.push(template);
            }
        }
        all
    }

    pub fn scaler(&self, scaler: Scaler) -> Value {
        let build = match scaler {
            Scaler::PlainHpa => objects::hpa,
            Scaler::AcceleratedHpa => objects::accelerated_hpa,
            Scaler::Autoscaler => objects::autoscaler,
        };
        build("default", &self.target(scaler), &[self.signal.metric()])
    }

    pub async fn set_calm(&self, lab: &Lab) -> Result<()> {
        for scaler in [Scaler::PlainHpa, Scaler::AcceleratedHpa] {
            self.signal
                .set_load(&self.exporter(lab, scaler).await?, false)
                .await?;
        }
        Ok(())
    }

    /// Returns the delays in the order of [`Scaler::ALL`].
    pub async fn time_step(&self, lab: &Lab, log: &ReplicaLog) -> Result<[Duration; 3]> {
        let time = async |scalers: &[Scaler]| {
            let exporter = self.exporter(lab, scalers[0]).await?;
            let (step, mut delays) = (Instant::now(), Vec::new());
            self.signal.set_load(&exporter, true).await?;
            for target in scalers.iter().map(|it| self.target(*it)) {
                let write = log.await_change(&target, |_| true).await?;
                delays.push(
                    write
                        .at
                        .checked_duration_since(step)
                        .with_context(|| format!("{target} was scaled before its step"))?,
                );
            }
            // The later steps need the processors.
            self.signal
                .set_load(&exporter, false)
                .await
                .map(|()| delays)
        };
        let (plain, fast) = tokio::try_join!(time(&Scaler::ALL[..1]), time(&Scaler::ALL[1..]))?;
        Ok([plain[0], fast[0], fast[1]])
    }

    async fn exporter(&self, lab: &Lab, scaler: Scaler) -> Result<Exporter> {
        Exporter::in_pod(
            lab,
            &lab.get(&format!(
                "/api/v1/namespaces/default/pods/{}",
                self.pod(scaler)
            ))
            .await?,
        )
    }
}
