//! Checks that the APIServices exist and point at Plimsoll's Service.

use k8s_openapi::api::core::v1::Service;
use serde_json::json;

use super::workload;
use crate::setup::doctor::{
    expected::ExpectedManifests,
    finding::Finding,
    install::{self, ApiServiceInfo, DIAGNOSTICS_API, InstallInfo, METRICS_GROUP},
    reader::{CheckResult, ClusterReader},
};

pub const NAME: &str = "registration";
pub const DEPENDS_ON: &[&str] = &[workload::NAME];

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let service: Option<Service> = reader.get(&install.namespace, install::APP_NAME).await?;
    let ports = service.and_then(|it| it.spec?.ports).unwrap_or_default();
    let ports: Vec<_> = ports.iter().map(|it| it.port).collect();
    check_api_services(install, &ports)
}

fn check_api_services(install: &InstallInfo, service_ports: &[i32]) -> CheckResult<Vec<Finding>> {
    let manifests = ExpectedManifests::for_server(install)?;
    let (all, own) = (install.api_services()?, install.own_api_services()?);
    let mut findings = Vec::new();

    let mut missing = manifests.names_of_kind("APIService");
    missing.retain(|name| all.iter().all(|it| it.name != *name));
    if !missing.is_empty() {
        let cause = "An API that Plimsoll serves is not registered with the API server.";
        let finding = Finding::fault("apiservice-missing", cause).with_objects(&missing);
        findings.push(install.with_restore_fix(
            finding,
            "register it",
            manifests.apply_command("APIService", &missing),
        ));
    }

    let mut report = |finding: Finding, advice, wrong: Vec<&ApiServiceInfo>, spec| {
        let names = || wrong.iter().map(|it| &it.name);
        let patch = install.kubectl.command("patch apiservice").args(names());
        let patch = patch.merge_patch(&json!({"spec": spec}));
        findings.extend(
            (!wrong.is_empty())
                .then(|| install.with_patch_fix(finding.with_objects(names()), advice, patch)),
        );
    };
    let own_where = |holds: &dyn Fn(&ApiServiceInfo) -> bool| {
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
        let points_elsewhere = |it: &&ApiServiceInfo| {
            let is_meant_for_us = it.name == DIAGNOSTICS_API
                || (it.service == install::APP_NAME && it.group == METRICS_GROUP);
            is_meant_for_us && !install.serves(it)
        };
        let cause = "An APIService of Plimsoll's points at another Service than this install's.";
        report(
            Finding::fault("apiservice-elsewhere", cause),
            "point it at this install's Service",
            all.iter().filter(points_elsewhere).collect(),
            json!({"service": {"namespace": install.namespace, "name": install::APP_NAME, "port": port}}),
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
    use super::*;
    use crate::setup::doctor::checks::finding_ids;

    const OWN: (&str, &str) = (DIAGNOSTICS_API, "plimsoll");

    #[test]
    fn another_provider_of_metrics_is_no_fault() {
        let install =
            InstallInfo::example(&[], &[OWN, ("v1beta1.metrics.k8s.io", "metrics-server")]);
        assert!(check_api_services(&install, &[443]).unwrap().is_empty());
    }

    #[test]
    fn a_chosen_api_that_nobody_serves_is_missing() {
        let findings = check_api_services(&InstallInfo::example(&[], &[OWN]), &[443]).unwrap();
        assert_eq!(finding_ids(&findings), ["apiservice-missing"]);
        assert_eq!(findings[0].objects.len(), 2);
    }
}
