//! A real Prometheus.

use std::{fs, net::SocketAddr};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    Lab, Program, Server,
    control_plane::path_flag,
    host::{http, network::Network, port::Port, process::Process},
};

pub struct Prometheus {
    _process: Process,
    port: Port,
    network: Network,
}

impl Lab {
    /// Starts a Prometheus that scrapes these servers' `/metrics` every second.
    pub async fn prometheus(&self, servers: &[&Server]) -> Result<Prometheus> {
        let (network, port) = (self.site.network.clone(), Port::reserve()?);
        let identity = self.pki().admin.write(self.dir(), "prometheus")?;
        let targets: Vec<SocketAddr> = servers.iter().map(|it| it.address()).collect();
        let job = json!({
            "job_name": "plimsoll",
            "scrape_interval": "1s",
            "scheme": "https",
            "tls_config": {"insecure_skip_verify": true, "cert_file": identity.certificate, "key_file": identity.key},
            "static_configs": [{"targets": targets}],
        });
        let config = self.dir().join("prometheus.yaml");
        fs::write(&config, json!({"scrape_configs": [job]}).to_string())?;
        let mut command = network.command(Program::Prometheus.locate().await?);
        command.args([
            path_flag("config.file", &config),
            path_flag("storage.tsdb.path", &self.dir().join("prometheus")),
            format!("--web.listen-address={}", port.on_loopback()),
        ]);
        let process = self.site.spawn(Program::Prometheus, &mut command)?;
        let ready = async || http::get(&network, port.on_loopback(), "/-/ready").await;
        process.wait_until("Prometheus is ready", ready).await?;
        Ok(Prometheus {
            _process: process,
            port,
            network,
        })
    }
}

impl Prometheus {
    /// Its own metrics.
    pub async fn page(&self) -> Result<String> {
        self.get("/metrics").await
    }

    /// The numbers that an expression gives now. It fails if there are none.
    pub async fn query(&self, expression: &str) -> Result<Vec<f64>> {
        let query: String = form_urlencoded::byte_serialize(expression.as_bytes()).collect();
        let reply: Value =
            serde_json::from_str(&self.get(&format!("/api/v1/query?query={query}")).await?)?;
        let series = reply["data"]["result"].as_array().into_iter().flatten();
        let numbers = series.filter_map(|it| it["value"][1].as_str()?.parse::<f64>().ok());
        let numbers: Vec<_> = numbers.filter(|it| it.is_finite()).collect();
        ensure!(!numbers.is_empty(), "no data for {expression}");
        Ok(numbers)
    }

    async fn get(&self, path: &str) -> Result<String> {
        http::get(&self.network, self.port.on_loopback(), path).await
    }
}
