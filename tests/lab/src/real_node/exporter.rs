//! A small program for real pods, which serves metrics that the test sets.

use std::{env, net::SocketAddr};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::{
    Cpu, Demand, Image, Lab,
    host::{command, http, network::Network},
};

const IMAGE: &str = "lab.local/exporter:1";
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/bin/exporter.rs");

/// The exporter in one running pod.
pub struct Exporter {
    network: Network,
    address: SocketAddr,
}

impl Exporter {
    pub const PORT: u16 = 8080;

    /// Builds the image, and loads it into the lab's real node.
    pub async fn load(lab: &Lab) -> Result<()> {
        // Not through Cargo, which would build all of the lab's dependencies for it.
        let binary = lab.dir().join("exporter");
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        rustc.args(["--edition=2024", "-Cstrip=symbols", SOURCE, "-o"]);
        command::output(rustc.arg(&binary)).await?;
        let image = Image::new(IMAGE, binary, "/exporter");
        lab.real_node().load(&image).await
    }

    /// A template for annotated pods with the label `app`, each of which starts under `demand`.
    pub fn template(app: &str, demand: Demand) -> Value {
        let port = Self::PORT.to_string();
        json!({
            "metadata": {
                "labels": {"app": app},
                "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": port},
            },
            "spec": {
                "containers": [{"name": "app", "image": IMAGE, "args": [port, numbers(demand)]}],
                "terminationGracePeriodSeconds": 0,
            },
        })
    }

    /// The exporter in this Pod object. Fails while the pod has no address.
    pub fn in_pod(lab: &Lab, pod: &Value) -> Result<Self> {
        let ip = pod["status"]["podIP"].as_str();
        Ok(Self {
            network: lab.site.network.clone(),
            address: SocketAddr::new(ip.context("the pod has no IP")?.parse()?, Self::PORT),
        })
    }

    /// From now on it uses this much CPU, whatever else the machine does.
    pub async fn set_cpu(&self, cpu: Cpu) -> Result<()> {
        http::get(
            &self.network,
            self.address,
            &format!("/cpu/{}", cpu.nanocores),
        )
        .await
        .map(drop)
    }

    /// The demand has changed by the time that this returns.
    pub async fn set(&self, demand: Demand) -> Result<()> {
        let path = format!("/set/{}", numbers(demand));
        http::get(&self.network, self.address, &path)
            .await
            .map(drop)
    }
}

fn numbers(demand: Demand) -> String {
    let Demand {
        queue_length,
        requests_per_second,
        slowest_seconds,
    } = demand;
    format!("{queue_length},{requests_per_second},{slowest_seconds}")
}
