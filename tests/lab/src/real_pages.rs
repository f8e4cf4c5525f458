//! The metrics of real programs that kubectl does not reach.

use std::fs;

use anyhow::Result;

use crate::{
    Lab, Program,
    control_plane::path_flag,
    host::{http, port::Port},
};

impl Lab {
    pub async fn etcd_page(&self) -> Result<String> {
        http::get(&self.site.network, self.control_plane.etcd, "/metrics").await
    }

    /// Runs a Prometheus that scrapes nothing, for just as long as it takes to read its own page.
    pub async fn prometheus_page(&self) -> Result<String> {
        let (network, port) = (&self.site.network, Port::reserve()?);
        let (address, config) = (port.on_loopback(), self.dir().join("prometheus.yaml"));
        fs::write(&config, "scrape_configs: []\n")?;
        let mut command = network.command(Program::Prometheus.locate().await?);
        command.args([
            path_flag("config.file", &config),
            path_flag("storage.tsdb.path", &self.dir().join("prometheus")),
            format!("--web.listen-address={address}"),
        ]);
        let prometheus = self.site.spawn(Program::Prometheus, &mut command)?;
        let page = async || {
            http::get(network, address, "/-/ready").await?;
            http::get(network, address, "/metrics").await
        };
        prometheus.wait_until("Prometheus is ready", page).await
    }
}
