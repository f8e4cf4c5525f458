//! What the client commands share with kubectl: finding the cluster, and the form of output.

use std::{
    io::{self, ErrorKind, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde::Serialize;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The kubeconfig file to use [default: the one that kubectl uses]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context to use [default: the current context]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl ClusterFlags {
    /// A client that retries nothing by itself. Its default namespace is the context's.
    pub async fn client(&self) -> Result<Client> {
        self.client_for_server(None).await
    }

    /// The same, with `server` in place of the kubeconfig's.
    pub async fn client_for_server(&self, server: Option<http::Uri>) -> Result<Client> {
        let mut config = self
            .config()
            .await
            .context("cannot find a cluster; see --kubeconfig and --context")?;
        config.cluster_url = server.unwrap_or(config.cluster_url);
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        super::kubeconfig::build_client(config)
    }

    pub fn to_kubectl_args(&self) -> Vec<String> {
        let file = (self.kubeconfig.iter()).map(|it| format!("--kubeconfig={}", it.display()));
        let context = self.context.iter().map(|it| format!("--context={it}"));
        file.chain(context).collect()
    }

    async fn config(&self) -> Result<Config> {
        let file = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Kubeconfig::read_from(path)?,
            (None, Some(_)) => Kubeconfig::read()?,
            (None, None) => return Ok(Config::infer().await?),
        };
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        Ok(Config::from_custom_kubeconfig(file, &options).await?)
    }
}

/// The value of `-o`.
#[derive(Clone, Copy, ValueEnum)]
pub enum PrintFormat {
    Json,
    Yaml,
}

impl PrintFormat {
    /// Ends with a newline.
    pub fn render(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

/// Ignores a closed pipe, as when the output goes to `head`.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
