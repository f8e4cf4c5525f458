//! One pod, whose one step in load both scalers see.
//!
//! Each scaler has a paused Deployment of its own that selects the pod. A paused Deployment
//! starts no pods, so one trial's scaling puts no load on the machine during another's.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use plimsoll_lab::{Demand, Exporter, Lab, RealNode, objects};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpStream};

const CALM: Demand = Demand::new(5.0, 5.0);
const BUSY: Demand = Demand::new(40.0, 40.0);
const TARGET: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Gauge,
    Rate,
    /// To 13 times its target: the first sample after the step shows it.
    Cpu,
    /// To 4 times, like the other signals. The first sample may average it away.
    MildCpu,
}

#[derive(Clone, Copy)]
pub enum Scaler {
    Hpa,
    Autoscaler,
}

pub struct Trial {
    pub signal: Signal,
    pub number: u8,
}

pub enum Step {
    Demand(Exporter),
    /// The pod starts to spin when this address has been called.
    Spin(SocketAddr),
}

impl Signal {
    pub const ALL: [Self; 4] = [Self::Gauge, Self::Rate, Self::Cpu, Self::MildCpu];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gauge => "gauge",
            Self::Rate => "rate",
            Self::Cpu => "cpu",
            Self::MildCpu => "mild-cpu",
        }
    }

    fn is_cpu(self) -> bool {
        matches!(self, Self::Cpu | Self::MildCpu)
    }

    fn metric(self) -> Value {
        match self {
            Self::Gauge => objects::pods_metric("queue_length", TARGET),
            Self::Rate => objects::pods_metric("http_requests", TARGET),
            Self::Cpu => objects::cpu_metric(15),
            Self::MildCpu => objects::cpu_metric(50),
        }
    }
}

impl Trial {
    fn pod(&self) -> String {
        format!("{}-{}", self.signal.name(), self.number)
    }

    pub fn target(&self, scaler: Scaler) -> String {
        match scaler {
            Scaler::Hpa => format!("{}-hpa", self.pod()),
            Scaler::Autoscaler => format!("{}-autoscaler", self.pod()),
        }
    }

    /// All but the HPA.
    pub fn objects(&self) -> Vec<Value> {
        let mut template = Exporter::template(&self.pod(), CALM);
        if self.signal.is_cpu() {
            let script = format!(
                "nc -l -p {} </dev/null; dd if=/dev/zero of=/dev/null",
                Exporter::PORT
            );
            template["metadata"]["annotations"].take();
            template["spec"]["containers"] = json!([{
                "name": "app",
                "image": RealNode::BUSYBOX,
                "args": ["-c", script],
                "resources": {"requests": {"cpu": "10m"}, "limits": {"cpu": "20m"}},
            }]);
        }
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"], "spec": template["spec"]});
        pod["metadata"]["name"] = self.pod().into();
        let (hpa, autoscaler) = (self.target(Scaler::Hpa), self.target(Scaler::Autoscaler));
        let paused = |name: &str| {
            let mut deployment = objects::deployment("default", &self.pod(), 1, &template);
            deployment["metadata"]["name"] = name.into();
            deployment["spec"]["paused"] = true.into();
            deployment
        };
        let scaler = objects::autoscaler("default", &autoscaler, &[self.signal.metric()]);
        vec![pod, paused(&hpa), paused(&autoscaler), scaler]
    }

    pub fn hpa(&self) -> Value {
        objects::hpa(
            "default",
            &self.target(Scaler::Hpa),
            &[self.signal.metric()],
        )
    }

    pub async fn prepare(&self, lab: &Lab) -> Result<Step> {
        let pod = lab
            .get(&format!("/api/v1/namespaces/default/pods/{}", self.pod()))
            .await?;
        if !self.signal.is_cpu() {
            return Exporter::in_pod(lab, &pod).map(Step::Demand);
        }
        let ip = pod["status"]["podIP"]
            .as_str()
            .context("the pod has no IP")?
            .parse()?;
        lab.real_node()
            .reach(SocketAddr::new(ip, Exporter::PORT))
            .await
            .map(Step::Spin)
    }
}

impl Step {
    pub async fn take(self) -> Result<()> {
        match self {
            Self::Demand(exporter) => exporter.set(BUSY).await,
            Self::Spin(address) => Ok(TcpStream::connect(address).await?.shutdown().await?),
        }
    }
}
