//! Checks that each HPA which has opted in to acceleration gets it.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::api::core::v1::Namespace;
use kube::{
    ResourceExt,
    api::{ListParams, ObjectMeta},
};
use serde::{Deserialize, de::IgnoredAny};

use super::{autoscalers::apply_crds_command, leader};
use crate::{
    model::{
        Controller,
        scaling::{AccelerationMode, AccelerationStatus},
    },
    setup::doctor::{
        finding::{Finding, pluralize},
        install::InstallInfo,
        reader::{CheckError, CheckResult, ClusterReader},
    },
};

pub const NAME: &str = "acceleration";
pub const DEPENDS_ON: &[&str] = leader::CONTROLLERS_NEED;

#[derive(Deserialize)]
struct ObjectWithStatus<S> {
    metadata: ObjectMeta,
    #[serde(default)]
    status: S,
}

type Acceleration = ObjectWithStatus<AccelerationStatus>;

impl<S> ObjectWithStatus<S> {
    fn namespaced_name(&self) -> String {
        [&self.metadata.namespace, &self.metadata.name]
            .map(|it| it.as_deref().unwrap_or_default())
            .join("/")
    }
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let mode = install.controller_mode(Controller::Autoscaler)?;
    let hpas = opted_in_hpas(reader).await?;
    if hpas.is_empty() {
        return Ok(Vec::new());
    }
    if mode.is_off() {
        let finding = Finding::warning(
            "acceleration-controller-off",
            "No HPA is accelerated, since the autoscaler controller is off.",
        );
        return Ok(vec![install.with_enable_fix(
            finding.with_objects(hpas),
            Controller::Autoscaler,
        )]);
    }
    match reader
        .list_path(
            "/apis/plimsoll.dev/v1/hpaaccelerations",
            &ListParams::default(),
        )
        .await
    {
        Err(CheckError::Status { code: 404, .. }) => {
            let finding = Finding::fault(
                "acceleration-crd-missing",
                "No HPA is accelerated, since the CRD of HPAAccelerations is missing.",
            );
            Ok(vec![
                finding
                    .with_objects(hpas)
                    .with_fix("apply it", apply_crds_command(install)),
            ])
        }
        listed => Ok(diagnose(install, hpas, &listed?)),
    }
}

/// Each as `NAMESPACE/NAME`. An invalid value counts, since it was meant to say something.
async fn opted_in_hpas(reader: &ClusterReader) -> CheckResult<Vec<String>> {
    let all = ListParams::default();
    let (hpas, namespaces) = tokio::try_join!(
        reader.list_path::<ObjectWithStatus<IgnoredAny>>(
            "/apis/autoscaling/v2/horizontalpodautoscalers",
            &all
        ),
        reader.list_all::<Namespace>(&all),
    )?;
    let by_namespace: HashMap<_, _> = namespaces
        .iter()
        .filter_map(|it| Some((it.name_any(), AccelerationMode::value_in(&it.metadata)?)))
        .collect();
    let has_opted_in = |hpa: &&ObjectWithStatus<IgnoredAny>| {
        let of_namespace = hpa
            .metadata
            .namespace
            .as_ref()
            .and_then(|it| by_namespace.get(it));
        let own = AccelerationMode::value_in(&hpa.metadata);
        AccelerationMode::resolve(own.as_deref(), of_namespace.map(|it| &**it))
            != Ok(AccelerationMode::Off)
    };
    Ok(hpas
        .iter()
        .filter(has_opted_in)
        .map(ObjectWithStatus::namespaced_name)
        .collect())
}

/// Warnings, since each HPA goes on scaling by itself.
fn diagnose(
    install: &InstallInfo,
    hpas: Vec<String>,
    accelerations: &[Acceleration],
) -> Vec<Finding> {
    let statuses: HashMap<_, _> = accelerations
        .iter()
        .map(|it| (it.namespaced_name(), &it.status))
        .collect();
    let mut by_reason = BTreeMap::<&str, (&str, Vec<String>)>::new();
    for hpa in hpas {
        let (reason, message) = match statuses.get(&hpa) {
            Some(status) if status.needs_attention() => (&*status.reason, &*status.message),
            Some(_) => continue,
            None => ("NotReported", "Plimsoll has not reported on it yet"),
        };
        by_reason
            .entry(reason)
            .or_insert((message, Vec::new()))
            .1
            .push(hpa);
    }
    let explain = |(reason, (message, hpas)): (&str, (&str, Vec<String>))| {
        let cause = format!(
            "Acceleration is inactive for {}: {reason}.",
            pluralize(hpas.len(), "HPA")
        );
        Finding::warning("hpa-not-accelerated", cause).with_objects(hpas).with_evidence(Some(message)).with_fix(
            "correct what each message names, or set the annotation plimsoll.dev/accelerate to false",
            install.kubectl.command("get hpaaccelerations -A -o wide"),
        )
    };
    by_reason.into_iter().map(explain).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::setup::doctor::checks::from_json;

    #[test]
    fn an_hpa_that_is_left_alone_on_purpose_is_no_finding() {
        let accelerations = [("a", "Active", ""), ("b", "Inactive", "OwnedByController"), ("c", "Inactive", "StrictScaleUpPolicy")]
            .map(|(name, state, reason)| from_json(json!({"metadata": {"namespace": "shop", "name": name}, "status": {"state": state, "reason": reason}})));
        let hpas = ["a", "b", "c", "d"].map(|it| format!("shop/{it}")).into();
        let findings = diagnose(&InstallInfo::example(&[], &[]), hpas, &accelerations);
        assert_eq!(
            findings
                .iter()
                .map(Finding::summarize_objects)
                .collect::<Vec<_>>(),
            ["shop/d", "shop/c"]
        );
    }
}
