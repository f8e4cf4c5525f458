//! Lists KEDA's objects that Plimsoll cannot run. It needs no install, so it can be asked beforehand.

use std::collections::HashMap;

use jiff::SignedDuration;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    ResourceExt,
    api::{ListParams, ObjectMeta},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    model::{Controller, keys, scaling::ScalingSpec, trigger::TriggerAuthentication},
    setup::doctor::{
        finding::{Finding, Severity},
        install::InstallInfo,
        reader::{CheckError, CheckResult, ClusterReader},
    },
};

pub const NAME: &str = "keda";
pub const DEPENDS_ON: &[&str] = &[];
pub const KEDA_API: &str = "/apis/keda.sh/v1alpha1";

/// Several times what KEDA's Lease lasts, since the clock of its node is not the API server's.
const MAX_LEASE_AGE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Deserialize)]
pub struct CustomResource {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

/// By namespace, which the cluster-wide kind lacks, and name.
type Authentications = HashMap<(Option<String>, String), TriggerAuthentication>;

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let list = async |plural: &str| {
        Ok::<_, CheckError>(
            list_if_served(reader, &format!("{KEDA_API}/{plural}"))
                .await?
                .unwrap_or_default(),
        )
    };
    let (objects, jobs) = tokio::try_join!(list("scaledobjects"), list("scaledjobs"))?;
    if objects.is_empty() && jobs.is_empty() {
        return Ok(Vec::new());
    }
    let (namespaced, cluster_wide, operators) = tokio::try_join!(
        list("triggerauthentications"),
        list("clustertriggerauthentications"),
        operator_namespaces(reader, install)
    )?;
    let by_name = |it: &CustomResource| {
        (
            (it.metadata.namespace.clone(), it.name().to_owned()),
            TriggerAuthentication::new(&it.metadata, &it.spec),
        )
    };
    let authentications = namespaced
        .iter()
        .chain(&cluster_wide)
        .map(by_name)
        .collect();
    let is_on = install
        .controller_mode(Controller::ScaledObject)
        .is_ok_and(|it| !it.is_off());
    let severity = if is_on && operators.is_empty() {
        Severity::Fault
    } else {
        Severity::Warning
    };

    let unsupported = |object: &CustomResource| {
        let edit = install
            .kubectl
            .command_in(object.namespace(), "edit scaledobject")
            .arg(object.name());
        let finding = Finding::new(
            severity,
            "scaledobject-unsupported",
            "Plimsoll cannot run a ScaledObject as it is.",
        );
        let finding = finding.with_evidence(Some(why_not_runnable(object, &authentications)?));
        Some(finding.with_objects([object.namespaced_name()]).with_fix(
            "change the setting that the message names, or keep KEDA",
            edit,
        ))
    };
    let mut findings: Vec<_> = objects.iter().filter_map(unsupported).collect();
    if !jobs.is_empty() {
        let finding = Finding::new(
            severity,
            "scaledjob-unsupported",
            "Plimsoll does not run ScaledJobs.",
        );
        let list = install.kubectl.command("get scaledjobs --all-namespaces");
        findings.push(
            finding
                .with_objects(jobs.iter().map(CustomResource::namespaced_name))
                .with_fix("keep KEDA for them", list),
        );
    }
    findings.extend(check_keda_namespace(install, &operators).filter(|_| is_on));
    Ok(findings)
}

/// `None` if the kind's CRD is absent.
pub async fn list_if_served(
    reader: &ClusterReader,
    path: &str,
) -> CheckResult<Option<Vec<CustomResource>>> {
    match reader.list_path(path, &ListParams::default()).await {
        Err(CheckError::Status { code: 404, .. }) => Ok(None),
        listed => listed.map(Some),
    }
}

/// Those in which KEDA's operator has renewed its Lease lately.
pub async fn operator_namespaces(
    reader: &ClusterReader,
    install: &InstallInfo,
) -> CheckResult<Vec<String>> {
    let leases = reader
        .list_all::<Lease>(&ListParams::default().fields("metadata.name=operator.keda.sh"))
        .await?;
    let is_held = |lease: &&Lease| {
        let spec = lease
            .spec
            .as_ref()
            .filter(|it| it.holder_identity.as_ref().is_some_and(|it| !it.is_empty()));
        spec.and_then(|it| it.renew_time.as_ref())
            .is_some_and(|it| install.now.duration_since(it.0) < MAX_LEASE_AGE)
    };
    Ok(leases
        .iter()
        .filter(is_held)
        .filter_map(ResourceExt::namespace)
        .collect())
}

fn why_not_runnable(object: &CustomResource, authentications: &Authentications) -> Option<String> {
    let spec = match ScalingSpec::from_scaled_object(&object.metadata, &object.spec) {
        Ok(ScalingSpec {
            error_while_paused: Some(error),
            ..
        }) => return Some(error.into()),
        Ok(spec) => spec,
        Err(error) => return Some(error),
    };
    spec.metrics.iter().enumerate().find_map(|(at, metric)| {
        let trigger = metric.trigger()?;
        let reference = trigger.authentication.as_ref()?;
        let key = (
            object
                .metadata
                .namespace
                .clone()
                .filter(|_| !reference.is_cluster_wide),
            reference.name.to_string(),
        );
        let error = trigger
            .check_authentication(authentications.get(&key))
            .err()?;
        Some(format!("triggers[{at}] ({}): {error}", trigger.kind.name()))
    })
}

fn check_keda_namespace(install: &InstallInfo, operators: &[String]) -> Option<Finding> {
    let server = install.server().ok()?;
    let expected = server
        .flag_value("keda-namespace")
        .unwrap_or(keys::KEDA_NAMESPACE);
    let actual = operators
        .first()
        .filter(|_| operators.iter().all(|it| it != expected))?;
    let cause =
        format!("KEDA's operator holds its Lease in {actual}, and --keda-namespace is {expected}.");
    let fix = install.set_flag_command(server, "keda-namespace", actual);
    Some(Finding::warning("keda-namespace-differs", cause).with_fix(
        "if that is your KEDA, set --keda-namespace to its namespace",
        fix,
    ))
}

impl CustomResource {
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespaced_name(&self) -> String {
        format!("{}/{}", self.namespace(), self.name())
    }
}
