//! Checks the `plimsoll` ConfigMap for unknown controllers and invalid modes.

use serde_json::{Value, json};

use crate::{
    model::{Controller, ControllerMode},
    setup::doctor::{
        finding::Finding,
        install::InstallInfo,
        reader::{CheckResult, ClusterReader},
    },
};

pub const NAME: &str = "controllers";
pub const DEPENDS_ON: &[&str] = &[];

pub fn check(
    _: &ClusterReader,
    install: &InstallInfo,
) -> impl Future<Output = CheckResult<Vec<Finding>>> {
    std::future::ready(install.controller_modes().map(|modes| {
        let findings =
            (modes.iter()).filter_map(|(key, value)| check_mode_entry(install, key, value));
        findings.collect()
    }))
}

fn check_mode_entry(install: &InstallInfo, key: &str, value: &str) -> Option<Finding> {
    let set = |mode: Value| {
        let patch = json!({"data": {key: mode}});
        install
            .kubectl_in_ns("patch configmap plimsoll")
            .merge_patch(&patch)
    };
    if let Err(error) = key.parse::<Controller>() {
        let cause = "A key of the ConfigMap plimsoll names no controller, and has no effect.";
        let finding = Finding::warning("controller-unknown", cause).with_evidence(Some(error));
        return Some(finding.with_fix("remove it", set(Value::Null)));
    }
    let error = value.parse::<ControllerMode>().err()?;
    let cause = format!("The {key} controller is off, because its mode cannot be read.");
    let finding = Finding::fault("controller-mode-invalid", cause)
        .with_evidence(Some(error))
        .with_fix("switch it on", set(ControllerMode::On.to_string().into()))
        .with_fix("keep it off", set(ControllerMode::Off.to_string().into()));
    Some(finding)
}
