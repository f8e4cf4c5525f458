//! Checks that proportional scaling has valid parameters, and that its targets exist.

use k8s_openapi::api::core::v1::ConfigMap;
use serde::de::IgnoredAny;

use super::leader;
use crate::{
    model::{
        Controller,
        scaling::{ProportionalParams, ProportionalTarget},
    },
    setup::doctor::{
        events,
        finding::Finding,
        install::InstallInfo,
        reader::{CheckError, CheckResult, ClusterReader},
    },
};

pub const NAME: &str = "proportional";
pub const DEPENDS_ON: &[&str] = leader::CONTROLLERS_NEED;

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    if install.controller_mode(Controller::Proportional)?.is_off() {
        return Ok(Vec::new());
    }
    let server = install.server()?;
    let namespace = server.flag_value("namespace").unwrap_or(&install.namespace);
    let mut findings = Vec::new();
    if let Some(name) = server.flag_value("configmap") {
        let config_map = reader.get(namespace, name).await?;
        findings.extend(check_config_map(install, namespace, name, config_map));
    }
    let targets = server.flag_values("target").flat_map(|it| it.split(','));
    for target in targets.filter_map(|it| it.parse().ok()) {
        findings.extend(check_target(reader, install, namespace, &target).await?);
    }
    if findings.is_empty() {
        let cause = "Proportional scaling has failed lately.";
        let no_nodes =
            events::finding_from_events(reader, install, "NoNodes", "proportional-no-nodes", cause);
        findings.extend(no_nodes.await?);
    }
    Ok(findings)
}

fn check_config_map(
    install: &InstallInfo,
    namespace: &str,
    name: &str,
    config_map: Option<ConfigMap>,
) -> Option<Finding> {
    let command = |words| install.kubectl.command_in(namespace, words).arg(name);
    let Some(config_map) = config_map else {
        let cause = format!("Nothing is scaled, since there is no ConfigMap {namespace}/{name}.");
        let example = r#"--from-literal=linear={"nodesPerReplica":16}"#;
        return Some(
            Finding::fault("proportional-config-missing", cause).with_fix(
                "create it, with your own parameters",
                command("create configmap").arg(example),
            ),
        );
    };
    let finding = match ProportionalParams::from_config_map(&config_map.data.unwrap_or_default()) {
        Ok((_, unknown)) if unknown.is_empty() => return None,
        Ok((_, unknown)) => {
            let cause = format!(
                "Some keys in the ConfigMap {namespace}/{name} are unknown, and are ignored."
            );
            Finding::warning("proportional-config-unknown", cause).with_objects(unknown)
        }
        Err(error) => {
            let cause = format!("Nothing is scaled: the ConfigMap {namespace}/{name} is invalid.");
            Finding::fault("proportional-config-invalid", cause).with_evidence(Some(error))
        }
    };
    Some(finding.with_fix("correct it", command("edit configmap")))
}

async fn check_target(
    reader: &ClusterReader,
    install: &InstallInfo,
    namespace: &str,
    target: &ProportionalTarget,
) -> CheckResult<Option<Finding>> {
    let (version, object) = (target.api_version, &target.object);
    let root = if object.group.is_empty() {
        "api"
    } else {
        "apis"
    };
    let (kind, name) = (object.kind.to_lowercase(), &object.name);
    let path = format!("/{root}/{version}/namespaces/{namespace}/{kind}s/{name}/scale");
    match reader.get_path::<IgnoredAny>(&path).await {
        Err(CheckError::Status { code: 404, message }) => {
            let cause = "A target of proportional scaling cannot be found.";
            let finding = Finding::fault("proportional-target-missing", cause)
                .with_objects([target])
                .with_evidence(Some(message));
            let command = match &install.release {
                Some(release) => release.upgrade().args(["--set", "proportional.targets="]),
                None => install
                    .kubectl
                    .plimsoll_command("install")
                    .arg("--proportional-target="),
            };
            Ok(Some(finding.with_fix(
                "create it, or set TARGET to the right kind/name; repeat your other install flags",
                command.append_unquoted(r#""${TARGET:?}""#),
            )))
        }
        other => other.map(|_| None),
    }
}
