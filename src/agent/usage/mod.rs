//! Reads containers' CPU and memory from the cgroups every second, and reports them to each replica
//! of the server that has connected. [`crate::usage_protocol`] describes the connection.

mod cgroups;
mod changes;
mod connection;
mod sampler;
#[cfg(test)]
mod tests;
mod tls;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use futures::{StreamExt, stream};
use tokio::{net::TcpListener, time::sleep};

use self::{connection::ServerConnections, sampler::CgroupSampler};
use super::AgentTelemetry;
use crate::model::WallTime;

/// The server's evaluations start at whole seconds, so samples are taken just before.
const TICK_OFFSET: Duration = Duration::from_millis(800);
const TICK: Duration = Duration::from_secs(1);
/// Anyone can open a connection, and keep it until the handshake times out.
const MAX_CONNECTIONS: usize = 256;
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);

pub struct UsageConfig {
    pub cgroup_root: PathBuf,
    pub token_file: PathBuf,
    /// Has a file named after the fingerprint of each certificate that the server may have.
    pub fingerprints_dir: PathBuf,
}

pub struct UsageReporter {
    cgroup_root: PathBuf,
    connections: ServerConnections,
}

impl UsageReporter {
    pub fn new(config: UsageConfig) -> Result<Self> {
        let tls = tls::connector(config.fingerprints_dir)?;
        Ok(Self {
            cgroup_root: config.cgroup_root,
            connections: ServerConnections::new(tls, config.token_file),
        })
    }

    /// Never returns.
    pub async fn serve(&self, listener: TcpListener, telemetry: &AgentTelemetry) {
        let accepted = stream::repeat(()).then(async |()| listener.accept().await);
        let serve = async |accepted: std::io::Result<_>| match accepted {
            Ok((stream, peer)) => Box::pin(self.connections.serve(stream, peer)).await,
            // Most likely out of file descriptors, for now.
            Err(_) => sleep(ACCEPT_PAUSE).await,
        };
        tokio::join!(
            accepted.for_each_concurrent(MAX_CONNECTIONS, serve),
            self.sample_every_second(telemetry)
        );
    }

    async fn sample_every_second(&self, telemetry: &AgentTelemetry) {
        let mut sampler = CgroupSampler::new(self.cgroup_root.clone());
        loop {
            let now = WallTime::now();
            sleep(((now - TICK_OFFSET).truncate_to_seconds() + TICK + TICK_OFFSET).since(now))
                .await;
            let (watched, servers) = {
                let requests = self.connections.requests.lock();
                (
                    requests.values().flatten().copied().collect(),
                    requests.len(),
                )
            };
            // The files are in the kernel's memory, so reading them holds this thread for milliseconds.
            self.connections.reports.send_replace(sampler.sample(
                &watched,
                WallTime::now(),
                std::time::Instant::now,
            ));
            telemetry
                .usage_containers
                .set(watched.len().try_into().unwrap_or(i64::MAX));
            telemetry
                .usage_connections
                .set(servers.try_into().unwrap_or(i64::MAX));
        }
    }
}
