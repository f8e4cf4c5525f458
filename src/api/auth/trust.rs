//! Which client certificates count, and for what: from flags, or else live from the cluster.

use std::{collections::BTreeMap, pin::pin, sync::Arc};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use rustls::RootCertStore;
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{certs::parse_roots, cluster::follow_one};

const CONFIG_MAP: &str = "extension-apiserver-authentication";

type Roots = Arc<RootCertStore>;

/// The two CAs are never merged, or any user could pose as the proxy.
#[derive(Clone, Default)]
pub struct CertificateTrust {
    pub(super) clients: Option<Roots>,
    pub(super) proxy: Option<FrontProxy>,
}

#[derive(Clone)]
pub struct FrontProxy {
    pub roots: Roots,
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

/// What the command line says. It overrides the cluster.
pub struct TrustFlags {
    pub client_ca: Option<watch::Receiver<Roots>>,
    pub proxy_ca: Option<watch::Receiver<Roots>>,
    /// Unlike the headers, this also holds when the proxy's CA comes from the cluster.
    pub allowed_names: Vec<String>,
    pub headers: FrontProxyHeaders,
}

impl CertificateTrust {
    /// Keeps `current` up to date, for ever. It is `None` until the cluster has answered, unless
    /// there is no `cluster` to ask or `may_start_without` it.
    pub async fn follow(
        mut flags: TrustFlags,
        cluster: Option<kube::Client>,
        may_start_without: bool,
        current: watch::Sender<Option<Arc<Self>>>,
    ) {
        let mut published = (cluster.is_none() || may_start_without).then(Self::default);
        let follow = |client| {
            follow_one(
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
                    trust.update(&data);
                    info!("read kube-system/{CONFIG_MAP}");
                    if trust.proxy.is_none() && flags.proxy_ca.is_none() {
                        warn!(
                            "the cluster names no front-proxy CA, so requests through the API server \
                             will fail: give kube-apiserver its --requestheader-* and --proxy-client-* flags"
                        );
                    }
                }
                () = reloaded(flags.client_ca.as_mut()) => {}
                () = reloaded(flags.proxy_ca.as_mut()) => {}
            }
        }
    }

    /// What is absent or malformed leaves the previous setting in force.
    fn update(&mut self, data: &BTreeMap<String, String>) {
        if let Some(Ok(roots)) = roots_at(data, "client-ca-file") {
            self.clients = Some(roots);
        }
        if let Some(Ok(roots)) = roots_at(data, "requestheader-client-ca-file")
            && let Ok(proxy) = FrontProxy::read(roots, data)
        {
            self.proxy = Some(proxy);
        }
    }

    fn overridden_by(mut self, flags: &TrustFlags) -> Self {
        if let Some(roots) = &flags.client_ca {
            self.clients = Some(roots.borrow().clone());
        }
        if let Some(roots) = &flags.proxy_ca {
            let (roots, headers) = (roots.borrow().clone(), flags.headers.clone());
            self.proxy = Some(FrontProxy {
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

impl FrontProxy {
    fn read(roots: Roots, data: &BTreeMap<String, String>) -> serde_json::Result<Self> {
        let list = |key: &str| match data.get(key).map(|text| text.trim()) {
            None | Some("" | "null") => Ok(Vec::new()),
            Some(text) => serde_json::from_str(text).inspect_err(|error| report(key, error)),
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

fn roots_at(data: &BTreeMap<String, String>, key: &str) -> Option<anyhow::Result<Roots>> {
    let roots = parse_roots(data.get(key)?.as_bytes());
    Some(roots.map(Arc::new).inspect_err(|error| report(key, error)))
}

fn report(key: &str, error: &impl ToString) {
    let error = error.to_string();
    warn!(
        error,
        "{key} in kube-system/{CONFIG_MAP} is malformed; keeping the previous setting"
    );
}

async fn reloaded(file: Option<&mut watch::Receiver<Roots>>) {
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
        let mut trust = CertificateTrust::default();
        trust.update(&data("proxy"));
        assert!(trust.proxy.is_none());

        trust.update(&data(r#"["proxy"]"#));
        trust.update(&data("[oops"));
        trust.update(&BTreeMap::new());
        assert_eq!(trust.proxy.unwrap().allowed_names, ["proxy"]);
    }
}
