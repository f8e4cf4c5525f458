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
    let rival = |(namespace, name): (String, String)| {
        let stop = (install.kubectl).run_in(&namespace, "scale --replicas=0 deployment");
        Finding::warning("kotary-running", kotary::WARNING)
            .objects([format!("{namespace}/{name}")])
            .fix("stop it", stop.arg(name))
    };
    let mut findings: Vec<_> = rivals.into_iter().map(rival).collect();
    let flag = server.flag("quota-config").unwrap_or(ConfigRef::DEFAULT);
    if let Ok(at) = flag.parse::<ConfigRef>() {
        let config_map: Option<ConfigMap> = probe.get(&at.namespace, &at.name).await?;
        if config_map.is_none() {
            let cause = format!(
                "There is no ConfigMap {at}, so one namespace may claim the whole cluster."
            );
            let create = install.kubectl.run_in(&at.namespace, "create configmap");
            let fix = "create it, or name Kotary's with --quota-config";
            findings.push(
                Finding::warning("quota-config-missing", cause).fix(fix, create.arg(&at.name)),
            );
        }
        let data = config_map.and_then(|it| it.data).unwrap_or_default();
        findings.extend(Config::parse(&data).err().map(|error| {
            let cause = format!("The ConfigMap {at} has a mistake, and is not in force.");
            let edit = install.kubectl.run_in(&at.namespace, "edit configmap");
            Finding::fault("quota-config-invalid", cause)
                .evidence(Some(error))
                .fix("mend it", edit.arg(&at.name))
        }));
    }
    Ok(findings)
}
