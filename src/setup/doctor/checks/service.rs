//! Checks the Service's selector, target port and endpoints.

use k8s_openapi::{
    api::{
        core::v1::{Service, ServicePort},
        discovery::v1::EndpointSlice,
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use serde_json::json;

use super::workload;
use crate::setup::doctor::{
    expected::ExpectedManifests,
    finding::Finding,
    install::{self, InstallInfo},
    reader::{CheckResult, ClusterReader},
    server::ServerDeployment,
};

pub const NAME: &str = "service";
pub const DEPENDS_ON: &[&str] = &[workload::NAME];

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let server = install.server()?;
    let Some(service) = reader.get(&install.namespace, install::APP_NAME).await? else {
        let restore =
            ExpectedManifests::for_server(install)?.apply_command("Service", &[install::APP_NAME]);
        let finding = Finding::fault("service-missing", "The Service plimsoll is missing.");
        return Ok(vec![install.with_restore_fix(
            finding,
            "apply it again",
            restore,
        )]);
    };
    let owned = "kubernetes.io/service-name=plimsoll";
    let slices = reader.list(&install.namespace, owned).await?;
    Ok(Vec::from_iter(check_service(
        install, server, service, &slices,
    )))
}

fn check_service(
    install: &InstallInfo,
    server: &ServerDeployment,
    service: Service,
    slices: &[EndpointSlice],
) -> Option<Finding> {
    let spec = service.spec.unwrap_or_default();
    let replace = |path: &str, value| {
        let patch = json!([{"op": "add", "path": path, "value": value}]);
        install
            .kubectl_in_ns("patch service plimsoll")
            .json_patch(&patch)
    };

    let selector = spec.selector.unwrap_or_default();
    let selects = |(key, value)| server.pod_labels.get(key) == Some(value);
    if selector.is_empty() || !selector.iter().all(selects) {
        let cause = "The Service's selector does not match Plimsoll's pods.";
        let finding = Finding::fault("service-selector-wrong", cause);
        let fix = replace("/spec/selector", json!(server.selector));
        let finding = finding.with_evidence(Some(json!(selector)));
        return Some(install.with_patch_fix(finding, "select the Deployment's pods", fix));
    }

    let (ports, listening) = (spec.ports.unwrap_or_default(), server.port());
    if !ports
        .iter()
        .any(|it| resolve_target_port(it, server) == Some(listening))
    {
        let cause =
            format!("The Service does not lead to port {listening}, where the pods listen.");
        let fix = replace("/spec/ports/0/targetPort", json!(listening));
        let finding = Finding::fault("service-port-wrong", cause);
        return Some(install.with_patch_fix(
            finding,
            "set the Service's targetPort to that port",
            fix,
        ));
    }

    let endpoints = slices.iter().flat_map(|it| &it.endpoints);
    let mut readiness = endpoints.map(|it| it.conditions.as_ref().and_then(|it| it.ready));
    if readiness.any(|ready| ready != Some(false)) {
        return None;
    }
    let finding = Finding::fault("no-endpoints", "The Service has no ready endpoint.").with_fix(
        "check that kube-controller-manager runs, since it writes them",
        install.kubectl_in_ns("describe service plimsoll"),
    );
    Some(finding.inhibited_by(&[workload::NAME]))
}

fn resolve_target_port(port: &ServicePort, server: &ServerDeployment) -> Option<i32> {
    match &port.target_port {
        None => Some(port.port),
        Some(IntOrString::Int(number)) => Some(*number),
        Some(IntOrString::String(name)) => (server.container.ports.iter().flatten())
            .find(|it| it.name.as_ref() == Some(name))
            .map(|it| it.container_port),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::doctor::checks::{finding_ids, from_json};

    #[test]
    fn a_named_port_is_followed_to_its_number() {
        for (flag, expected) in [
            ("--secure-port=10250", "no-endpoints"),
            ("--secure-port=4443", "service-port-wrong"),
        ] {
            let install = InstallInfo::example(&[flag], &[]);
            let server = install.server().unwrap();
            let ports = json!([{"port": 443, "targetPort": "https"}]);
            let service = from_json(json!({"spec": {"selector": server.selector, "ports": ports}}));
            assert_eq!(
                finding_ids(&check_service(&install, server, service, &[])),
                [expected]
            );
        }
    }
}
