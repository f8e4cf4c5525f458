//! Checks the result of each kubelet's last scrape.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde::Deserialize;

use super::{permissions, registration, requests, workload};
use crate::{
    model::{NodeTargetStatus, ScrapeErrorKind, TargetState},
    setup::doctor::{
        finding::{Finding, pluralize},
        install::{DIAGNOSTICS_API, InstallInfo},
        reader::{CheckError, CheckResult, ClusterReader},
        server::ServerDeployment,
    },
};

pub const NAME: &str = "nodes";
pub const DEPENDS_ON: &[&str] = &[workload::NAME, registration::NAME, requests::NAME];

const ADDRESS_TYPES_FLAG: &str = "kubelet-preferred-address-types";
const IP_FIRST: &str = "InternalIP,ExternalIP,Hostname,InternalDNS,ExternalDNS";

#[derive(Deserialize)]
pub struct NodeTarget {
    metadata: ObjectMeta,
    #[serde(default)]
    pub status: NodeTargetStatus,
}

impl NodeTarget {
    pub async fn list(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Self>> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<NodeTarget>,
        }
        if (install.api_services()).is_ok_and(|all| all.iter().all(|it| it.name != DIAGNOSTICS_API))
        {
            return Err(CheckError::Failed(format!(
                "{DIAGNOSTICS_API} is not registered"
            )));
        }
        let path = "/apis/diagnostics.plimsoll.dev/v1/nodetargets";
        Ok(reader.get_path::<List>(path).await?.items)
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    Ok(diagnose_scrapes(
        install,
        &NodeTarget::list(reader, install).await?,
    ))
}

fn diagnose_scrapes(install: &InstallInfo, targets: &[NodeTarget]) -> Vec<Finding> {
    let mut failing = BTreeMap::<_, Vec<_>>::new();
    let mut valueless = Vec::new();
    for target in targets {
        match target.status.state {
            TargetState::Failing => {
                let cause = target.status.cause.unwrap_or(ScrapeErrorKind::Unknown);
                failing.entry(cause).or_default().push(target);
            }
            TargetState::NoValue | TargetState::Pending => valueless.push(target.name()),
            TargetState::Healthy | TargetState::NotSelected => {}
        }
    }
    let share = |part: usize| format!("{part} of {}", pluralize(targets.len(), "node"));
    let explain = |(cause, nodes): (ScrapeErrorKind, Vec<&NodeTarget>)| {
        let example = nodes.first()?;
        let sentence = format!(
            "A kubelet cannot be scraped: {cause} ({}).",
            share(nodes.len())
        );
        let finding = Finding::fault(finding_id(cause), sentence)
            .with_objects(nodes.iter().map(|it| it.name()))
            .with_evidence(example.status.message.as_ref());
        Some(with_fixes(finding, install, cause, example.name()))
    };
    let mut findings: Vec<_> = failing.into_iter().filter_map(explain).collect();
    if !valueless.is_empty() {
        let cause = format!("There is no current value for {}.", share(valueless.len()));
        findings.push(Finding::warning("node-no-value", cause).with_objects(valueless).with_fix(
            "wait for two fresh samples; if they do not come, restart the kubelet and its runtime",
            install.kubectl.command("get nodetargets"),
        ));
    }
    findings
}

fn finding_id(cause: ScrapeErrorKind) -> &'static str {
    match cause {
        ScrapeErrorKind::NoAddress | ScrapeErrorKind::Denied => "node-no-address",
        ScrapeErrorKind::Unresolvable => "node-unresolvable",
        ScrapeErrorKind::Unreachable => "kubelet-unreachable",
        ScrapeErrorKind::Refused => "kubelet-refused",
        ScrapeErrorKind::TimedOut => "kubelet-timed-out",
        ScrapeErrorKind::CertificateUntrusted => "kubelet-certificate-untrusted",
        ScrapeErrorKind::CertificateWrongName => "kubelet-certificate-wrong-name",
        ScrapeErrorKind::CertificateExpired => "kubelet-certificate-expired",
        ScrapeErrorKind::CertificateV1 => "kubelet-certificate-v1",
        ScrapeErrorKind::TlsFailed => "kubelet-tls-failed",
        ScrapeErrorKind::Unauthorized => "kubelet-unauthorized",
        ScrapeErrorKind::Forbidden => "kubelet-forbidden",
        ScrapeErrorKind::HttpError
        | ScrapeErrorKind::BrokenReply
        | ScrapeErrorKind::TooLarge
        | ScrapeErrorKind::NotMetrics
        | ScrapeErrorKind::Unknown => "kubelet-bad-reply",
    }
}

fn with_fixes(
    finding: Finding,
    install: &InstallInfo,
    cause: ScrapeErrorKind,
    node: &str,
) -> Finding {
    let describe = install.kubectl.command("describe node").arg(node);
    let requests = (install.kubectl)
        .command("get csr --field-selector=spec.signerName=kubernetes.io/kubelet-serving");
    let server = install.server().ok();
    let or_set = |finding: Finding, advice, flag, value| match server {
        Some(server) => finding.with_fix(advice, install.set_flag_command(server, flag, value)),
        None => finding,
    };
    match cause {
        ScrapeErrorKind::NoAddress | ScrapeErrorKind::Unresolvable if server.is_some_and(ignores_internal_ip) => {
            or_set(finding, "dial nodes by IP address", ADDRESS_TYPES_FLAG, IP_FIRST)
        }
        ScrapeErrorKind::NoAddress | ScrapeErrorKind::Unresolvable => finding.with_fix(
            "give the node an InternalIP with the kubelet's --node-ip, or put its name in DNS",
            describe,
        ),
        ScrapeErrorKind::CertificateUntrusted | ScrapeErrorKind::CertificateWrongName | ScrapeErrorKind::CertificateV1 => or_set(
            finding.with_fix(
                "set serverTLSBootstrap: true in the kubelet's configuration, in place of any \
                 tlsCertFile; restart it; then approve its request with kubectl certificate approve",
                requests,
            ),
            "stop verifying kubelets, which lets an impostor collect Plimsoll's token",
            "kubelet-insecure-tls",
            "true",
        ),
        ScrapeErrorKind::CertificateExpired | ScrapeErrorKind::TlsFailed => finding.with_fix(cause.suggested_kubelet_fix(), requests),
        ScrapeErrorKind::Forbidden => finding
            .with_fix("check that the kubelet's authorization.mode is Webhook", describe)
            .inhibited_by(&[permissions::NAME]),
        _ => finding.with_fix(cause.suggested_kubelet_fix(), describe),
    }
}

fn ignores_internal_ip(server: &ServerDeployment) -> bool {
    let types = server.flag_value(ADDRESS_TYPES_FLAG);
    types.is_some_and(|it| !it.to_ascii_lowercase().contains("internalip"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::setup::doctor::checks::{finding_ids, from_json};

    #[test]
    fn nodes_are_grouped_by_cause() {
        let targets: Vec<_> = [
            ("a", json!({"state": "Failing", "cause": "Refused"})),
            ("b", json!({"state": "Healthy"})),
            ("c", json!({"state": "Failing", "cause": "FromTheFuture"})),
            ("d", json!({"state": "Failing", "cause": "Refused"})),
            ("e", json!({"state": "NotSelected"})),
        ]
        .map(|(name, status)| from_json(json!({"metadata": {"name": name}, "status": status})))
        .into();
        let findings = diagnose_scrapes(&InstallInfo::example(&[], &[]), &targets);
        assert_eq!(
            finding_ids(&findings),
            ["kubelet-refused", "kubelet-bad-reply"]
        );
        assert_eq!(findings[0].summarize_objects(), "a, d");
        assert!(findings[0].cause.as_str().contains("2 of 5 nodes"));
    }
}
