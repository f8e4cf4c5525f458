//! Is the API server set up to pass requests on, with the caller's identity?

use k8s_openapi::api::core::v1::ConfigMap;

use crate::setup::doctor::{
    finding::Finding,
    install::Install,
    probe::{Fact, Probe},
    shell::Command,
};

pub const NAME: &str = "aggregation";
pub const NEEDS: &[&str] = &[];

const CONFIG_MAP: &str = "extension-apiserver-authentication";
/// The key in that ConfigMap, and the server's flag that stands in for it.
const PROXY_CA: &str = "requestheader-client-ca-file";

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let published = probe.get("kube-system", CONFIG_MAP).await?;
    Ok(Vec::from_iter(judge(install, published)))
}

fn judge(install: &Install, published: Option<ConfigMap>) -> Option<Finding> {
    let settings = published.and_then(|it| it.data).unwrap_or_default();
    let is_published = settings.get(PROXY_CA).is_some_and(|it| !it.is_empty());
    let is_given = install.server().is_ok_and(|it| it.flag(PROXY_CA).is_some());
    if is_published || is_given {
        return None;
    }
    let finding = Finding::fault(
        "front-proxy-missing",
        "The API server has no front-proxy flags, so no aggregated API can tell who is asking.",
    );
    let evidence = format!("ConfigMap kube-system/{CONFIG_MAP} has no {PROXY_CA}");
    Some(finding.evidence(Some(evidence)).fix(
        "add these flags to each kube-apiserver (the paths are kubeadm's), and restart it",
        front_proxy_flags(),
    ))
}

pub fn front_proxy_flags() -> Command {
    Command::new(
        "--requestheader-client-ca-file=/etc/kubernetes/pki/front-proxy-ca.crt \
         --requestheader-allowed-names=front-proxy-client \
         --requestheader-username-headers=X-Remote-User \
         --requestheader-group-headers=X-Remote-Group \
         --requestheader-extra-headers-prefix=X-Remote-Extra- \
         --proxy-client-cert-file=/etc/kubernetes/pki/front-proxy-client.crt \
         --proxy-client-key-file=/etc/kubernetes/pki/front-proxy-client.key",
    )
}
