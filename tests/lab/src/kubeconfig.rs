//! Kubeconfig files for a lab's API server.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::json;

use crate::{Identity, host::scratch};

/// How a client proves who it is.
#[derive(Clone, Copy)]
pub enum Credentials<'a> {
    Certificate(&'a Identity),
    Token(&'a str),
    /// Read again from time to time, like a pod's.
    TokenFile(&'a Path),
}

/// Writes kubeconfigs that point at one address of the API server.
pub struct Kubeconfigs {
    pub server: SocketAddr,
    pub authority: PathBuf,
}

impl Kubeconfigs {
    /// Writes `name.kubeconfig`, and the files it refers to, in `dir`.
    pub fn write(&self, dir: &Path, name: &str, credentials: Credentials<'_>) -> Result<PathBuf> {
        let user = match credentials {
            Credentials::Token(token) => json!({"token": token}),
            Credentials::TokenFile(path) => json!({"tokenFile": path}),
            Credentials::Certificate(identity) => {
                let files = identity.write(dir, name)?;
                json!({"client-certificate": files.certificate, "client-key": files.key})
            }
        };
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": name}}],
            "clusters": [{"name": "lab", "cluster": {
                "server": format!("https://{}", self.server),
                "certificate-authority": self.authority,
            }}],
            "users": [{"name": name, "user": user}],
        });
        scratch::write(
            dir.join(format!("{name}.kubeconfig")),
            format!("{config:#}"),
        )
    }
}

/// The configuration of a client, from one of a lab's kubeconfigs.
pub async fn client_config(kubeconfig: &Path) -> Result<Config> {
    let file = Kubeconfig::read_from(kubeconfig)?;
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    // A proxy from the environment could not reach this machine's loopback.
    config.proxy_url = None;
    Ok(config)
}
