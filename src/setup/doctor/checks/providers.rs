//! Checks whether another provider serves `metrics.k8s.io`, or could take it back.

use k8s_openapi::api::apps::v1::Deployment;
use kube::{ResourceExt, api::ListParams};

use super::{registration, workload};
use crate::setup::{
    doctor::{
        expected::enabled_apis,
        finding::Finding,
        install::{self, ApiServiceInfo, InstallInfo, METRICS_GROUP},
        reader::{CheckResult, ClusterReader},
        shell::ShellCommand,
    },
    manifests::{AggregatedApi, ApiSelection},
};

pub const NAME: &str = "providers";
pub const DEPENDS_ON: &[&str] = &[];

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let metrics = install.api_services()?.iter();
    let (own, others): (Vec<_>, Vec<_>) = metrics
        .filter(|it| it.group == METRICS_GROUP)
        .partition(|it| it.service == install::APP_NAME);
    if !others.is_empty() {
        return Ok(Vec::from_iter(check_other_provider(install, &own, &others)));
    }
    if own.is_empty() {
        return Ok(vec![no_provider_finding(install)]);
    }
    // metrics-server's manifests set the first label, and its Helm chart the second.
    let mut deployments = Vec::new();
    for label in ["k8s-app", "app.kubernetes.io/name"] {
        let labelled = ListParams::default().labels(&format!("{label}=metrics-server"));
        deployments.extend(reader.list_all::<Deployment>(&labelled).await?);
    }
    deployments.sort_by_key(ResourceExt::uid);
    deployments.dedup_by_key(|it| it.uid());
    Ok((deployments
        .iter()
        .filter_map(|it| check_unused_metrics_server(install, it)))
    .collect())
}

fn no_provider_finding(install: &InstallInfo) -> Finding {
    let cause = format!("Nothing serves {METRICS_GROUP}, so kubectl top and HPAs get no usage.");
    let finding = Finding::warning("no-provider", cause);
    let finding = finding.with_fix(
        "let Plimsoll serve it; repeat your other install flags",
        take_over_command(install, AggregatedApi::Metrics),
    );
    finding.inhibited_by(&[workload::NAME, registration::NAME])
}

/// A working provider that serves the whole group is the user's choice, and is not reported.
fn check_other_provider(
    install: &InstallInfo,
    own: &[&ApiServiceInfo],
    others: &[&ApiServiceInfo],
) -> Option<Finding> {
    let broken = others.iter().find(|it| it.unavailable_reason.is_some());
    let other = broken.or(others.first())?;
    let provider = format!("{}/{}", other.namespace, other.service);
    let finding = if broken.is_some() {
        let cause = format!("{provider} serves {METRICS_GROUP}, and is unavailable.");
        let describe = install
            .kubectl
            .command_in(&other.namespace, "describe service");
        Finding::fault("other-provider-down", cause)
            .with_evidence(other.unavailable_reason.as_ref())
            .with_fix("repair it", describe.arg(&other.service))
    } else if own.is_empty() {
        return None;
    } else {
        let cause = format!("{provider} and Plimsoll each serve a version of {METRICS_GROUP}.");
        let delete = install.kubectl.command("delete apiservice");
        Finding::fault("providers-split", cause).with_fix(
            "let the other provider serve the API group, and leave metrics out of --apis from now on",
            delete.args(own.iter().map(|it| &it.name)),
        )
    };
    let finding = finding.with_objects(others.iter().map(|it| &it.name));
    Some(finding.with_fix(
        "let Plimsoll serve the whole API group; repeat your other install flags",
        take_over_command(install, AggregatedApi::Metrics),
    ))
}

/// Adds `api` to those that Plimsoll serves, whoever has it now.
pub fn take_over_command(install: &InstallInfo, api: AggregatedApi) -> ShellCommand {
    // Add no other API, because `--take-over` would take that from its provider too.
    let apis =
        enabled_apis(install).map(|it| it.into_iter().chain([api]).collect::<ApiSelection>());
    if let Some(release) = &install.release {
        let apis = apis.unwrap_or_default().to_string();
        let set = release.set_value("apis", apis.split(',').collect::<Vec<_>>());
        return set.arg("--take-ownership");
    }
    let command = install.kubectl.plimsoll_command("install");
    let command = command.args(["--take-over", "--namespace", &install.namespace, "--image"]);
    let Ok(server) = install.server() else {
        return command.append_unquoted(r#" "${IMAGE:?}""#);
    };
    (command.arg(server.image())).args(apis.map(|it| format!("--apis={it}")))
}

fn check_unused_metrics_server(install: &InstallInfo, deployment: &Deployment) -> Option<Finding> {
    if deployment.spec.as_ref()?.replicas == Some(0) {
        return None;
    }
    let (namespace, name) = (deployment.namespace()?, deployment.name_any());
    let cause = format!(
        "{namespace}/{name} still runs unused; applying its manifests would take the API back."
    );
    let stop = install.kubectl.scale_to_zero(&namespace, &name);
    Some(Finding::warning("second-provider", cause).with_fix(
        "stop it, and whatever applies it; start it again before you uninstall Plimsoll",
        stop,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::doctor::checks::finding_ids;

    #[test]
    fn a_take_over_adds_only_the_metrics_api() {
        let registered = [
            (install::DIAGNOSTICS_API, "plimsoll"),
            ("v1beta1.metrics.k8s.io", "other"),
        ];
        let command = String::from(take_over_command(
            &InstallInfo::example(&[], &registered),
            AggregatedApi::Metrics,
        ));
        assert!(
            command.ends_with(" --apis=metrics,diagnostics"),
            "{command}"
        );
    }

    #[test]
    fn another_provider_is_a_fault_only_if_it_is_down_or_shares_the_group() {
        let install = InstallInfo::example(&[], &[("v1.a", "plimsoll"), ("v1beta1.a", "other")]);
        let [own, other] = install.api_services().unwrap() else {
            unreachable!()
        };
        let down = ApiServiceInfo {
            unavailable_reason: Some("no endpoints".into()),
            ..other.clone()
        };
        let check_ids =
            |own: &[_], other| finding_ids(&check_other_provider(&install, own, &[other]));
        assert!(check_ids(&[], other).is_empty());
        assert_eq!(check_ids(&[own], other), ["providers-split"]);
        assert_eq!(check_ids(&[], &down), ["other-provider-down"]);
    }
}
