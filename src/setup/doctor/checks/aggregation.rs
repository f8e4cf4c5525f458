//! Checks that the API server has the front-proxy flags that aggregated APIs need.

use k8s_openapi::api::core::v1::ConfigMap;

use crate::setup::doctor::{
    finding::Finding,
    install::InstallInfo,
    reader::{CheckResult, ClusterReader},
    shell::ShellCommand,
};

pub const NAME: &str = "aggregation";
pub const DEPENDS_ON: &[&str] = &[];

const CONFIG_MAP: &str = "extension-apiserver-authentication";
/// Also the name of the server's flag that overrides this key.
const PROXY_CA_KEY: &str = "requestheader-client-ca-file";

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let published = reader.get("kube-system", CONFIG_MAP).await?;
    Ok(Vec::from_iter(check_front_proxy(install, published)))
}

fn check_front_proxy(install: &InstallInfo, published: Option<ConfigMap>) -> Option<Finding> {
    let settings = published.and_then(|it| it.data).unwrap_or_default();
    let is_published = settings.get(PROXY_CA_KEY).is_some_and(|it| !it.is_empty());
    let is_given = install
        .server()
        .is_ok_and(|it| it.flag_value(PROXY_CA_KEY).is_some());
    if is_published || is_given {
        return None;
    }
    let finding = Finding::fault(
        "front-proxy-missing",
        "The API server has no front-proxy flags, so no aggregated API can tell who is asking.",
    );
    let evidence = format!("ConfigMap kube-system/{CONFIG_MAP} has no {PROXY_CA_KEY}");
    Some(finding.with_evidence(Some(evidence)).with_fix(
        "add these flags to each kube-apiserver (the paths are kubeadm's), and restart it",
        front_proxy_flags(),
    ))
}

pub fn front_proxy_flags() -> ShellCommand {
    ShellCommand::new(
        "--requestheader-client-ca-file=/etc/kubernetes/pki/front-proxy-ca.crt \
         --requestheader-allowed-names=front-proxy-client \
         --requestheader-username-headers=X-Remote-User \
         --requestheader-group-headers=X-Remote-Group \
         --requestheader-extra-headers-prefix=X-Remote-Extra- \
         --proxy-client-cert-file=/etc/kubernetes/pki/front-proxy-client.crt \
         --proxy-client-key-file=/etc/kubernetes/pki/front-proxy-client.key",
    )
}
