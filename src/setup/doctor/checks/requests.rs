//! Checks that a request gets through the aggregator to Plimsoll.
//!
//! The `Available` condition is not enough, because before Kubernetes 1.36 the aggregator sets it
//! without verifying TLS.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::de::IgnoredAny;

use super::{aggregation, certificate, permissions, registration, service, workload};
use crate::setup::doctor::{
    finding::Finding,
    install::{ApiServiceInfo, InstallInfo},
    reader::{CheckError, CheckResult, ClusterReader},
};

pub const NAME: &str = "requests";
pub const DEPENDS_ON: &[&str] = UPSTREAM_CHECKS;

const UPSTREAM_CHECKS: &[&str] = &[
    aggregation::NAME,
    permissions::NAME,
    workload::NAME,
    service::NAME,
    registration::NAME,
    certificate::NAME,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum RequestFailure {
    ProxyRejected,
    NoRoute,
    Other,
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let own = install.own_api_services()?;
    if own.is_empty() {
        return Err(CheckError::Failed(
            "no APIService points at Plimsoll".into(),
        ));
    }
    let errors = join_all(own.iter().map(|it| find_discovery_error(reader, it))).await;
    let failed = (own.iter().zip(errors)).filter_map(|(it, error)| Some((&*it.name, error?)));
    Ok(diagnose_failures(install, failed))
}

/// Every user may read the discovery document, so this needs no RBAC.
async fn find_discovery_error(reader: &ClusterReader, api: &ApiServiceInfo) -> Option<String> {
    if api.unavailable_reason.is_some() {
        return api.unavailable_reason.clone();
    }
    let path = format!("/apis/{}/{}", api.group, api.version);
    match reader.get_path::<IgnoredAny>(&path).await.err()? {
        CheckError::Status { code, message } => Some(format!("{message}: {code}")),
        other => Some(other.to_string()),
    }
}

fn diagnose_failures<'a>(
    install: &InstallInfo,
    failed: impl Iterator<Item = (&'a str, String)>,
) -> Vec<Finding> {
    let mut findings = BTreeMap::new();
    for (name, error) in failed {
        let failure = RequestFailure::from_message(&error);
        let finding = findings.remove(&failure);
        let finding =
            finding.unwrap_or_else(|| failure.to_finding(install).with_evidence(Some(error)));
        findings.insert(
            failure,
            finding.with_objects([name]).inhibited_by(UPSTREAM_CHECKS),
        );
    }
    findings.into_values().collect()
}

impl RequestFailure {
    /// Matches on text, because the aggregator gives no structured reason.
    fn from_message(error: &str) -> Self {
        let signs_of_no_route = [
            "dial tcp",
            "deadline exceeded",
            "Client.Timeout",
            "Address is not allowed",
            "no answer within",
        ];
        if error.ends_with(": 401") || error.ends_with(": 403") {
            Self::ProxyRejected
        } else if signs_of_no_route.iter().any(|it| error.contains(it)) {
            Self::NoRoute
        } else {
            Self::Other
        }
    }

    fn to_finding(self, install: &InstallInfo) -> Finding {
        match self {
            Self::ProxyRejected => Finding::fault(
                "front-proxy-rejected",
                "Plimsoll does not accept the API server's front-proxy certificate.",
            )
            .with_fix(
                "give each kube-apiserver a current certificate of that CA, with an allowed name",
                aggregation::front_proxy_flags(),
            ),
            Self::NoRoute => Finding::fault(
                "pods-unreachable",
                "The API server cannot connect to Plimsoll's pods.",
            )
            .with_fix(
                "let the control plane through firewalls and network policies to these endpoints; \
                 if it has no route to pods at all, install with --host-network",
                install.kubectl_in_ns("get endpointslices -l kubernetes.io/service-name=plimsoll"),
            ),
            Self::Other => Finding::fault("api-unavailable", "Requests to Plimsoll fail.")
                .with_fix("if it lasts, read Plimsoll's log", install.logs_command()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::doctor::checks::finding_ids;

    #[test]
    fn apis_that_fail_alike_share_a_finding() {
        let failed = [
            ("a", "bad status from https://10.0.0.1:443/apis/a/v1: 401"),
            ("b", "dial tcp 10.0.0.1:403: i/o timeout"),
            ("c", "context deadline exceeded"),
        ];
        let failed = failed.map(|(name, error)| (name, error.to_owned()));
        let findings = diagnose_failures(&InstallInfo::example(&[], &[]), failed.into_iter());
        assert_eq!(
            finding_ids(&findings),
            ["front-proxy-rejected", "pods-unreachable"]
        );
        assert_eq!(findings[1].summarize_objects(), "b, c");
    }

    #[test]
    fn an_availability_check_that_fails_on_the_certificate_points_to_that_check() {
        let error = "no response from https://10.0.0.1:443/apis/a/v1: x509: unknown authority";
        let failed = std::iter::once(("a", error.to_owned()));
        let findings = diagnose_failures(&InstallInfo::example(&[], &[]), failed);
        assert_eq!(finding_ids(&findings), ["api-unavailable"]);
        assert!(findings[0].caused_by.contains(&certificate::NAME));
    }
}
