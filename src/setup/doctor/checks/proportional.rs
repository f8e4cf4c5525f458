//! Has proportional scaling parameters that make sense, and do its targets exist?

use k8s_openapi::api::core::v1::ConfigMap;
use serde::de::IgnoredAny;

use super::leader;
use crate::{
    model::{
        Controller,
        scaling::{FixedTarget, Proportional},
    },
    setup::doctor::{
        events,
        finding::Finding,
        install::Install,
        probe::{Fact, Probe, Unknown},
    },
};

pub const NAME: &str = "proportional";
pub const NEEDS: &[&str] = leader::CONTROLLERS_NEED;

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    if install.activity(Controller::Proportional)?.is_off() {
        return Ok(Vec::new());
    }
    let server = install.server()?;
    let namespace = server.flag("namespace").unwrap_or(&install.namespace);
    let mut findings = Vec::new();
    if let Some(name) = server.flag("configmap") {
        let config_map = probe.get(namespace, name).await?;
        findings.extend(judge(install, namespace, name, config_map));
    }
    let targets = server.flags("target").flat_map(|it| it.split(','));
    for target in targets.filter_map(|it| it.parse().ok()) {
        findings.extend(check_target(probe, install, namespace, &target).await?);
    }
    if findings.is_empty() {
        let cause = "Proportional scaling has failed lately.";
        let no_nodes = events::warning(probe, install, "NoNodes", "proportional-no-nodes", cause);
        findings.extend(no_nodes.await?);
    }
    Ok(findings)
}

fn judge(
    install: &Install,
    namespace: &str,
    name: &str,
    config_map: Option<ConfigMap>,
) -> Option<Finding> {
    let command = |words| install.kubectl.run_in(namespace, words).arg(name);
    let Some(config_map) = config_map else {
        let cause = format!("Nothing is scaled, since there is no ConfigMap {namespace}/{name}.");
        let example = r#"--from-literal=linear={"nodesPerReplica":16}"#;
        return Some(Finding::fault("proportional-config-missing", cause).fix(
            "create it, with your own parameters",
            command("create configmap").arg(example),
        ));
    };
    let finding = match Proportional::from_config_map(&config_map.data.unwrap_or_default()) {
        Ok((_, unknown)) if unknown.is_empty() => return None,
        Ok((_, unknown)) => {
            let cause = format!("Some keys in the ConfigMap {namespace}/{name} mean nothing.");
            Finding::warning("proportional-config-unknown", cause).objects(unknown)
        }
        Err(mistake) => {
            let cause =
                format!("Nothing is scaled: the ConfigMap {namespace}/{name} has a mistake.");
            Finding::fault("proportional-config-invalid", cause).evidence(Some(mistake))
        }
    };
    Some(finding.fix("mend it", command("edit configmap")))
}

async fn check_target(
    probe: &Probe,
    install: &Install,
    namespace: &str,
    target: &FixedTarget,
) -> Fact<Option<Finding>> {
    let (version, object) = (target.api_version, &target.object);
    let root = if object.group.is_empty() {
        "api"
    } else {
        "apis"
    };
    let (kind, name) = (object.kind.to_lowercase(), &object.name);
    let path = format!("/{root}/{version}/namespaces/{namespace}/{kind}s/{name}/scale");
    match probe.path::<IgnoredAny>(&path).await {
        Err(Unknown::Status { code: 404, message }) => {
            let cause = "A target of proportional scaling cannot be found.";
            let finding = Finding::fault("proportional-target-missing", cause)
                .objects([target])
                .evidence(Some(message));
            let command = match &install.release {
                Some(release) => release.upgrade().args(["--set", "proportional.targets="]),
                None => install
                    .kubectl
                    .plimsoll("install")
                    .arg("--proportional-target="),
            };
            Ok(Some(finding.fix(
                "create it, or set TARGET to the right kind/name; add any other install flags",
                command.followed_by(r#""${TARGET:?}""#),
            )))
        }
        other => other.map(|_| None),
    }
}
