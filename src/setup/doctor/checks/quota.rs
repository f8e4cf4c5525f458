//! Is the quota controller alone in deciding claims, can it read its configuration, and does it
//! decide them?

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
        quota::{Amount, Both, Claim, Config, ConfigRef, MANAGED_QUOTA, Quota},
        scaling::Resource,
    },
    setup::{
        doctor::{
            finding::Finding,
            install::Install,
            probe::{Fact, Probe, Unknown},
            report::Activity,
            shipped::Shipped,
        },
        kotary,
    },
};

pub const NAME: &str = "quota";
pub const NEEDS: &[&str] = leader::CONTROLLERS_NEED;

/// A new leader may take this long to decide a claim.
const DECIDED_WITHIN: SignedDuration = SignedDuration::from_secs(30);

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let server = install.server()?;
    if install.activity(Controller::Quota)?.is_off() {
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
    let managed = ListParams::default().fields(&format!("metadata.name={MANAGED_QUOTA}"));
    findings.extend(judge_quotas(
        install,
        &probe.list_everywhere(&managed).await?,
    ));
    let path = format!("/apis/{}/resourcequotaclaims", Claim::API_VERSION);
    match probe.list_at(&path, &ListParams::default()).await {
        Err(Unknown::Status { code: 404, .. }) => findings.push(without_crd(install)?),
        claims if install.activity(Controller::Quota)? == Activity::On => {
            findings.extend(judge_claims(install, &claims?));
        }
        _ => {}
    }
    Ok(findings)
}

fn judge_quotas(install: &Install, quotas: &[ResourceQuota]) -> Option<Finding> {
    let provisional = quotas.iter().filter(|it| is_provisional(it) == Some(true));
    let namespaces: Vec<_> = provisional.filter_map(ResourceExt::namespace).collect();
    let claims = install
        .kubectl
        .run_in(namespaces.first()?, "get resourcequotaclaims");
    let cause = "A namespace cannot grow or roll out, since its default claim does not fit.";
    let finding = Finding::warning("quota-provisional", cause).objects(&namespaces);
    Some(finding.fix("read why; then claim what it needs, or make room", claims))
}

fn is_provisional(quota: &ResourceQuota) -> Option<bool> {
    let hard = quota.spec.as_ref()?.hard.as_ref()?;
    let limit = |it: Resource| Some(Amount::saturating(it, hard.get(it.name())?.0.parse().ok()?));
    let (cpu, memory) = (limit(Resource::Cpu)?, limit(Resource::Memory)?);
    Some(
        *quota.annotations().get(Quota::PROVISIONAL)?
            == Quota::provisional_value(Both { cpu, memory }),
    )
}

fn without_crd(install: &Install) -> Fact<Finding> {
    let cause = "The quota controller is idle, since the CRD of claims is missing.";
    let names = ["resourcequotaclaims.cagip.github.com"];
    let apply = Shipped::like(install)?.restore("CustomResourceDefinition", &names);
    let finding = Finding::fault("quota-crd-missing", cause);
    Ok(install.with_restore(finding, "apply it", apply))
}

/// A claim that is pending or rejected has had its answer.
fn judge_claims(install: &Install, claims: &[DynamicObject]) -> Option<Finding> {
    let is_overdue = |claim: &&DynamicObject| {
        let age = claim
            .creation_timestamp()
            .map(|it| install.now.duration_since(it.0));
        claim.data["status"]["phase"]
            .as_str()
            .is_none_or(str::is_empty)
            && claim.metadata.deletion_timestamp.is_none()
            && age.is_some_and(|it| it > DECIDED_WITHIN)
    };
    let title =
        |it: &DynamicObject| format!("{}/{}", it.namespace().unwrap_or_default(), it.name_any());
    let titles: Vec<_> = claims.iter().filter(is_overdue).map(title).collect();
    let finding = Finding::fault("claims-undecided", "A claim has not been decided.")
        .objects(&titles)
        .fix("read why in the log", install.show_log());
    (!titles.is_empty()).then(|| finding.echo_of(NEEDS))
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
    let finding = match Config::parse(&config_map.data.unwrap_or_default()) {
        Err(error) => {
            let cause = format!("The ConfigMap {at} has a mistake, and is not in force.");
            Finding::fault("quota-config-invalid", cause).evidence(Some(error))
        }
        Ok((config, unknown)) => {
            let unknown = unknown
                .iter()
                .map(|it| format!("the key {it} means nothing"));
            let warning = unknown.chain(config.warnings()).next()?;
            let cause = format!("The ConfigMap {at} probably does not say what was meant.");
            Finding::warning("quota-config-suspicious", cause).evidence(Some(warning))
        }
    };
    Some(finding.fix("mend it", command("edit configmap")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::object, *};

    #[test]
    fn a_provisional_quota_is_named_until_its_limits_are_edited() {
        for (cpu, is_named) in [("3", true), ("5", false)] {
            let annotations = json!({Quota::PROVISIONAL: "cpu=3,memory=1Gi"});
            let metadata = json!({"namespace": "a", "annotations": annotations});
            let quota = object(
                json!({"metadata": metadata, "spec": {"hard": {"cpu": cpu, "memory": "1Gi"}}}),
            );
            assert_eq!(
                judge_quotas(&Install::example(&[], &[]), &[quota]).is_some(),
                is_named
            );
        }
    }

    #[test]
    fn only_an_old_claim_without_a_phase_is_undecided() {
        let install = Install::example(&[], &[]);
        let long_ago = install.now - DECIDED_WITHIN * 2;
        let claims = [
            ("old", long_ago, ""),
            ("new", install.now, ""),
            ("pending", long_ago, "PENDING"),
        ]
        .map(|(name, created, phase)| {
            let metadata = json!({"namespace": "a", "name": name, "creationTimestamp": created});
            object(json!({"metadata": metadata, "status": {"phase": phase}}))
        });
        assert_eq!(
            judge_claims(&install, &claims).unwrap().some_objects(),
            "a/old"
        );
    }
}
