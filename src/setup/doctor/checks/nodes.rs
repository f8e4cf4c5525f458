//! How did the last scrape of each kubelet go?

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde::Deserialize;

use super::{permissions, registration, requests, workload};
use crate::{
    model::{Cause, NodeTargetStatus, TargetState},
    setup::doctor::{
        finding::{Finding, count},
        install::{DIAGNOSTICS, Install},
        probe::{Fact, Probe, Unknown},
        server::Server,
    },
};

pub const NAME: &str = "nodes";
pub const NEEDS: &[&str] = &[workload::NAME, registration::NAME, requests::NAME];

const ADDRESS_TYPES: &str = "kubelet-preferred-address-types";
const IP_FIRST: &str = "InternalIP,ExternalIP,Hostname,InternalDNS,ExternalDNS";

#[derive(Deserialize)]
pub struct Target {
    metadata: ObjectMeta,
    #[serde(default)]
    pub status: NodeTargetStatus,
}

impl Target {
    pub async fn list(probe: &Probe, install: &Install) -> Fact<Vec<Self>> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Target>,
        }
        if (install.registrations()).is_ok_and(|all| all.iter().all(|it| it.name != DIAGNOSTICS)) {
            return Err(Unknown::Failed(format!("{DIAGNOSTICS} is not registered")));
        }
        let path = "/apis/diagnostics.plimsoll.dev/v1/nodetargets";
        Ok(probe.path::<List>(path).await?.items)
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    Ok(judge(install, &Target::list(probe, install).await?))
}

fn judge(install: &Install, targets: &[Target]) -> Vec<Finding> {
    let mut failing = BTreeMap::<_, Vec<_>>::new();
    let mut valueless = Vec::new();
    for target in targets {
        match target.status.state {
            TargetState::Failing => {
                let cause = target.status.cause.unwrap_or(Cause::Unknown);
                failing.entry(cause).or_default().push(target);
            }
            TargetState::NoValue | TargetState::Pending => valueless.push(target.name()),
            TargetState::Healthy | TargetState::NotSelected => {}
        }
    }
    let share = |part: usize| format!("{part} of {}", count(targets.len(), "node"));
    let explain = |(cause, nodes): (Cause, Vec<&Target>)| {
        let example = nodes.first()?;
        let sentence = format!(
            "A kubelet cannot be scraped: {cause} ({}).",
            share(nodes.len())
        );
        let finding = Finding::fault(id(cause), sentence)
            .objects(nodes.iter().map(|it| it.name()))
            .evidence(example.status.message.as_ref());
        Some(with_fixes(finding, install, cause, example.name()))
    };
    let mut findings: Vec<_> = failing.into_iter().filter_map(explain).collect();
    if !valueless.is_empty() {
        let cause = format!("There is no current value for {}.", share(valueless.len()));
        findings.push(Finding::warning("node-no-value", cause).objects(valueless).fix(
            "wait for two fresh samples; if they do not come, restart the kubelet and its runtime",
            install.kubectl.run("get nodetargets"),
        ));
    }
    findings
}

fn id(cause: Cause) -> &'static str {
    match cause {
        Cause::NoAddress | Cause::Denied => "node-no-address",
        Cause::Unresolvable => "node-unresolvable",
        Cause::Unreachable => "kubelet-unreachable",
        Cause::Refused => "kubelet-refused",
        Cause::TimedOut => "kubelet-timed-out",
        Cause::CertificateUntrusted => "kubelet-certificate-untrusted",
        Cause::CertificateWrongName => "kubelet-certificate-wrong-name",
        Cause::CertificateExpired => "kubelet-certificate-expired",
        Cause::CertificateV1 => "kubelet-certificate-v1",
        Cause::TlsFailed => "kubelet-tls-failed",
        Cause::Unauthorized => "kubelet-unauthorized",
        Cause::Forbidden => "kubelet-forbidden",
        Cause::HttpError
        | Cause::BrokenReply
        | Cause::TooLarge
        | Cause::NotMetrics
        | Cause::Unknown => "kubelet-bad-reply",
    }
}

fn with_fixes(finding: Finding, install: &Install, cause: Cause, node: &str) -> Finding {
    let describe = install.kubectl.run("describe node").arg(node);
    let requests = (install.kubectl)
        .run("get csr --field-selector=spec.signerName=kubernetes.io/kubelet-serving");
    let server = install.server().ok();
    let or_set = |finding: Finding, advice, flag, value| match server {
        Some(server) => finding.fix(advice, install.set_flag(server, flag, value)),
        None => finding,
    };
    match cause {
        Cause::NoAddress | Cause::Unresolvable if server.is_some_and(ignores_internal_ip) => {
            or_set(finding, "dial nodes by IP address", ADDRESS_TYPES, IP_FIRST)
        }
        Cause::NoAddress | Cause::Unresolvable => finding.fix(
            "give the node an InternalIP with the kubelet's --node-ip, or put its name in DNS",
            describe,
        ),
        Cause::CertificateUntrusted | Cause::CertificateWrongName | Cause::CertificateV1 => or_set(
            finding.fix(
                "set serverTLSBootstrap: true in the kubelet's configuration, in place of any \
                 tlsCertFile; restart it; then approve its request with kubectl certificate approve",
                requests,
            ),
            "stop verifying kubelets, which lets an impostor collect Plimsoll's token",
            "kubelet-insecure-tls",
            "true",
        ),
        Cause::CertificateExpired | Cause::TlsFailed => finding.fix(cause.kubelet_fix(), requests),
        Cause::Forbidden => finding
            .fix("check that the kubelet's authorization.mode is Webhook", describe)
            .echo_of(&[permissions::NAME]),
        _ => finding.fix(cause.kubelet_fix(), describe),
    }
}

fn ignores_internal_ip(server: &Server) -> bool {
    let types = server.flag(ADDRESS_TYPES);
    types.is_some_and(|it| !it.to_ascii_lowercase().contains("internalip"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::{ids, object},
        *,
    };

    #[test]
    fn nodes_are_grouped_by_cause() {
        let targets: Vec<_> = [
            ("a", json!({"state": "Failing", "cause": "Refused"})),
            ("b", json!({"state": "Healthy"})),
            ("c", json!({"state": "Failing", "cause": "FromTheFuture"})),
            ("d", json!({"state": "Failing", "cause": "Refused"})),
            ("e", json!({"state": "NotSelected"})),
        ]
        .map(|(name, status)| object(json!({"metadata": {"name": name}, "status": status})))
        .into();
        let findings = judge(&Install::example(&[], &[]), &targets);
        assert_eq!(ids(&findings), ["kubelet-refused", "kubelet-bad-reply"]);
        assert_eq!(findings[0].some_objects(), "a, d");
        assert!(findings[0].cause.as_str().contains("2 of 5 nodes"));
    }
}
