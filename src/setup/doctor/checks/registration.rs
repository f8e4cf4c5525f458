//! Are the APIServices there, and do they point at the Service?

use k8s_openapi::api::core::v1::Service;
use serde_json::json;

use super::workload;
use crate::setup::doctor::{
    finding::Finding,
    install::{self, DIAGNOSTICS, Install, METRICS_GROUP, Registration},
    probe::{Fact, Probe},
    shipped::Shipped,
};

pub const NAME: &str = "registration";
pub const NEEDS: &[&str] = &[workload::NAME];

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let service: Option<Service> = probe.get(&install.namespace, install::NAME).await?;
    let ports = service.and_then(|it| it.spec?.ports).unwrap_or_default();
    let ports: Vec<_> = ports.iter().map(|it| it.port).collect();
    judge(install, &ports)
}

fn judge(install: &Install, service_ports: &[i32]) -> Fact<Vec<Finding>> {
    let shipped = Shipped::like(install)?;
    let (all, own) = (install.registrations()?, install.own_registrations()?);
    let mut findings = Vec::new();

    let mut missing = shipped.names_of("APIService");
    missing.retain(|name| all.iter().all(|it| it.name != *name));
    if !missing.is_empty() {
        let cause = "An API that Plimsoll serves is not registered with the API server.";
        let finding = Finding::fault("apiservice-missing", cause).objects(&missing);
        findings.push(install.with_restore(
            finding,
            "register it",
            shipped.restore("APIService", &missing),
        ));
    }

    let mut report = |finding: Finding, advice, wrong: Vec<&Registration>, spec| {
        let names = || wrong.iter().map(|it| &it.name);
        let patch = install.kubectl.run("patch apiservice").args(names());
        let patch = patch.merge_patch(&json!({"spec": spec}));
        findings.extend(
            (!wrong.is_empty())
                .then(|| install.with_repair(finding.objects(names()), advice, patch)),
        );
    };
    let own_where = |holds: &dyn Fn(&Registration) -> bool| {
        own.iter().copied().filter(|it| holds(it)).collect()
    };

    if let Some(port) = service_ports.first() {
        let cause = format!("An APIService names a port that the Service lacks; it has {port}.");
        report(
            Finding::fault("apiservice-port-wrong", cause),
            "name the Service's port",
            own_where(&|it| !service_ports.contains(&it.port)),
            json!({"service": {"port": port}}),
        );
        let is_astray = |it: &&Registration| {
            let is_meant_for_us = it.name == DIAGNOSTICS
                || (it.service == install::NAME && it.group == METRICS_GROUP);
            is_meant_for_us && !install.serves(it)
        };
        let cause = "An APIService of Plimsoll's points at another Service than this install's.";
        report(
            Finding::fault("apiservice-elsewhere", cause),
            "point it here",
            all.iter().filter(is_astray).collect(),
            json!({"service": {"namespace": install.namespace, "name": install::NAME, "port": port}}),
        );
    }
    report(
        Finding::warning(
            "apiservice-unverified",
            "The API server does not verify Plimsoll's certificate.",
        ),
        "turn verification on; unless Plimsoll runs with --tls-secret, set caBundle too",
        own_where(&|it| it.skips_verification),
        json!({"insecureSkipTLSVerify": false}),
    );
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use super::{super::ids, *};

    const OWN: (&str, &str) = (DIAGNOSTICS, "plimsoll");

    #[test]
    fn another_provider_of_metrics_is_no_fault() {
        let install = Install::example(&[], &[OWN, ("v1beta1.metrics.k8s.io", "metrics-server")]);
        assert!(judge(&install, &[443]).unwrap().is_empty());
    }

    #[test]
    fn a_chosen_api_that_nobody_serves_is_missing() {
        let findings = judge(&Install::example(&[], &[OWN]), &[443]).unwrap();
        assert_eq!(ids(&findings), ["apiservice-missing"]);
        assert_eq!(findings[0].objects.len(), 2);
    }
}
