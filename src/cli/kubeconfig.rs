//! Finds the cluster to talk to.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use kube::{
    Config,
    client::ClientBuilder,
    config::{KubeConfigOptions, Kubeconfig},
};
use tower::util::MapResponseLayer;

use crate::{cluster::replace_invalid_utf8, model::format_error_chain};

/// The configuration in the file at `path`, or else the pod's own.
///
/// A server never falls back on `~/.kube/config`: it should not act on a cluster by accident.
pub async fn load_or_in_cluster(path: Option<&Path>) -> Result<Config> {
    let mut config = match path {
        Some(path) => from_file(path)
            .await
            .with_context(|| format!("cannot use {}", path.display()))?,
        None => Config::incluster().context("not running in a pod: pass --kubeconfig")?,
    };
    // kube's own retries go on for minutes. Each caller here knows how long it can wait.
    config.default_retry = false;
    // The API server would spend more on compressing a list than the network saves.
    config.disable_compression = true;
    let agent = http::HeaderValue::from_static(concat!("plimsoll/", env!("CARGO_PKG_VERSION")));
    config.headers.push((http::header::USER_AGENT, agent));
    Ok(config)
}

pub fn build_client(config: Config) -> Result<kube::Client> {
    let builder = ClientBuilder::try_from(config).map_err(|error| {
        if format_error_chain(&error).contains("UnsupportedCertVersion") {
            anyhow!(
                "the kubeconfig's client certificate is X.509 v1: use a token, or reissue it as v3"
            )
        } else {
            anyhow!(error).context("cannot make a client for the API server")
        }
    })?;
    let layer = MapResponseLayer::new(replace_invalid_utf8);
    Ok(builder.with_layer(&layer).build())
}

async fn from_file(path: &Path) -> Result<Config> {
    let file = Kubeconfig::read_from(path)?;
    Ok(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?)
}
