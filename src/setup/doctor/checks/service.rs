//! Does the Service lead to the port that the pods listen on?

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
    finding::Finding,
    install::{self, Install},
    probe::{Fact, Probe},
    server::Server,
    shipped::Shipped,
};

pub const NAME: &str = "service";
pub const NEEDS: &[&str] = &[workload::NAME];

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let server = install.server()?;
    let Some(service) = probe.get(&install.namespace, install::NAME).await? else {
        let restore = Shipped::like(install)?.restore("Service", &[install::NAME]);
        let finding = Finding::fault("service-missing", "The Service plimsoll is missing.");
        return Ok(vec![install.with_restore(
            finding,
            "apply it again",
            restore,
        )]);
    };
    let owned = "kubernetes.io/service-name=plimsoll";
    let slices = probe.list(&install.namespace, owned).await?;
    Ok(Vec::from_iter(judge(install, server, service, &slices)))
}

fn judge(
    install: &Install,
    server: &Server,
    service: Service,
    slices: &[EndpointSlice],
) -> Option<Finding> {
    let spec = service.spec.unwrap_or_default();
    let replace = |path: &str, value| {
        let patch = json!([{"op": "add", "path": path, "value": value}]);
        install.here("patch service plimsoll").json_patch(&patch)
    };

    let selector = spec.selector.unwrap_or_default();
    let selects = |(key, value)| server.pod_labels.get(key) == Some(value);
    if selector.is_empty() || !selector.iter().all(selects) {
        let cause = "The Service's selector does not match Plimsoll's pods.";
        let finding = Finding::fault("service-selector-wrong", cause);
        let fix = replace("/spec/selector", json!(server.selector));
        let finding = finding.evidence(Some(json!(selector)));
        return Some(install.with_repair(finding, "select the Deployment's pods", fix));
    }

    let (ports, listening) = (spec.ports.unwrap_or_default(), server.port());
    if !ports.iter().any(|it| target(it, server) == Some(listening)) {
        let cause =
            format!("The Service does not lead to port {listening}, where the pods listen.");
        let fix = replace("/spec/ports/0/targetPort", json!(listening));
        let finding = Finding::fault("service-port-wrong", cause);
        return Some(install.with_repair(finding, "point it there", fix));
    }

    let endpoints = slices.iter().flat_map(|it| &it.endpoints);
    let mut readiness = endpoints.map(|it| it.conditions.as_ref().and_then(|it| it.ready));
    if readiness.any(|ready| ready != Some(false)) {
        return None;
    }
    let finding = Finding::fault("no-endpoints", "The Service has no ready endpoint.").fix(
        "check that kube-controller-manager runs, since it writes them",
        install.here("describe service plimsoll"),
    );
    Some(finding.echo_of(&[workload::NAME]))
}

fn target(port: &ServicePort, server: &Server) -> Option<i32> {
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
    use super::{
        super::{ids, object},
        *,
    };

    #[test]
    fn a_named_port_is_followed_to_its_number() {
        for (flag, expected) in [
            ("--secure-port=10250", "no-endpoints"),
            ("--secure-port=4443", "service-port-wrong"),
        ] {
            let install = Install::example(&[flag], &[]);
            let server = install.server().unwrap();
            let ports = json!([{"port": 443, "targetPort": "https"}]);
            let service = object(json!({"spec": {"selector": server.selector, "ports": ports}}));
            assert_eq!(ids(&judge(&install, server, service, &[])), [expected]);
        }
    }
}
