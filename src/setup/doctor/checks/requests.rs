//! Does a request get through the aggregator to Plimsoll, and back?
//!
//! An APIService's condition is not enough: the probe behind it verifies no certificate.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::de::IgnoredAny;

use super::{aggregation, certificate, permissions, registration, service, workload};
use crate::setup::doctor::{
    finding::Finding,
    install::{Install, Registration},
    probe::{Fact, Probe, Unknown},
};

pub const NAME: &str = "requests";
pub const NEEDS: &[&str] = PATH;

/// All that a request depends on.
const PATH: &[&str] = &[
    aggregation::NAME,
    permissions::NAME,
    workload::NAME,
    service::NAME,
    registration::NAME,
    certificate::NAME,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Failure {
    ProxyRejected,
    NoRoute,
    Other,
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let own = install.own_registrations()?;
    if own.is_empty() {
        return Err(Unknown::Failed("no APIService points at Plimsoll".into()));
    }
    let errors = join_all(own.iter().map(|it| error_from(probe, it))).await;
    let failed = (own.iter().zip(errors)).filter_map(|(it, error)| Some((&*it.name, error?)));
    Ok(judge(install, failed))
}

/// Asks for the API's discovery document, which every user may read.
async fn error_from(probe: &Probe, api: &Registration) -> Option<String> {
    if api.unavailable.is_some() {
        return api.unavailable.clone();
    }
    let path = format!("/apis/{}/{}", api.group, api.version);
    match probe.path::<IgnoredAny>(&path).await.err()? {
        Unknown::Status { code, message } => Some(format!("{message}: {code}")),
        other => Some(other.to_string()),
    }
}

fn judge<'a>(install: &Install, failed: impl Iterator<Item = (&'a str, String)>) -> Vec<Finding> {
    let mut findings = BTreeMap::new();
    for (name, error) in failed {
        let failure = Failure::of(&error);
        let finding = findings.remove(&failure);
        let finding = finding.unwrap_or_else(|| failure.explain(install).evidence(Some(error)));
        findings.insert(failure, finding.objects([name]).echo_of(PATH));
    }
    findings.into_values().collect()
}

impl Failure {
    /// The aggregator reports only in prose.
    fn of(error: &str) -> Self {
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

    fn explain(self, install: &Install) -> Finding {
        match self {
            Self::ProxyRejected => Finding::fault(
                "front-proxy-rejected",
                "Plimsoll does not accept the API server's front-proxy certificate.",
            )
            .fix(
                "give each kube-apiserver a current certificate of that CA, with an allowed name",
                aggregation::front_proxy_flags(),
            ),
            Self::NoRoute => Finding::fault(
                "pods-unreachable",
                "The API server cannot connect to Plimsoll's pods.",
            )
            .fix(
                "let the control plane through firewalls and network policies to these endpoints; \
                 if it has no route to pods at all, install with --host-network",
                install.here("get endpointslices -l kubernetes.io/service-name=plimsoll"),
            ),
            Self::Other => Finding::fault("api-unavailable", "Requests to Plimsoll fail.")
                .fix("if it lasts, read Plimsoll's log", install.show_log()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::ids, *};

    #[test]
    fn apis_that_fail_alike_share_a_finding() {
        let failed = [
            ("a", "bad status from https://10.0.0.1:443/apis/a/v1: 401"),
            ("b", "dial tcp 10.0.0.1:403: i/o timeout"),
            ("c", "context deadline exceeded"),
        ];
        let failed = failed.map(|(name, error)| (name, error.to_owned()));
        let findings = judge(&Install::example(&[], &[]), failed.into_iter());
        assert_eq!(ids(&findings), ["front-proxy-rejected", "pods-unreachable"]);
        assert_eq!(findings[1].some_objects(), "b, c");
    }
}
