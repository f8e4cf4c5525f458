//! Checks that Kotary is not running, that the quota ConfigMap is valid, and that claims are being
//! decided.

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::{ConfigMap, ResourceQuota};
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
};

use super::leader;
use crate::{
    model::{
        Controller,
        quota::{Amount, ConfigMapRef, MANAGED_QUOTA, PerResource, Quota, QuotaClaim, QuotaConfig},
        scaling::ResourceName,
    },
    setup::{
        doctor::{
            expected::ExpectedManifests,
            finding::Finding,
            install::InstallInfo,
            reader::{CheckError, CheckResult, ClusterReader},
            report::ComponentMode,
        },
        kotary,
    },
};

pub const NAME: &str = "quota";
pub const DEPENDS_ON: &[&str] = leader::CONTROLLERS_NEED;

/// A new leader may take this long to decide a claim.
const DECISION_TIMEOUT: SignedDuration = SignedDuration::from_secs(30);

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let server = install.server()?;
    if install.controller_mode(Controller::Quota)?.is_off() {
        return Ok(Vec::new());
    }
    let kotaries = kotary::find_running(async |which| reader.list_all(&which).await).await?;
    let mut findings: Vec<_> = (kotaries.iter())
        .map(|(namespace, name)| kotary_finding(install, namespace, name))
        .collect();
    let flag = server
        .flag_value("quota-config")
        .unwrap_or(ConfigMapRef::DEFAULT);
    if let Ok(at) = flag.parse::<ConfigMapRef>() {
        let config_map = reader.get(&at.namespace, &at.name).await?;
        findings.extend(check_config_map(install, &at, config_map));
    }
    let managed = ListParams::default().fields(&format!("metadata.name={MANAGED_QUOTA}"));
    findings.extend(check_provisional_quotas(
        install,
        &reader.list_all(&managed).await?,
    ));
    let path = format!("/apis/{}/resourcequotaclaims", QuotaClaim::API_VERSION);
    match reader.list_path(&path, &ListParams::default()).await {
        Err(CheckError::Status { code: 404, .. }) => findings.push(missing_crd_finding(install)?),
        claims if install.controller_mode(Controller::Quota)? == ComponentMode::On => {
            findings.extend(check_undecided_claims(install, &claims?));
        }
        _ => {}
    }
    Ok(findings)
}

fn check_provisional_quotas(install: &InstallInfo, quotas: &[ResourceQuota]) -> Option<Finding> {
    let provisional = quotas.iter().filter(|it| is_provisional(it) == Some(true));
    let namespaces: Vec<_> = provisional.filter_map(ResourceExt::namespace).collect();
    let claims = install
        .kubectl
        .command_in(namespaces.first()?, "get resourcequotaclaims");
    let cause = "A namespace cannot grow or roll out, since its default claim does not fit.";
    let finding = Finding::warning("quota-provisional", cause).with_objects(&namespaces);
    Some(finding.with_fix("read why in the claim; then claim what the namespace needs, or free capacity in the cluster", claims))
}

fn is_provisional(quota: &ResourceQuota) -> Option<bool> {
    let hard = quota.spec.as_ref()?.hard.as_ref()?;
    let limit = |it: ResourceName| {
        Some(Amount::from_quantity_clamped(
            it,
            hard.get(it.name())?.0.parse().ok()?,
        ))
    };
    let (cpu, memory) = (limit(ResourceName::Cpu)?, limit(ResourceName::Memory)?);
    Some(
        *quota.annotations().get(Quota::PROVISIONAL)?
            == Quota::provisional_annotation_value(PerResource { cpu, memory }),
    )
}

fn missing_crd_finding(install: &InstallInfo) -> CheckResult<Finding> {
    let cause = "The quota controller is idle, since the CRD of claims is missing.";
    let names = ["resourcequotaclaims.cagip.github.com"];
    let apply =
        ExpectedManifests::for_server(install)?.apply_command("CustomResourceDefinition", &names);
    let finding = Finding::fault("quota-crd-missing", cause);
    Ok(install.with_restore_fix(finding, "apply it", apply))
}

/// A pending or rejected claim counts as decided.
fn check_undecided_claims(install: &InstallInfo, claims: &[DynamicObject]) -> Option<Finding> {
    let is_overdue = |claim: &&DynamicObject| {
        let age = claim
            .creation_timestamp()
            .map(|it| install.now.duration_since(it.0));
        claim.data["status"]["phase"]
            .as_str()
            .is_none_or(str::is_empty)
            && claim.metadata.deletion_timestamp.is_none()
            && age.is_some_and(|it| it > DECISION_TIMEOUT)
    };
    let title =
        |it: &DynamicObject| format!("{}/{}", it.namespace().unwrap_or_default(), it.name_any());
    let titles: Vec<_> = claims.iter().filter(is_overdue).map(title).collect();
    let finding = Finding::fault("claims-undecided", "A claim has not been decided.")
        .with_objects(&titles)
        .with_fix("read why in the log", install.logs_command());
    (!titles.is_empty()).then(|| finding.inhibited_by(DEPENDS_ON))
}

fn kotary_finding(install: &InstallInfo, namespace: &str, name: &str) -> Finding {
    Finding::warning("kotary-running", kotary::CONFLICT_WARNING)
        .with_objects([format!("{namespace}/{name}")])
        .with_fix("stop it", install.kubectl.scale_to_zero(namespace, name))
}

fn check_config_map(
    install: &InstallInfo,
    at: &ConfigMapRef,
    config_map: Option<ConfigMap>,
) -> Option<Finding> {
    let command = |words| {
        install
            .kubectl
            .command_in(&at.namespace, words)
            .arg(&at.name)
    };
    let Some(config_map) = config_map else {
        let cause =
            format!("There is no ConfigMap {at}, so one namespace may claim the whole cluster.");
        let advice = "create it, or name Kotary's with --quota-config";
        let finding = Finding::warning("quota-config-missing", cause);
        return Some(finding.with_fix(advice, command("create configmap")));
    };
    let finding = match QuotaConfig::parse(&config_map.data.unwrap_or_default()) {
        Err(error) => {
            let cause = format!("The ConfigMap {at} is invalid, and is not in force.");
            Finding::fault("quota-config-invalid", cause).with_evidence(Some(error))
        }
        Ok((config, unknown)) => {
            let unknown = unknown.iter().map(|it| format!("the key {it} is unknown"));
            let warning = unknown.chain(config.warnings()).next()?;
            let cause = format!("The ConfigMap {at} probably does not say what was meant.");
            Finding::warning("quota-config-suspicious", cause).with_evidence(Some(warning))
        }
    };
    Some(finding.with_fix("correct it", command("edit configmap")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::setup::doctor::checks::from_json;

    #[test]
    fn a_provisional_quota_is_named_until_its_limits_are_edited() {
        for (cpu, is_named) in [("3", true), ("5", false)] {
            let annotations = json!({Quota::PROVISIONAL: "cpu=3,memory=1Gi"});
            let metadata = json!({"namespace": "a", "annotations": annotations});
            let quota = from_json(
                json!({"metadata": metadata, "spec": {"hard": {"cpu": cpu, "memory": "1Gi"}}}),
            );
            assert_eq!(
                check_provisional_quotas(&InstallInfo::example(&[], &[]), &[quota]).is_some(),
                is_named
            );
        }
    }

    #[test]
    fn only_an_old_claim_without_a_phase_is_undecided() {
        let install = InstallInfo::example(&[], &[]);
        let long_ago = install.now - DECISION_TIMEOUT * 2;
        let claims = [
            ("old", long_ago, ""),
            ("new", install.now, ""),
            ("pending", long_ago, "PENDING"),
        ]
        .map(|(name, created, phase)| {
            let metadata = json!({"namespace": "a", "name": name, "creationTimestamp": created});
            from_json(json!({"metadata": metadata, "status": {"phase": phase}}))
        });
        assert_eq!(
            check_undecided_claims(&install, &claims)
                .unwrap()
                .summarize_objects(),
            "a/old"
        );
    }
}
