//! Is the quota controller alone in deciding claims, and can it read its configuration?

use k8s_openapi::api::core::v1::ConfigMap;

use crate::{
    model::{
        Controller,
        quota::{Config, ConfigRef},
    },
    setup::{
        doctor::{
            finding::Finding,
            install::Install,
            probe::{Fact, Probe},
        },
        kotary,
    },
};

pub const NAME: &str = "quota";
pub const NEEDS: &[&str] = &[];

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let server = install.server()?;
    if !server.controllers().contains(Controller::Quota) {
        return Ok(Vec::new());
    }
    let rivals = kotary::running(async |which| probe.list_everywhere(&which).await).await?;
    let mut findings: Vec<_> = (rivals.iter())
        .map(|(namespace, name)| rival(install, namespace, name))
        .collect();
    let flag = server.flag("quota-config").unwrap_or(ConfigRef::DEFAULT);
    if let Ok(at) = flag.parse::<ConfigRef>() {
        let config_map = probe.get(&at.namespace, &at.name).await?;
        findings.extend(judge(install, &at, config_map));
    }
    Ok(findings)
}

fn rival(install: &Install, namespace: &str, name: &str) -> Finding {
    Finding::warning("kotary-running", kotary::WARNING)
        .objects([format!("{namespace}/{name}")])
        .fix("stop it", install.kubectl.stop_deployment(namespace, name))
}

fn judge(install: &Install, at: &ConfigRef, config_map: Option<ConfigMap>) -> Option<Finding> {
    let command = |words| install.kubectl.run_in(&at.namespace, words).arg(&at.name);
    let Some(config_map) = config_map else {
        let cause =
            format!("There is no ConfigMap {at}, so one namespace may claim the whole cluster.");
        let advice = "create it, or name Kotary's with --quota-config";
        let finding = Finding::warning("quota-config-missing", cause);
        return Some(finding.fix(advice, command("create configmap")));
    };
    let error = Config::parse(&config_map.data.unwrap_or_default()).err()?;
    let cause = format!("The ConfigMap {at} has a mistake, and is not in force.");
    let finding = Finding::fault("quota-config-invalid", cause).evidence(Some(error));
    Some(finding.fix("mend it", command("edit configmap")))
}
