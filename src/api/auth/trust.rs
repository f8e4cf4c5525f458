//! The CAs for client and front-proxy certificates, from flags or else watched in the cluster.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use rustls::RootCertStore;
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{certs::parse_ca_bundle, cluster::watch_object};

const CONFIG_MAP: &str = "extension-apiserver-authentication";

type RootCerts = Arc<RootCertStore>;

/// The two CAs are never merged, or any user could pose as the proxy.
#[derive(Clone, Default)]
pub struct ClientCertConfig {
    pub(super) clients: Option<RootCerts>,
    pub(super) proxy: Option<FrontProxyConfig>,
}

#[derive(Clone)]
pub struct FrontProxyConfig {
    pub roots: RootCerts,
    /// Common Names. Empty allows any.
    pub allowed_names: Vec<String>,
    pub headers: FrontProxyHeaders,
}

#[derive(Clone, Default)]
pub struct FrontProxyHeaders {
    pub user: Vec<String>,
    pub uid: Vec<String>,
    pub group: Vec<String>,
    pub extra_prefixes: Vec<String>,
}

/// These override the cluster's ConfigMap.
pub struct ClientCertFlags {
    pub client_ca: Option<watch::Receiver<RootCerts>>,
    pub proxy_ca: Option<watch::Receiver<RootCerts>>,
    /// Unlike the headers, this also applies when the proxy's CA comes from the cluster.
    pub allowed_names: Vec<String>,
    pub headers: FrontProxyHeaders,
}

impl ClientCertConfig {
    /// Keeps `current` up to date, for ever. It is `None` until the cluster has answered, unless
    /// there is no `cluster` to ask or `may_start_without` it.
    pub async fn watch(
        mut flags: ClientCertFlags,
        cluster: Option<kube::Client>,
        may_start_without: bool,
        current: watch::Sender<Option<Arc<Self>>>,
    ) {
        let mut published = (cluster.is_none() || may_start_without).then(Self::default);
        let follow = |client| {
            watch_object(
                Api::<ConfigMap>::namespaced(client, "kube-system"),
                CONFIG_MAP,
            )
        };
        let mut config_maps = pin!(futures::stream::iter(cluster).flat_map(follow).fuse());
        loop {
            current.send_replace(
                published
                    .clone()
                    .map(|trust| Arc::new(trust.overridden_by(&flags))),
            );
            tokio::select! {
                Some(config_map) = config_maps.next() => {
                    let data = config_map.and_then(|it| it.data).unwrap_or_default();
                    let trust = published.get_or_insert_default();
                    trust.apply_config_map(&data);
                    info!("read kube-system/{CONFIG_MAP}");
                    if trust.proxy.is_none() && flags.proxy_ca.is_none() {
                        warn!(
                            "the cluster names no front-proxy CA, so requests through the API server \
                             will fail: give kube-apiserver its --requestheader-* and --proxy-client-* flags"
                        );
                    }
                }
                () = wait_for_reload(flags.client_ca.as_mut()) => {}
                () = wait_for_reload(flags.proxy_ca.as_mut()) => {}
            }
        }
    }

    /// An absent or malformed entry leaves the previous setting in force.
    fn apply_config_map(&mut self, data: &BTreeMap<String, String>) {
        if let Some(Ok(roots)) = parse_ca_entry(data, "client-ca-file") {
            self.clients = Some(roots);
        }
        if let Some(Ok(roots)) = parse_ca_entry(data, "requestheader-client-ca-file")
            && let Ok(proxy) = FrontProxyConfig::from_config_map(roots, data)
        {
            self.proxy = Some(proxy);
        }
    }

    fn overridden_by(mut self, flags: &ClientCertFlags) -> Self {
        if let Some(roots) = &flags.client_ca {
            self.clients = Some(roots.borrow().clone());
        }
        if let Some(roots) = &flags.proxy_ca {
            let (roots, headers) = (roots.borrow().clone(), flags.headers.clone());
            self.proxy = Some(FrontProxyConfig {
                roots,
                allowed_names: Vec::new(),
                headers,
            });
        }
        if let Some(proxy) = self
            .proxy
            .as_mut()
            .filter(|_| !flags.allowed_names.is_empty())
        {
            proxy.allowed_names.clone_from(&flags.allowed_names);
        }
        self
    }
}

impl FrontProxyConfig {
    fn from_config_map(
        roots: RootCerts,
        data: &BTreeMap<String, String>,
    ) -> serde_json::Result<Self> {
        let list = |key: &str| match data.get(key).map(|text| text.trim()) {
            None | Some("" | "null") => Ok(Vec::new()),
            Some(text) => {
                serde_json::from_str(text).inspect_err(|error| warn_malformed(key, error))
            }
        };
        Ok(Self {
            roots,
            allowed_names: list("requestheader-allowed-names")?,
            headers: FrontProxyHeaders {
                user: list("requestheader-username-headers")?,
                uid: list("requestheader-uid-headers")?,
                group: list("requestheader-group-headers")?,
                extra_prefixes: list("requestheader-extra-headers-prefix")?,
            },
        })
    }
}

fn parse_ca_entry(data: &BTreeMap<String, String>, key: &str) -> Option<anyhow::Result<RootCerts>> {
    let roots = parse_ca_bundle(data.get(key)?.as_bytes());
    Some(
        roots
            .map(Arc::new)
            .inspect_err(|error| warn_malformed(key, error)),
    )
}

fn warn_malformed(key: &str, error: &impl ToString) {
    let error = error.to_string();
    warn!(
        error,
        "{key} in kube-system/{CONFIG_MAP} is malformed; keeping the previous setting"
    );
}

async fn wait_for_reload(file: Option<&mut watch::Receiver<RootCerts>>) {
    if let Some(file) = file
        && file.changed().await.is_ok()
    {
        return;
    }
    std::future::pending::<()>().await;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn data(allowed_names: &str) -> BTreeMap<String, String> {
        let authority = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        let names = ("requestheader-allowed-names".into(), allowed_names.into());
        [("requestheader-client-ca-file".into(), authority), names].into()
    }

    #[test]
    fn a_malformed_name_list_never_means_any_name() {
        let mut trust = ClientCertConfig::default();
        trust.apply_config_map(&data("proxy"));
        assert!(trust.proxy.is_none());

        trust.apply_config_map(&data(r#"["proxy"]"#));
        trust.apply_config_map(&data("[oops"));
        trust.apply_config_map(&BTreeMap::new());
        assert_eq!(trust.proxy.unwrap().allowed_names, ["proxy"]);
    }
}
