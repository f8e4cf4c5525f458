//! The ways in which a control plane fails its clients.

use anyhow::Result;

use crate::{Lab, Signal, server::objects};

impl Lab {
    /// Kills the API server, until [`Lab::restart_api_server`].
    pub fn stop_api_server(&self) {
        self.control_plane.api_server.kill();
    }

    /// Starts a new API server and waits until it is ready. It has no history from before its
    /// start, so every watch has expired.
    pub async fn restart_api_server(&mut self) -> Result<()> {
        self.control_plane.restart_api_server(&self.site).await
    }

    pub fn freeze_etcd(&self) -> Result<()> {
        self.control_plane.etcd_process.signal(Signal::STOP)
    }

    /// Waits until the API server is ready again.
    pub async fn thaw_etcd(&self) -> Result<()> {
        self.control_plane.etcd_process.signal(Signal::CONT)?;
        self.control_plane.ready(&self.site).await
    }

    /// Keeps servers from following nodes and pods, while all else works. Only a restart of the
    /// API server ends the watches that are open, so this includes one.
    pub async fn cut_off_watches(&mut self) -> Result<()> {
        let mut rbac = objects::rbac();
        let all = rbac.as_array_mut().into_iter().flatten();
        let rules = all.filter_map(|role| role.get_mut("rules")?.as_array_mut());
        for verbs in rules.flatten().filter_map(|it| it["verbs"].as_array_mut()) {
            verbs.retain(|verb| verb != "watch" && verb != "list");
        }
        self.apply(&rbac).await?;
        self.restart_api_server().await
    }

    pub async fn restore_watches(&self) -> Result<()> {
        self.apply(&objects::rbac()).await
    }
}
