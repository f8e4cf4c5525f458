//! Does the `plimsoll` ConfigMap say what its author meant?

use serde_json::{Value, json};

use crate::{
    model::{Controller, Mode},
    setup::doctor::{
        finding::Finding,
        install::Install,
        probe::{Fact, Probe},
    },
};

pub const NAME: &str = "controllers";
pub const NEEDS: &[&str] = &[];

pub fn check(_: &Probe, install: &Install) -> impl Future<Output = Fact<Vec<Finding>>> {
    std::future::ready(install.modes().map(|modes| {
        let findings = (modes.iter()).filter_map(|(key, value)| judge(install, key, value));
        findings.collect()
    }))
}

fn judge(install: &Install, key: &str, value: &str) -> Option<Finding> {
    let set = |mode: Value| {
        let patch = json!({"data": {key: mode}});
        install.here("patch configmap plimsoll").merge_patch(&patch)
    };
    if let Err(error) = key.parse::<Controller>() {
        let cause = "A key of the ConfigMap plimsoll names no controller, and has no effect.";
        let finding = Finding::warning("controller-unknown", cause).evidence(Some(error));
        return Some(finding.fix("remove it", set(Value::Null)));
    }
    let error = value.parse::<Mode>().err()?;
    let cause = format!("The {key} controller is off, because its mode cannot be read.");
    let finding = Finding::fault("controller-mode-invalid", cause)
        .evidence(Some(error))
        .fix("switch it on", set(Mode::On.to_string().into()))
        .fix("keep it off", set(Mode::Off.to_string().into()));
    Some(finding)
}
